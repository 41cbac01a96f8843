/* The input as a byte that chooses the framing, one for its sizes, and a payload. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "flow/framing.h"
#include "fuzz.h"

static uint8_t *unpack(const struct framing *framing, const struct contents *contents)
{
	uint8_t *records = memory_alloc(contents->count + 1, framing->record_size);
	framing_unpack(framing, contents, records);
	return records;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2)
		return 0;
	const struct framing framing = {data[0] % (FRAMING_LENGTH32LE + 1), data[1] >> 5,
					1 + (data[1] & 31U)};
	struct contents contents, again;
	if (!fuzz_succeeded(framing_read(&framing, data + 2, size - 2, &contents, fuzz_error())))
		return 0;
	REQUIRE(contents.body + contents.size == data + size);

	/* What send makes of the records gives the same ones. */
	uint8_t *records = unpack(&framing, &contents);
	size_t packed_size = framing_size(&framing, contents.count);
	uint8_t *packed = memory_alloc(1, MAX(packed_size, 1));
	REQUIRE(framing_capacity(&framing, packed_size) == contents.count);
	framing_pack(&framing, records, contents.count, 0, packed);
	REQUIRE(framing_read(&framing, packed, packed_size, &again, fuzz_error()) == 0);
	uint8_t *same = unpack(&framing, &again);
	REQUIRE(again.count == contents.count &&
		memcmp(records, same, contents.count * framing.record_size) == 0);
	free(same);
	free(packed);
	free(records);
	return 0;
}
