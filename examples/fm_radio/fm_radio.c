/* An FM receiver: 1.92 million complex samples a second in, 48,000 of sound out. */
#include <complex.h>
#include <math.h>
#include <stdint.h>

enum {
	TAPS = 128,
	RADIO_STRIDE = 8,
	AUDIO_STRIDE = 5
};

#define RADIO_HZ 1920000.0
#define CHANNEL_HZ (RADIO_HZ / RADIO_STRIDE)
#define DEVIATION_HZ 75000.0

struct params {
	double station_hz; /* From the middle of the band. */
	float channel_tap[TAPS], audio_tap[TAPS];
};

/* A sinc under a Hamming window. The cutoff is in cycles a sample. */
static void design(float *tap, double cutoff)
{
	double sum = 0;
	for (int k = 0; k < TAPS; k++) {
		double x = 2 * M_PI * cutoff * (k - (TAPS - 1) / 2.0);
		double hamming = 0.54 - 0.46 * cos(2 * M_PI * k / (TAPS - 1));
		tap[k] = (float)(x == 0 ? hamming : hamming * sin(x) / x);
		sum += tap[k];
	}
	for (int k = 0; k < TAPS; k++)
		tap[k] /= (float)sum;
}

void defaults(struct params *p)
{
	design(p->channel_tap, 100000 / RADIO_HZ);
	design(p->audio_tap, 15000 / CHANNEL_HZ);
}

void mix(const float complex *in, float complex *out, const struct params *p, uint64_t n)
{
	double turns = p->station_hz / RADIO_HZ * (double)n;
	*out = *in * cexpf(-2 * (float)M_PI * (float)(turns - floor(turns)) * I);
}

void lowpass(const float complex *in, float complex *out, const struct params *p)
{
	for (int k = 0; k < TAPS; k++)
		*out += p->channel_tap[k] * in[-k];
}

void demodulate(const float complex *in, float *out)
{
	*out = cargf(in[0] * conjf(in[-1])) * (float)(CHANNEL_HZ / (2 * M_PI * DEVIATION_HZ));
}

void audio(const float *in, float *out, const struct params *p)
{
	for (int k = 0; k < TAPS; k++)
		*out += p->audio_tap[k] * in[-k];
}
