/* Counts the points of lidar.c in each cell of a grid that covers its box, as seen from above. */
#include "lidar.c" /* NOLINT(bugprone-suspicious-include) */

enum {
	CELLS_X = 120,
	CELLS_Y = 40
};

static int32_t cell(float at, float low, float high, int32_t cells)
{
	int32_t index = (int32_t)((at - low) / (high - low) * (float)cells);
	return index < cells ? index : cells - 1;
}

int32_t grid(const struct packet *in, uint32_t i, const struct params *p)
{
	struct point seen = {0}, placed, kept;
	if (!unpack(in, i, &seen, p))
		return -1;
	place(&seen, &placed, p);
	if (!crop(&placed, &kept, p))
		return -1;
	return cell(kept.x, p->low[0], p->high[0], CELLS_X) * CELLS_Y +
	       cell(kept.y, p->low[1], p->high[1], CELLS_Y);
}
