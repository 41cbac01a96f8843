/* The process that uses the GPU. */
#pragma once

#include "base/error.h"
#include "plan.h"

/* Measures what is pending and records each outcome. It stops early, still returning 0, when a
 * kernel has faulted, because only a new process can use the GPU after that. The caller exits. */
int worker_run(struct bench_plan *plan, struct error *error);
