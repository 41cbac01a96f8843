/* Sends the file "records" round after round until dismissed, "job" records to a submit, and fails
 * unless each round's results are exactly the file "results". */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "driver.h"

#define DEPTH 4

struct run {
	struct structpipe_client *client;
	size_t in_size, out_size;
	size_t slot_size; /* The room for one record's results. */
	size_t count, job;
	char *in, *out;
	struct bytes expected;
	size_t matched; /* Bytes of expected. */
};

static char *allocate(struct run *run, const char *shared, size_t size)
{
	void *memory = NULL;
	if (driver_flag(shared))
		driver_check(structpipe_client_alloc(run->client, &memory, size, &driver_error));
	else if ((memory = malloc(size + 1)) == NULL)
		driver_fail("out of memory");
	return memory;
}

static void release(struct run *run, const char *shared, void *memory)
{
	if (driver_flag(shared))
		structpipe_client_free(run->client, memory);
	else
		free(memory);
}

static void set_params(struct structpipe_client *client)
{
	const json_t *params = driver_setting("params");
	for (size_t i = 0; i < json_array_size(params); i++) {
		const json_t *pair = json_array_get(params, i);
		struct bytes value = driver_file(json_string_value(json_array_get(pair, 1)));
		driver_check(structpipe_client_set_param(client,
							 json_string_value(json_array_get(pair, 0)),
							 value.data, value.size, &driver_error));
	}
}

static void compare(struct run *run, const void *results, size_t count)
{
	size_t size = count * run->out_size;
	if (size > run->expected.size - run->matched ||
	    memcmp(results, run->expected.data + run->matched, size) != 0)
		driver_fail("wrong results");
	run->matched += size;
}

static void stream(struct run *run)
{
	size_t jobs = howmany(run->count, run->job);
	for (size_t sent = 0, taken = 0; taken < jobs; taken++) {
		for (; sent < MIN(jobs, taken + DEPTH); sent++) {
			size_t first = sent * run->job;
			char *in = run->in + first * run->in_size;
			driver_check(structpipe_client_submit(
				run->client, in, MIN(run->job, run->count - first),
				run->out + first * run->slot_size, in, &driver_error));
		}
		const struct structpipe_result *result;
		driver_check(structpipe_client_next(run->client, &result, STRUCTPIPE_FOREVER,
						    &driver_error));
		if (result->context != run->in + taken * run->job * run->in_size)
			driver_fail("work came back out of order");
		compare(run, result->records, result->count);
	}
}

static void do_round(struct run *run)
{
	memset(run->out, 0xee, run->count * run->slot_size);
	run->matched = 0;
	if (run->job > 0) {
		stream(run);
	} else {
		size_t kept;
		driver_check(structpipe_client_transform(run->client, run->in, run->count, run->out,
							 &kept, &driver_error));
		compare(run, run->out, kept);
	}
	if (run->matched != run->expected.size)
		driver_fail("results are missing");
}

static void report(struct structpipe_client *client)
{
	const struct structpipe_endpoint_status *status;
	for (size_t i = 0; (status = structpipe_client_status(client, i)) != NULL; i++)
		driver_report(json_pack("{s:b, s:s, s:I, s:I, s:I}", "alive", status->alive,
					"problem", status->problem, "answered",
					(json_int_t)status->answered, "by_reference",
					(json_int_t)status->by_reference, "unanswered",
					(json_int_t)status->unanswered));
}

void driver_client(void)
{
	struct structpipe_client_options options = {
		.connect = driver_list("connect"),
		.in_fingerprint = driver_fingerprint(),
		.out_size = (size_t)driver_number("out_size"),
		.request_size = (size_t)driver_number("request_size"),
		.timeout_ms = (int)driver_number("timeout_ms"),
		.resend_ms = (int)driver_number("resend_ms"),
		.max_attempts = (int)driver_number("max_attempts"),
		.curve = driver_curve(),
		.most_results = (size_t)driver_number("most_results"),
	};
	struct run run = {
		.job = (size_t)driver_number("job"),
		.expected = driver_file(json_string_value(driver_setting("results"))),
	};
	driver_check(structpipe_client_create(&run.client, &options, &driver_error));
	set_params(run.client);
	run.in_size = structpipe_client_layouts(run.client)->in_size;
	run.out_size = structpipe_client_layouts(run.client)->out_size;
	run.slot_size = run.out_size * structpipe_client_layouts(run.client)->most_results;
	struct bytes records = driver_file(json_string_value(driver_setting("records")));
	run.count = records.size / run.in_size;
	run.in = memcpy(allocate(&run, "shared_in", records.size), records.data, records.size);
	run.out = allocate(&run, "shared_out", run.count * run.slot_size);

	/* A whole round follows whatever the test did last. */
	for (bool last = false; !last; do_round(&run))
		last = driver_dismissed(0);
	report(run.client);
	release(&run, "shared_in", run.in);
	release(&run, "shared_out", run.out);
	structpipe_client_destroy(run.client);
}
