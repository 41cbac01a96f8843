#include "engine/job.h"

#include <stdio.h>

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
