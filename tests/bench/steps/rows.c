/* A filter and a map, on records of 32 bytes. */
#include <stdbool.h>

struct row {
	float value[8];
};

bool rare(const struct row *in, struct row *out)
{
	*out = *in;
	return in->value[0] < 0.01f;
}

void map(const struct row *in, struct row *out)
{
	for (int k = 0; k < 8; k++)
		out->value[k] = 0.75f * in->value[k] + in->value[(k + 1) % 8];
}
