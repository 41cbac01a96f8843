/* The lidar example's job as one would write it alone: nested loops, and nothing worked out twice.
 * Only the types and defaults are the example's. */
#include <stddef.h>

#include "../../../examples/lidar/lidar.c" /* NOLINT(bugprone-suspicious-include) */

static struct point *decode_firing(const struct echo *echo, float azimuth, float per_us,
				   uint32_t time_us, float start_us, const struct params *p,
				   struct point *out)
{
	for (int laser = 0; laser < LASERS; laser++) {
		if (echo[laser].distance == 0)
			continue;
		float delay_us = (float)laser * LASER_US;
		float angle = (azimuth + per_us * delay_us) * RADIANS;
		float range = (float)echo[laser].distance * METRES;
		float flat = range * p->laser[laser].cos;
		struct point seen = {.x = flat * cosf(angle),
				     .y = flat * -sinf(angle),
				     .z = range * p->laser[laser].sin + p->laser[laser].z};
		float x = along(p->pose[0], &seen);
		float y = along(p->pose[1], &seen);
		float z = along(p->pose[2], &seen);
		uint32_t at = time_us + (uint32_t)(start_us + delay_us);
		if (x >= p->low[0] && x <= p->high[0] && y >= p->low[1] && y <= p->high[1] &&
		    z >= p->low[2] && z <= p->high[2])
			*out++ = (struct point){x, y, z, at, laser, echo[laser].reflectivity};
	}
	return out;
}

/* settings has the pose and the two corners. Returns the number of points. */
__attribute__((visibility("default"))) size_t decode(const struct packet *in, size_t count,
						     const float *settings, struct point *points)
{
	struct params p;
	defaults(&p);
	__builtin_memcpy(&p, settings, offsetof(struct params, laser));
	struct point *out = points;
	for (const struct packet *end = in + count; in < end; in++) {
		bool dual = in->mode == DUAL_RETURN;
		int turned = (in->block[BLOCKS - 1].azimuth - in->block[0].azimuth + TURN) % TURN;
		float per_us = (float)turned / (dual ? 10 * FIRING_US : 22 * FIRING_US);
		for (size_t block = 0; block < BLOCKS; block++) {
			for (size_t firing = 0; firing < 2; firing++) {
				float azimuth = (float)in->block[block].azimuth +
						per_us * (float)firing * FIRING_US;
				float start_us = (float)(2 * (block >> dual) + firing) * FIRING_US;
				out = decode_firing(&in->block[block].echo[firing * LASERS],
						    azimuth, per_us, in->time_us, start_us, &p,
						    out);
			}
		}
	}
	return (size_t)(out - points);
}
