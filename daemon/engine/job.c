#include "engine/job.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

void job_fail(struct job *job, int fault, size_t step)
{
	if (atomic_compare_exchange_strong(&job->fault, &(int){0}, fault))
		job->faulty_step = step;
}

void job_results_release(struct job_results *results)
{
	if (results->loan != NULL)
		results->loan->give_back(results->loan);
	else
		free(results->data);
	results->data = NULL;
	results->loan = NULL;
}

static void grow(struct job_results *results, size_t count, size_t size)
{
	void *data = memory_resize(results->loan == NULL ? results->data : NULL, count, size);
	if (results->loan != NULL) {
		memcpy(data, results->data, results->count * size);
		job_results_release(results);
	}
	results->data = data;
}

void job_results_append(struct job_results *results, struct job_results *more, size_t size)
{
	if (more->count > 0 && results->count == 0) {
		job_results_release(results); /* A crash may have emptied them. */
		results->data = more->data;
		results->loan = more->loan;
	} else {
		if (more->count > 0) {
			grow(results, results->count + more->count, size);
			memcpy((char *)results->data + results->count * size, more->data,
			       more->count * size);
		}
		job_results_release(more);
	}
	/* Other passes may be at the taps of other windows. */
	if (more->count + more->filtered > 0) {
		results->count += more->count;
		results->filtered += more->filtered;
	}
	*more = (struct job_results){0};
}

struct short_text job_describe_fault(const struct job *job, const struct transform *transform)
{
	struct short_text text;
	if (job->fault == JOB_GPU_FAULT)
		snprintf(text.text, sizeof(text.text),
			 "the transform was on the GPU when it failed");
	else
		snprintf(text.text, sizeof(text.text), "%s%s %s",
			 transform->has_steps ? "step " : "the transform",
			 transform->has_steps ? transform->steps[job->faulty_step].name : "",
			 job->fault == JOB_OUT_OF_MEMORY
				 ? "ran out of memory"
				 : guard_describe((enum guard_result)job->fault));
	return text;
}
