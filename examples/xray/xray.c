/* An X-ray detector's frames lose a pedestal that drifts, and give summed frames and a spectrum. */
#include <stdint.h>

enum {
	ROWS = 32,
	COLS = 32,
	PIXELS = ROWS * COLS,
	DARK_FRAMES = 32, /* At the start, with the shutter closed. */
	BINS = 200
};

#define BINS_PER_KEV 10

struct frame {
	uint16_t counts[PIXELS];
};

struct image {
	float kev[PIXELS];
};

struct pedestal {
	float counts;
	uint32_t frames;
};

struct params {
	float kev_per_count, threshold_kev;
};

/* The pedestal is the mean of the dark frames, and then follows the readings without a photon. */
void subtract(const struct frame *in, uint32_t i, struct pedestal *pedestal, float *kev,
	      const struct params *p)
{
	float above = (float)in->counts[i] - pedestal->counts;
	if (pedestal->frames < DARK_FRAMES)
		pedestal->counts += above / (float)++pedestal->frames;
	else if (above * p->kev_per_count < p->threshold_kev)
		pedestal->counts += above / DARK_FRAMES;
	else
		*kev = above * p->kev_per_count;
}

void sum(const struct image *in, uint32_t i, float *kev)
{
	*kev += in->kev[i];
}

/* A pixel without a photon counts as outside. */
int32_t spectrum(const struct image *in, uint32_t i)
{
	return in->kev[i] > 0 ? (int32_t)(in->kev[i] * BINS_PER_KEV) : -1;
}
