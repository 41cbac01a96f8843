#include "plan.h"

#include <stdio.h>

#include "base/util.h"

const char *memory_name(enum memory_kind memory)
{
	return memory == MEMORY_RESIDENT ? "resident" : "pinned";
}

static bool any_pending(const struct result results[VARIANT_COUNT])
{
	for (int variant = 0; variant < VARIANT_COUNT; variant++)
		if (results[variant].outcome == OUTCOME_PENDING)
			return true;
	return false;
}

bool plan_workload_pending(const struct bench_plan *plan, size_t workload)
{
	return any_pending(plan->results[workload][MEMORY_RESIDENT]) ||
	       any_pending(plan->results[workload][MEMORY_PINNED]);
}

bool plan_memory_pending(const struct bench_plan *plan, enum memory_kind memory)
{
	for (size_t workload = 0; workload < WORKLOAD_COUNT; workload++)
		if (any_pending(plan->results[workload][memory]))
			return true;
	return false;
}

size_t plan_records(const struct bench_plan *plan, const struct workload *workload,
		    enum memory_kind memory)
{
	size_t records = plan->bytes[memory] / MAX(workload->in_size, workload->out_size);
	return records - records % workload->granule;
}

void result_fail(struct result *result, const char *reason)
{
	result->outcome = OUTCOME_FAILED;
	snprintf(result->reason, sizeof(result->reason), "%.*s", (int)sizeof(result->reason) - 1,
		 reason);
}
