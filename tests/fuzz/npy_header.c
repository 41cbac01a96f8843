/* The input as the start of a .npy file. */
#include "base/npy.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct npy_header header;
	if (!fuzz_succeeded(npy_parse_header(data, size, &header, fuzz_error())))
		return 0;
	REQUIRE(npy_has_magic(data, size));
	REQUIRE(header.rank <= NPY_MAX_RANK && header.data_offset <= size);
	const char *start = (const char *)data;
	REQUIRE(header.descr > start &&
		header.descr + header.descr_length <= start + header.data_offset);
	size_t count = 1;
	for (size_t i = 0; i < header.rank; i++)
		count *= header.shape[i];
	REQUIRE(count == header.count);

	struct npy_columns columns;
	if (fuzz_succeeded(npy_list_columns(&header, 1000, &columns, fuzz_error()))) {
		for (size_t i = 0; i < columns.count; i++) {
			const struct npy_column *column = &columns.items[i];
			REQUIRE(column->offset + column->type.size <= columns.item_size);
			if (npy_is_number(&column->type) && size >= column->type.size)
				npy_read_scalar(&column->type, data + size - column->type.size);
		}
	}
	npy_finish_columns(&columns);
	return 0;
}
