/* A spectrum of a detector's hits. */
#include <stdint.h>

struct hit {
	uint64_t time_ns;
	double x, y;
	uint32_t pixel, energy;
};

int32_t spectrum(const struct hit *in)
{
	return (int32_t)in->energy;
}
