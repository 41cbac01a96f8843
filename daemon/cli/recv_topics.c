/* recv from a nats:// output. Each partition's records keep their order. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/receipt.h"
#include "cli/topics.h"

#define IDLE_MS 5

/* A source that fails ends the receipt, which keeps what it has. */
static int read_some(struct receipt *receipt, const struct topics *topics, struct topic *topic,
		     struct reading *reading, struct error *error)
{
	const struct broker_ops *ops = topics->broker->ops;
	int rc = 0;
	struct retry retry = topics_retry(topics);
	retry.stop = receipt_interruption();
	BROKER_TRY(&retry, rc, ops->read(topic, reading, error), error);
	receipt->has_failed = rc != 0 && rc != -ECANCELED;
	if (receipt->has_failed)
		log_error("%s", error->text);
	rc = 0;
	for (struct entry *entry = reading->entries; entry < reading->entries + reading->count;
	     entry++) {
		if (rc == 0 && receipt->records < receipt->wanted)
			rc = receipt_take_payload(receipt, entry->data, entry->size, error);
		ops->release(entry);
	}
	return rc;
}

static bool goes_on(const struct receipt *receipt, uint64_t last)
{
	return !receipt->has_failed && !*receipt_interruption() &&
	       receipt->records < receipt->wanted && clock_now() - last < receipt->idle_limit;
}

static int receive(struct receipt *receipt, const struct topics *topics, struct cursor *cursors,
		   struct error *error)
{
	REQUIRE(topics->count > 0);
	struct reading *reading = memory_alloc(1, sizeof(*reading));
	reading->most = BROKER_LONGEST_RUN;
	int rc = 0;
	uint64_t last = clock_now();
	for (unsigned k = 0, quiet = 0; rc == 0 && goes_on(receipt, last);
	     k = (k + 1) % topics->count) {
		if (topics->topics[k] == NULL)
			continue;
		/* One wait for each round in which nothing came. */
		reading->wait_ms =
			topics->chosen != TOPICS_ALL || ++quiet % topics->count == 0 ? IDLE_MS : 0;
		reading->cursor = cursors[k];
		uint64_t began = clock_now();
		rc = read_some(receipt, topics, topics->topics[k], reading, error);
		cursors[k] = reading->cursor;
		quiet = reading->count > 0 ? 0 : quiet;
		/* Nor is it idle while it waits for the servers. */
		if (reading->count > 0 || clock_now() - began > NS_PER_S / 10)
			last = clock_now();
	}
	free(reading);
	return rc;
}

int receive_from_topics(struct receipt *receipt, struct error *error)
{
	const struct output_settings *output = receipt->output;
	const enum start start = cli_option(receipt->cli, "new") != NULL ? START_NEW : START_OLDEST;
	struct topics topics;
	struct cursor cursors[SETTINGS_MAX_PARTITIONS];
	int rc = topics_open(
		&topics, receipt->cli,
		(struct broker_config){output->section, &output->socket.connect, &output->broker},
		receipt->idle_limit != RECEIPT_UNLIMITED ? MAX(receipt->idle_limit, 10 * NS_PER_S)
							 : 0,
		error);
	for (unsigned k = 0; rc == 0 && k < topics.count; k++) {
		struct retry retry = topics_retry(&topics);
		if (topics.topics[k] != NULL)
			BROKER_TRY(&retry, rc,
				   topics.broker->ops->find_start(topics.topics[k], start,
								  &cursors[k], error),
				   error);
	}
	if (rc == 0)
		rc = receipt_open(receipt, error);
	if (rc == 0)
		rc = receive(receipt, &topics, cursors, error);
	topics_finish(&topics);
	return rc;
}
