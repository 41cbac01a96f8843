/* The records of the default transform, kinematics. */
#pragma once

#include <structpipe.h>

struct particle {
	double position[3], velocity[3], acceleration[3];
	int32_t id, dt_us;
};

struct point {
	double position[3];
};

static inline uint64_t particle_fingerprint(void)
{
	static const struct structpipe_field fields[] = {
		STRUCTPIPE_FIELD(struct particle, position, 'f', double),
		STRUCTPIPE_FIELD(struct particle, velocity, 'f', double),
		STRUCTPIPE_FIELD(struct particle, acceleration, 'f', double),
		STRUCTPIPE_FIELD(struct particle, id, 'i', int32_t),
		STRUCTPIPE_FIELD(struct particle, dt_us, 'i', int32_t),
	};
	return structpipe_fingerprint(sizeof(struct particle), fields,
				      sizeof(fields) / sizeof(*fields));
}
