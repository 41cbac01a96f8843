#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "driver.h"

#define MAX_FRAMES 8

static void on_released(void *loans)
{
	--*(atomic_int *)loans;
}

static void set_frames(struct structpipe_producer *producer)
{
	const char *const *texts = driver_list("frames");
	struct structpipe_frame frames[MAX_FRAMES];
	size_t count = 0;
	for (; count < MAX_FRAMES && texts[count] != NULL; count++)
		frames[count] = (struct structpipe_frame){texts[count], strlen(texts[count])};
	driver_check(structpipe_producer_set_frames(producer, frames, count, &driver_error));
}

/* Writes the file "records", "job" at a time or with "lend" as whole messages; reports its totals;
 * and closes when dismissed. */
void driver_producer(void)
{
	struct structpipe_producer_options options = {
		.connect = driver_list("connect"),
		.bind = driver_list("bind"),
		.record_size = (size_t)driver_number("record_size"),
		.fingerprint = driver_fingerprint(),
		.message_size = (size_t)driver_number("message_size"),
		.pattern = driver_flag("publish") ? STRUCTPIPE_PUB_SUB : STRUCTPIPE_PUSH_PULL,
		.max_delay_ms = (int)driver_number("max_delay_ms"),
		.timeout_ms = (int)driver_number("timeout_ms"),
		.queue = (int)driver_number("queue"),
		.fixed_payload = driver_setting("payload_frame") != NULL,
		.payload_frame = (size_t)driver_number("payload_frame"),
		.curve = driver_curve(),
	};
	struct structpipe_producer *producer;
	driver_check(structpipe_producer_create(&producer, &options, &driver_error));
	set_frames(producer);
	struct bytes records = driver_file(json_string_value(driver_setting("records")));
	size_t step = (size_t)MAX(driver_number("job"), 1) * options.record_size;
	bool lend = driver_flag("lend");
	atomic_int loans = 0;
	for (size_t at = 0; at < records.size; at += step) {
		size_t count = MIN(step, records.size - at) / options.record_size;
		loans += lend;
		driver_check(lend ? structpipe_producer_send(producer, records.data + at, count,
							     on_released, &loans, &driver_error)
				  : structpipe_producer_write(producer, records.data + at, count,
							      &driver_error));
	}
	driver_report(json_pack("{s:I}", "records",
				(json_int_t)structpipe_producer_totals(producer)->records));
	driver_dismissed(-1);
	driver_check(structpipe_producer_close(producer, &driver_error));
	if (loans != 0)
		driver_fail("a payload was not released exactly once");
}

static void report_message(const struct structpipe_message *message)
{
	const struct structpipe_frame *first = &message->frames[0];
	bool is_text = first->size > 0 && *(const char *)first->data >= 'a' && first->size < 16;
	driver_report(json_pack(
		"{s:I, s:I, s:s#, s:b, s:b, s:I}", "count", (json_int_t)message->count,
		"payload_frame", (json_int_t)message->payload_frame, "topic", first->data,
		is_text ? (int)first->size : 0, "end", message->end_of_stream, "cut_short",
		message->cut_short, "missing", (json_int_t)message->missing_records));
}

/* Saves records in the file "results" and reports each message, and at the end its totals. */
void driver_consumer(void)
{
	struct structpipe_consumer_options options = {
		.connect = driver_list("connect"),
		.bind = driver_list("bind"),
		.topics = driver_list("topics"),
		.record_size = (size_t)driver_number("record_size"),
		.fingerprint = driver_fingerprint(),
		.pattern = driver_flag("pull") ? STRUCTPIPE_PUSH_PULL : STRUCTPIPE_PUB_SUB,
		.fixed_payload = driver_setting("payload_frame") != NULL,
		.payload_frame = (size_t)driver_number("payload_frame"),
		.curve = driver_curve(),
	};
	struct structpipe_consumer *consumer;
	driver_check(structpipe_consumer_create(&consumer, &options, &driver_error));
	FILE *results = fopen(json_string_value(driver_setting("results")), "wb");
	if (results == NULL)
		driver_fail("cannot make the file of results");
	for (const struct structpipe_message *message = NULL; message == NULL || !message->ended;) {
		int rc = structpipe_consumer_receive(
			consumer, &message, (int)driver_number("timeout_ms"), &driver_error);
		if (rc == -EBADMSG) {
			driver_report(json_pack("{s:s}", "error", driver_error.message));
			continue;
		}
		driver_check(rc);
		for (size_t unit = 2; unit <= 16 && options.record_size % unit == 0; unit *= 2)
			if ((uintptr_t)message->records % unit != 0)
				driver_fail("the records are not aligned");
		if (message->count > 0)
			fwrite(message->records, options.record_size, message->count, results);
		report_message(message);
	}
	fclose(results);
	const struct structpipe_consumer_totals *totals = structpipe_consumer_totals(consumer);
	driver_report(json_pack("{s:I, s:I, s:I}", "records", (json_int_t)totals->records,
				"missing", (json_int_t)totals->missing_records, "unfinished",
				(json_int_t)totals->unfinished_runs));
	structpipe_consumer_destroy(consumer);
}
