/* A load generator on libstructpipe: sends one message over and over. These calls block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "measure/subject.h"

struct load {
	const void *records; /* The message. */
	size_t count;
	size_t in_size, out_size;
	size_t producers;
	uint64_t duration;
	/* Sees some of the results, on any thread. May be NULL. */
	void (*inspect)(void *context, const void *results, size_t count);
	/* Tells how many records have got through, where a message out is not one in; or NULL. */
	bool (*count_records)(void *context, uint64_t *records);
	void *context;
};

struct latency {
	double p50, p90, p99; /* Seconds. */
};

/* Records a second through a daemon or, if outputs is NULL, straight into consumers that bind
 * inputs. It leaves a backlog behind. */
int load_rate(const struct load *load, const struct endpoints *inputs,
	      const struct endpoints *outputs, double *rate, struct error *error);

/* Round trips, one message at a time. */
int load_latency(const struct load *load, const struct subject *subject, struct latency *latency,
		 struct error *error);
