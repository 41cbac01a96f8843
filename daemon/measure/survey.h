/* The stages of one transform on this machine, measured in turn. These calls block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "engine/runner.h"
#include "measure/load.h"
#include "measure/workload.h"
#include "settings/settings.h"

enum figure {
	FIGURE_SOCKETS,
	FIGURE_COPY,
	FIGURE_UPLOAD,
	FIGURE_KERNEL,
	FIGURE_DEVICE_COPY,
	FIGURE_DOWNLOAD,
	FIGURE_LINK,
	FIGURE_ENGINE_PINNED,
	FIGURE_ENGINE,
	FIGURE_CPU,
	FIGURE_END_TO_END,
	FIGURE_END_TO_END_CPU,
	FIGURE_COUNT,
};

#define SURVEY_LATENCY_RECORDS 64

struct survey {
	/* Set by the caller. */
	const struct settings_source *source;
	const struct settings *settings;
	struct runner *runner; /* With those settings. */
	struct workload workload;
	uint64_t duration;      /* Of each measurement. */
	size_t message_records; /* At most the workload's. */
	size_t producers;
	void (*progress)(const char *doing);

	double rates[FIGURE_COUNT]; /* Records a second; 0 if not measured. */
	struct latency latency;
	struct engine_stats engine; /* From pinned memory, or without a GPU on the CPU. */
	/* The largest relative difference between any checked result and the one expected. */
	_Atomic double difference;
};

/* The stages that need no socket. */
int survey_engine(struct survey *survey, struct error *error);

/* Bare sockets, and then real daemons for the latency and the rates from end to end. */
int survey_sockets(struct survey *survey, struct error *error);

/* The rate from end to end with more overrides, which end with NULL. */
int survey_trial(struct survey *survey, const char *const *overrides, double *rate,
		 struct error *error);

/* How many input endpoints the daemons under test get. */
size_t survey_inputs(const struct settings *settings);

/* Notes how far a tap's results differ from those expected. Any thread. */
void survey_compare(struct survey *survey, size_t tap, const struct job_results *expected,
		    const void *results, size_t count);
