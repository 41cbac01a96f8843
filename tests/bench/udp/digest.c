/* A datagram's number and the sum of its bytes. More rounds make it slower, and change nothing. */
#include <stdint.h>

#ifndef BYTES
#define BYTES 1206
#endif

struct __attribute__((packed)) datagram {
	uint32_t number;
	uint8_t bytes[BYTES - 4];
};

struct digest {
	uint32_t number, sum;
};

struct params {
	uint32_t rounds, zero;
};

void transform(const struct datagram *in, struct digest *out, const struct params *p)
{
	uint32_t sum = 0, noise = in->number;
	for (int i = 0; i < BYTES - 4; i++)
		sum += in->bytes[i];
	for (uint32_t i = 0; i < p->rounds; i++)
		noise = noise * noise + i;
	*out = (struct digest){in->number, sum + (noise & p->zero)};
}
