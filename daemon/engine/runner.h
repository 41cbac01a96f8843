/* An engine with a loop of its own, for a caller that waits for its jobs. One thread only. */
#pragma once

#include "engine/engine.h"

struct runner;

/* Loads the settings' transform; a failure of that is -EINVAL. The settings outlive the runner. */
int runner_create(const struct settings *settings, struct runner **created, struct error *error);
void runner_destroy(struct runner *runner);

/* For its transform and its statistics, and to pin memory. */
struct engine *runner_engine(struct runner *runner);

void runner_submit(struct runner *runner, struct job *job);

/* Waits for the oldest job that has not been returned yet. NULL if there is none. */
struct job *runner_wait(struct runner *runner);

/* 0, or the fault of a finished job as an error. */
int runner_check(const struct runner *runner, const struct job *job, struct error *error);
