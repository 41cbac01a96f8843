/* Pinned memory that a step lends out with its windows' results, so that a large window goes from
 * the GPU to the outputs with no copy on the host. */
#pragma once

#include "engine/cuda/cuda_buffer.h"
#include "engine/job.h"

#define CUDA_LOANS 4

struct cuda_loans {
	struct cuda_loan *items[CUDA_LOANS];
};

void cuda_loans_init(struct cuda_loans *loans);

/* What is still out stays valid, though no longer pinned, until it is given back. */
void cuda_loans_finish(struct cuda_loans *loans);

/* Any thread. Sets the results' data and loan; false if all are out, or there is no memory. */
bool cuda_loans_take(struct cuda_loans *loans, size_t size, struct job_results *results);
