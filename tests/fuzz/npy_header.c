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

	struct npy_scalar scalar;
	if (npy_parse_scalar(header.descr, header.descr_length, &scalar) &&
	    size - header.data_offset >= scalar.size)
		npy_read_scalar(&scalar, data + size - scalar.size);
	return 0;
}
