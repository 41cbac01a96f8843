/* The packets of a Velodyne VLP-16 become points, move to the vehicle's frame, and are cropped. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	BLOCKS = 12,
	LASERS = 16,
	ECHOES = 2 * LASERS,
	POINTS = BLOCKS * ECHOES
};

#define DUAL_RETURN 0x39
#define LASER_US 2.304f   /* From one laser to the next. */
#define FIRING_US 55.296f /* From one round of all lasers to the next. A block holds two. */
#define METRES 0.002f
#define RADIANS ((float)M_PI / 18000)
#define TURN 36000

#pragma pack(push, 1)
struct echo {
	uint16_t distance; /* In METRES; 0 if nothing came back. */
	uint8_t reflectivity;
};

struct packet {
	struct {
		uint16_t flag, azimuth; /* In RADIANS, clockwise from x. */
		struct echo echo[ECHOES];
	} block[BLOCKS];
	uint32_t time_us; /* Since the start of the hour. */
	uint8_t mode, model;
};
#pragma pack(pop)

struct point {
	float x, y, z; /* Forward, left and up, in metres. */
	uint32_t time_us;
	uint16_t laser, reflectivity;
};

struct params {
	float pose[3][4];
	float low[3], high[3];
	struct {
		float cos, sin, z;
	} laser[LASERS];
};

void defaults(struct params *p)
{
	for (int k = 0; k < 3; k++) {
		p->pose[k][k] = 1;
		p->low[k] = -INFINITY;
		p->high[k] = INFINITY;
	}
	/* The beams point at -15, 1, -13, 3, ... degrees, and cross 41.91 mm from the axis. */
	for (int k = 0; k < LASERS; k++) {
		double elevation = (k % 2 ? k : k - 15) * M_PI / 180;
		p->laser[k].cos = (float)cos(elevation);
		p->laser[k].sin = (float)sin(elevation);
		p->laser[k].z = (float)(-0.04191 * tan(elevation));
	}
}

bool unpack(const struct packet *in, uint32_t i, struct point *out, const struct params *p)
{
	uint32_t block = i / ECHOES, firing = i % ECHOES / LASERS, laser = i % LASERS;
	struct echo echo = in->block[block].echo[i % ECHOES];
	if (echo.distance == 0)
		return false;

	/* With two returns, a pair of blocks is of one moment. */
	bool dual = in->mode == DUAL_RETURN;
	uint32_t turned = (in->block[BLOCKS - 1].azimuth - in->block[0].azimuth + TURN) % TURN;
	float per_us = (float)turned / (dual ? 10 * FIRING_US : 22 * FIRING_US);
	float delay_us = (float)firing * FIRING_US + (float)laser * LASER_US;
	float azimuth = ((float)in->block[block].azimuth + per_us * delay_us) * RADIANS;

	float range = (float)echo.distance * METRES;
	out->x = range * p->laser[laser].cos * cosf(azimuth);
	out->y = range * p->laser[laser].cos * -sinf(azimuth);
	out->z = range * p->laser[laser].sin + p->laser[laser].z;
	out->time_us = in->time_us + (uint32_t)((float)(block >> dual) * 2 * FIRING_US + delay_us);
	out->laser = (uint16_t)laser;
	out->reflectivity = echo.reflectivity;
	return true;
}

static float along(const float row[4], const struct point *in)
{
	return row[0] * in->x + row[1] * in->y + row[2] * in->z + row[3];
}

void place(const struct point *in, struct point *out, const struct params *p)
{
	*out = *in;
	out->x = along(p->pose[0], in);
	out->y = along(p->pose[1], in);
	out->z = along(p->pose[2], in);
}

bool crop(const struct point *in, struct point *out, const struct params *p)
{
	*out = *in;
	return in->x >= p->low[0] && in->x <= p->high[0] && in->y >= p->low[1] &&
	       in->y <= p->high[1] && in->z >= p->low[2] && in->z <= p->high[2];
}
