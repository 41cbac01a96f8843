/* Extends a matrix by its reflections, with zeros on the mirror lines:
 *
 *     a b        0 0 0 0 0 0
 *     c d   ->   0 a b 0 b a
 *                0 c d 0 d c
 *                0 0 0 0 0 0
 *                0 c d 0 0 0
 *                0 a b 0 0 0
 */
#include <stdbool.h>
#include <stdint.h>

#include "mirror.h"

struct matrix {
	float value[ROWS][COLS];
};

struct output {
	float value[PADDED_ROWS][PADDED_COLS];
};

struct params {
	/* Each reflection changes the sign and the fourth quadrant is filled, as a sine transform
	 * by FFT needs. */
	bool odd;
};

float element(const struct matrix *in, uint32_t i, const struct params *p)
{
	uint32_t row = i / PADDED_COLS, col = i % PADDED_COLS;
	bool below = row > ROWS, right = col > COLS, odd = p->odd;

	/* On a mirror line these land one past the end or wrap around, so one test finds both. */
	uint32_t from_row = (below ? PADDED_ROWS - row : row) - 1;
	uint32_t from_col = (right ? PADDED_COLS - col : col) - 1;
	bool filled = from_row < ROWS && from_col < COLS && (odd || !(below && right));

	float value = filled ? in->value[from_row][from_col] : 0.0f;
	return filled && odd && below != right ? -value : value;
}
