#include <complex.h>

enum {
	TAPS = 256
};

struct params {
	float tap[TAPS];
};

void fir(const float complex *in, float complex *out, const struct params *p)
{
	for (int k = 0; k < TAPS; k++)
		*out += p->tap[k] * in[-k];
}
