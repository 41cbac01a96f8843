/* The inverse of mirror_pad: cuts the matrix out of the first quadrant. */
#include <stdint.h>

#include "mirror.h"

struct padded {
	float value[PADDED_ROWS][PADDED_COLS];
};

struct output {
	float value[ROWS][COLS];
};

float element(const struct padded *in, uint32_t i)
{
	return in->value[i / (COLS) + 1][i % (COLS) + 1];
}
