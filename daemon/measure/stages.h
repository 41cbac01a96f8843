/* The stages that need no socket, each alone. Rates are records a second. These block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "engine/runner.h"
#include "measure/workload.h"

/* The staging copy, on that many threads. */
int stages_copy(const struct workload *workload, size_t threads, uint64_t duration, double *rate,
		struct error *error);

/* The engine, fed as fast as it goes from pinned or from ordinary memory. Any engine that has had
 * no job yet gives the same results, which the caller finishes even after a failure. */
int stages_engine(struct runner *runner, struct workload *workload, bool pinned, uint64_t duration,
		  double *rate, struct workload_results *results, struct error *error);
