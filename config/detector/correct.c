/* Turns raw detector counts into photons. A saturated pixel becomes NaN. */
#include <math.h>
#include <stdint.h>

#include "xd_image.h"

struct output {
	float photons[XD_ROWS][XD_COLS];
};

struct calibration {
	float gain[XD_ROWS][XD_COLS]; /* Photons for each count. */
};

float element(const XD_IMAGE *in, uint32_t i, const struct calibration *p)
{
	uint32_t row = i / XD_COLS, col = i % XD_COLS;
	XD_PIXEL raw = in->Pixels[row][col];
	int32_t counts = (raw - in->Info.usPedestal) * (1 << in->Info.uAttenuation);
	return raw == XD_SATURATED ? NAN : (float)counts * p->gain[row][col];
}
