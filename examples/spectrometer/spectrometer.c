/* The power in each frequency bin, for each run of BINS complex samples. */
#include <complex.h>
#include <math.h>
#include <stdint.h>

enum {
	BINS = 4096
};

struct params {
	float window[BINS];
};

/* A Hann window, scaled so that a tone of amplitude 1 has a power of 1. */
void defaults(struct params *p)
{
	for (int k = 0; k < BINS; k++)
		p->window[k] = (float)((1 - cos(2 * M_PI * k / BINS)) / BINS);
}

void window(const float complex *in, float complex *out, const struct params *p, uint64_t n)
{
	*out = *in * p->window[n % BINS];
}

void power(const float complex *in, float *out)
{
	*out = crealf(*in) * crealf(*in) + cimagf(*in) * cimagf(*in);
}
