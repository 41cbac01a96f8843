#include "workload.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "sockets.h"

#define DISTINCT_MESSAGES 64

#define EARTH_MU 398600.4418 /* km³/s² */
#define EARTH_RADIUS 6378.0  /* km */
#define DAY 86400.0

static_assert(sizeof(struct particle) == 80 && sizeof(struct orbit) == 80, "wire size changed");
static_assert(sizeof(struct point) == 24, "wire size changed");

/* An ellipse in space: p points at its perigee and q a quarter turn further on. */
struct ellipse {
	double semi_major, eccentricity;
	double p[3], q[3];
};

static double uniform(unsigned short seed[3], double low, double high)
{
	return low + (high - low) * erand48(seed);
}

static void make_particle(unsigned short seed[3], int id, struct particle *in, struct point *answer)
{
	in->id = id;
	in->dt_us = (int)uniform(seed, 1e3, 1e5);
	long double t = in->dt_us / 1e6L;
	for (int k = 0; k < 3; k++) {
		in->position[k] = uniform(seed, -1000, 1000);
		in->velocity[k] = uniform(seed, -50, 50);
		in->acceleration[k] = uniform(seed, -10, 10);
		answer->position[k] = (double)(in->position[k] + in->velocity[k] * t +
					       in->acceleration[k] * t * t / 2);
	}
}

/* Roughly a satellite catalogue: mostly low orbits, then high circular and transfer orbits. */
static struct ellipse random_ellipse(unsigned short seed[3])
{
	double family = uniform(seed, 0, 1);
	double altitude = family < 0.85 ? uniform(seed, 300, 1500) : uniform(seed, 19000, 36000);
	double e = family < 0.15 ? uniform(seed, 0.5, 0.75) : uniform(seed, 0, 0.02);
	double node = uniform(seed, 0, 2 * M_PI);
	double tilt = uniform(seed, 0, M_PI);
	double perigee = uniform(seed, 0, 2 * M_PI);

	double to_node[3] = {cos(node), sin(node), 0};
	double past_node[3] = {-sin(node) * cos(tilt), cos(node) * cos(tilt), sin(tilt)};
	struct ellipse ellipse = {
		.semi_major = (EARTH_RADIUS + altitude) / (1 - e),
		.eccentricity = e,
	};
	for (int k = 0; k < 3; k++) {
		ellipse.p[k] = to_node[k] * cos(perigee) + past_node[k] * sin(perigee);
		ellipse.q[k] = past_node[k] * cos(perigee) - to_node[k] * sin(perigee);
	}
	return ellipse;
}

/* Draws the eccentric anomaly at both ends and takes the time between them from the classical
 * Kepler equation. Nothing is solved, so the answer shares no method with any propagator. */
static void make_orbit(unsigned short seed[3], int id, struct orbit *in, struct point *answer)
{
	struct ellipse ellipse = random_ellipse(seed);
	double a = ellipse.semi_major, e = ellipse.eccentricity, b = a * sqrt(1 - e * e);
	double mean_motion = sqrt(EARTH_MU / (a * a * a));
	double from = uniform(seed, 0, 2 * M_PI);
	double to = from + mean_motion * uniform(seed, -DAY, DAY);
	double anomaly_rate = mean_motion / (1 - e * cos(from));

	*in = (struct orbit){.epoch = uniform(seed, 0, DAY), .mu = EARTH_MU, .id = id};
	in->target = in->epoch + (to - from - e * (sin(to) - sin(from))) / mean_motion;
	for (int k = 0; k < 3; k++) {
		double major = a * ellipse.p[k], minor = b * ellipse.q[k];
		in->position[k] = major * (cos(from) - e) + minor * sin(from);
		in->velocity[k] = anomaly_rate * (minor * cos(from) - major * sin(from));
		answer->position[k] = major * (cos(to) - e) + minor * sin(to);
	}
}

void workload_init(struct workload *workload, enum workload_kind kind, size_t records)
{
	size_t count = records + DISTINCT_MESSAGES - 1;
	*workload = (struct workload){
		.kind = kind,
		.records = records,
		.pool = calloc(count, sizeof(union record)),
		.answers = calloc(count, sizeof(struct point)),
	};
	if (workload->pool == NULL || workload->answers == NULL)
		fail("no memory for %zu records", count);

	/* Fresh records every run, so that a result left over from an earlier one cannot pass. */
	unsigned short seed[3];
	if (getrandom(seed, sizeof(seed), 0) != sizeof(seed))
		fail("cannot seed the random records");
	for (size_t i = 0; i < count; i++) {
		union record *record = &workload->pool[i];
		if (kind == WORKLOAD_KEPLER)
			make_orbit(seed, (int)i, &record->orbit, &workload->answers[i]);
		else
			make_particle(seed, (int)i, &record->particle, &workload->answers[i]);
	}
}

void workload_finish(struct workload *workload)
{
	free(workload->pool);
	free(workload->answers);
}

int workload_send(const struct workload *workload, void *socket, size_t sequence)
{
	/* With no free function libzmq takes the data as constant and allocates nothing. */
	zmq_msg_t message;
	zmq_msg_init_data(&message, &workload->pool[sequence % DISTINCT_MESSAGES],
			  workload->records * sizeof(union record), NULL, NULL);
	return zmq_msg_send(&message, socket, 0);
}

size_t workload_count(const struct workload *workload, zmq_msg_t *result)
{
	size_t size = zmq_msg_size(result), expected = workload->records * sizeof(struct point);
	if (size == 0 || size % expected != 0)
		fail("a result has %zu bytes instead of %zu", size, expected);
	return size / expected;
}

/* Small frames arrive unaligned. */
static struct point point_at(const char *result, size_t index)
{
	struct point point;
	memcpy(&point, result + index * sizeof(point), sizeof(point));
	return point;
}

/* False for a NaN. */
bool workload_is_answer(const struct workload *workload, size_t record, struct point point)
{
	const struct point *answer = &workload->answers[record];
	double tolerance = workload->kind == WORKLOAD_KEPLER ? 1e-8 : 1e-12;
	double error = 0, length = 0;
	for (int k = 0; k < 3; k++) {
		double difference = point.position[k] - answer->position[k];
		error += difference * difference;
		length += answer->position[k] * answer->position[k];
	}
	return error <= tolerance * tolerance * length;
}

/* How many leading records of result are the answer to the given message. */
static size_t count_right(const struct workload *workload, size_t message, const char *result)
{
	const char *sent = (const char *)&workload->pool[message];
	for (size_t i = 0; i < workload->records; i++) {
		size_t offset = i * sizeof(struct point);
		bool right =
			workload->kind == WORKLOAD_RELAY
				? memcmp(result + offset, sent + offset, sizeof(struct point)) == 0
				: workload_is_answer(workload, message + i, point_at(result, i));
		if (!right)
			return i;
	}
	return workload->records;
}

static void check_one(const struct workload *workload, const char *result)
{
	size_t right = 0;
	for (size_t message = 0; message < DISTINCT_MESSAGES && right == 0; message++)
		right = count_right(workload, message, result);
	if (right < workload->records) {
		struct point wrong = point_at(result, right);
		fail("record %zu of a result is wrong: (%.17g, %.17g, %.17g)", right,
		     wrong.position[0], wrong.position[1], wrong.position[2]);
	}
}

void workload_check(const struct workload *workload, zmq_msg_t *result)
{
	const char *data = zmq_msg_data(result);
	size_t count = workload_count(workload, result);
	for (size_t i = 0; i < count; i++)
		check_one(workload, data + i * workload->records * sizeof(struct point));
}
