/* The benchmark's transform for a record of RECORD_BYTES, a multiple of 4. Each word of the result
 * needs both ends of the record, so no kernel can treat the records as one flat array. */
#include <stdint.h>

struct record {
	uint32_t word[RECORD_BYTES / 4];
};

void transform(const struct record *in, struct record *out)
{
	for (int k = 0; k < RECORD_BYTES / 4; k++)
		out->word[k] = in->word[k] * 2654435761u + in->word[RECORD_BYTES / 4 - 1 - k];
}
