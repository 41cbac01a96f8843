/* The two-dimensional sine transform of a matrix, as scipy.fft.dstn(matrix, type=1) gives it: the
 * first quadrant of the Fourier transform of the matrix's odd extension. */
#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

/* 511 pads to 1024, which suits an FFT. */
#ifndef ROWS
#define ROWS 511
#endif
#ifndef COLS
#define COLS 511
#endif

enum {
	VALUES = (ROWS) * (COLS),
	PADDED_ROWS = 2 * (ROWS) + 2,
	PADDED_COLS = 2 * (COLS) + 2,
	PADDED_VALUES = PADDED_ROWS * PADDED_COLS,
};

struct matrix {
	float value[ROWS][COLS];
};

struct padded {
	float complex value[PADDED_ROWS][PADDED_COLS];
};

/* The shipped mirror_pad with odd = true, giving the complex values that an fft takes. */
void mirror_pad(const struct matrix *in, uint32_t i, float complex *out)
{
	uint32_t row = i / PADDED_COLS, col = i % PADDED_COLS;
	bool below = row > (ROWS), right = col > (COLS);

	/* On a mirror line these land one past the end or wrap around, so one test finds both. */
	uint32_t from_row = (below ? PADDED_ROWS - row : row) - 1;
	uint32_t from_col = (right ? PADDED_COLS - col : col) - 1;
	if (from_row < (ROWS) && from_col < (COLS))
		*out = (below != right ? -1.0f : 1.0f) * in->value[from_row][from_col];
}

/* Each dimension has brought a factor of -i. */
void unpad(const struct padded *in, uint32_t i, float *out)
{
	*out = -crealf(in->value[i / (COLS) + 1][i % (COLS) + 1]);
}
