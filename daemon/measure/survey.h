/* Every stage of one transform on this machine, measured in turn. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/settings.h"
#include "engine/runner.h"
#include "measure/workload.h"

enum figure {
	FIGURE_SOCKETS,
	FIGURE_COPY,
	FIGURE_UPLOAD,
	FIGURE_KERNEL,
	FIGURE_DEVICE_COPY,
	FIGURE_DOWNLOAD,
	FIGURE_ENGINE_PINNED,
	FIGURE_ENGINE,
	FIGURE_CPU,
	FIGURE_END_TO_END,
	FIGURE_END_TO_END_CPU,
	FIGURE_COUNT,
};

struct survey {
	/* Set by the caller. */
	const struct settings *settings;
	struct runner *runner; /* With those settings. */
	struct workload *workload;
	uint64_t duration; /* Of each measurement. */
	void (*progress)(const char *doing);

	double rates[FIGURE_COUNT]; /* Records a second; 0 if not measured. */
	/* The largest relative difference of the GPU's results from the CPU's. */
	double difference;
};

/* Both block. */
int survey_engine(struct survey *survey, struct error *error);
