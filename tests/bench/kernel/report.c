#include "report.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "variant.h"

#define NAME_WIDTH 12

/* Bytes read plus bytes written; 0 without a measurement. */
static double gb_per_s(const struct workload *workload, const struct result *result)
{
	if (result->outcome != OUTCOME_MEASURED)
		return 0;
	double bytes = (double)(result->records * (workload->in_needed + workload->out_size));
	return bytes / result->median_s * 1e-9;
}

static bool is_shortened(const struct bench_plan *plan, const struct workload *workload,
			 enum memory_kind memory, const struct result *result)
{
	return result->records < plan_records(plan, workload, memory);
}

static int column_width(enum variant_kind kind)
{
	return MAX((int)strlen(variants[kind].name), 6);
}

static void print_ratio(double ours, double theirs)
{
	if (ours > 0 && theirs > 0)
		printf(" %6.3f", ours / theirs);
	else
		printf(" %6s", "-");
}

static void print_row(const struct bench_plan *plan, size_t index, enum memory_kind memory)
{
	const struct workload *workload = workload_at(index);
	const struct result *results = plan->results[index][memory];
	double best = 0;
	const char *best_name = "";

	printf("%-*s", NAME_WIDTH, workload->name);
	for (int kind = 0; kind < VARIANT_COUNT; kind++) {
		const struct result *result = &results[kind];
		double rate = gb_per_s(workload, result);
		if (result->outcome == OUTCOME_MEASURED)
			printf(" %*.*f%c", column_width(kind),
			       rate < 1     ? 2
			       : rate < 200 ? 1
					    : 0,
			       rate, is_shortened(plan, workload, memory, result) ? '*' : ' ');
		else
			printf(" %*s ", column_width(kind),
			       result->outcome == OUTCOME_UNSELECTED   ? "-"
			       : result->outcome == OUTCOME_IMPOSSIBLE ? "n/a"
								       : "FAILED");
		if (variants[kind].rival && rate > best) {
			best = rate;
			best_name = variants[kind].name;
		}
	}
	double ours = gb_per_s(workload, &results[VARIANT_STRUCTPIPE]);
	print_ratio(ours, gb_per_s(workload, &results[VARIANT_COPY]));
	print_ratio(ours, best);
	printf(" %s\n", best_name);
}

static bool any_selected(const struct result results[VARIANT_COUNT])
{
	for (int kind = 0; kind < VARIANT_COUNT; kind++)
		if (results[kind].outcome != OUTCOME_UNSELECTED)
			return true;
	return false;
}

static void print_table(const struct bench_plan *plan, enum memory_kind memory)
{
	printf("\n%s, %s data, up to %zu MiB each way: GB/s read plus written\n", plan->card,
	       memory_name(memory), plan->bytes[memory] / MIB);
	printf("%-*s", NAME_WIDTH, "size");
	for (int kind = 0; kind < VARIANT_COUNT; kind++)
		printf(" %*s ", column_width(kind), variants[kind].name);
	printf(" %6s %6s best\n", "/copy", "/best");
	for (size_t index = 0; index < WORKLOAD_COUNT; index++)
		if (any_selected(plan->results[index][memory]))
			print_row(plan, index, memory);
}

/* A reason that repeats the one before is left out. */
static unsigned print_notes(const struct bench_plan *plan, enum outcome outcome)
{
	unsigned count = 0;
	const char *last_reason = "";
	for (size_t index = 0; index < WORKLOAD_COUNT; index++) {
		for (int memory = 0; memory < MEMORY_COUNT; memory++) {
			for (int kind = 0; kind < VARIANT_COUNT; kind++) {
				const struct result *result = &plan->results[index][memory][kind];
				if (result->outcome != outcome)
					continue;
				count++;
				if (strcmp(result->reason, last_reason) != 0)
					printf("%s: %s at %s, %s: %s\n",
					       outcome == OUTCOME_FAILED ? "FAILED" : "n/a",
					       variants[kind].name, workload_at(index)->name,
					       memory_name(memory), result->reason);
				last_reason = result->reason;
			}
		}
	}
	return count;
}

unsigned report_print(const struct bench_plan *plan)
{
	unsigned failures = print_notes(plan, OUTCOME_FAILED);
	for (int memory = 0; memory < MEMORY_COUNT; memory++)
		if (plan->bytes[memory] > 0 && plan->card[0] != '\0')
			print_table(plan, memory);
	printf("\n/copy, /best: structpipe over the copy, and over the best other variant that "
	       "reads\n"
	       "and writes arrays of structs. *: too slow to time on all of the data.\n");
	print_notes(plan, OUTCOME_IMPOSSIBLE);
	return failures;
}

static json_t *result_to_json(const struct bench_plan *plan, size_t index, enum memory_kind memory,
			      enum variant_kind kind)
{
	const struct workload *workload = workload_at(index);
	const struct result *result = &plan->results[index][memory][kind];
	json_t *json = json_pack("{ss ss ss sI sI}", "size", workload->name, "memory",
				 memory_name(memory), "variant", variants[kind].name, "in_bytes",
				 (json_int_t)workload->in_needed, "out_bytes",
				 (json_int_t)workload->out_size);
	if (result->outcome != OUTCOME_MEASURED) {
		json_object_set_new(json,
				    result->outcome == OUTCOME_FAILED ? "failed" : "impossible",
				    json_string(result->reason));
		return json;
	}
	json_object_set_new(json, "gb_per_s", json_real(gb_per_s(workload, result)));
	json_object_set_new(json, "records", json_integer((json_int_t)result->records));
	json_object_set_new(json, "runs", json_integer(result->runs));
	json_object_set_new(json, "median_s", json_real(result->median_s));
	json_object_set_new(json, "fastest_s", json_real(result->fastest_s));
	json_object_set_new(json, "slowest_s", json_real(result->slowest_s));
	return json;
}

int report_write_json(const struct bench_plan *plan, const char *path, struct error *error)
{
	json_t *results = json_array();
	for (int memory = 0; memory < MEMORY_COUNT; memory++)
		for (size_t index = 0; index < WORKLOAD_COUNT; index++)
			for (int kind = 0; kind < VARIANT_COUNT; kind++)
				if (plan->results[index][memory][kind].outcome !=
				    OUTCOME_UNSELECTED)
					json_array_append_new(
						results, result_to_json(plan, index, memory, kind));

	json_t *json = json_pack("{ss si si so}", "card", plan->card, "sm", plan->sm,
				 "cuda_runtime", plan->runtime_version, "results", results);
	int status = 0;
	if (json_dump_file(json, path, JSON_INDENT(1) | JSON_REAL_PRECISION(5)) < 0)
		status = error_errno(error, "cannot write %s", path);
	json_decref(json);
	return status;
}
