/* What compare.py runs. A record is a key and three numbers. */
#include <stdint.h>

#ifndef ROUNDS
#define ROUNDS 1000
#endif

struct record {
	uint64_t key, value[3];
};

void flip(const struct record *in, struct record *out)
{
	*out = *in;
	out->key = ~in->key;
}

void total(const struct record *in, struct record *sum, uint64_t *out)
{
	*out = sum->value[0] += in->value[0];
}

void churn(const struct record *in, uint64_t *out)
{
	*out = in->value[0];
	for (int i = 0; i < ROUNDS; i++)
		*out = (*out ^ *out >> 29) * 0xbf58476d1ce4e5b9;
}
