/* As mix.c, for a 22-byte record with no alignment. */
#include <stdint.h>

struct __attribute__((packed)) record {
	uint16_t tag;
	uint32_t word[5];
};

void transform(const struct record *in, struct record *out)
{
	out->tag = (uint16_t)(in->tag + in->word[4]);
	for (int k = 0; k < 5; k++)
		out->word[k] = in->word[k] * 2654435761u + in->word[4 - k] + in->tag;
}
