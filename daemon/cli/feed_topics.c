/* The feed of a nats:// input. A message is handed over when JetStream has acknowledged it. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/feed.h"
#include "cli/topics.h"
#include "flow/framing.h"
#include "io/cluster/spread.h"

struct topic_feed {
	struct feed feed;
	struct topics topics;
	struct spread spread;   /* Without fields if everything goes to one partition. */
	uint64_t run, messages; /* They make a message's label. */
	struct error *error;
};

static struct topic_feed *feed_of(struct feed *self)
{
	return CONTAINER_OF(self, struct topic_feed, feed);
}

static int append(struct topic_feed *feed, struct topic *topic, const void *bytes, size_t size)
{
	struct entry entry = {bytes, .size = size};
	snprintf(entry.label, sizeof(entry.label), "send %" PRIx64 " %" PRIu64, feed->run,
		 feed->messages++);
	struct retry retry = topics_retry(&feed->topics);
	int rc = 0;
	BROKER_TRY(&retry, rc, topic->broker->ops->append(topic, &entry, feed->error), feed->error);
	return rc;
}

static int append_records(void *context, unsigned partition, const void *records, size_t count)
{
	struct topic_feed *feed = context;
	return append(feed, feed->topics.topics[partition], records,
		      count * feed->spread.record_size);
}

static int send_message(struct feed *self, const struct captured *payload, size_t records,
			struct error *error)
{
	struct topic_feed *feed = feed_of(self);
	const struct topics *topics = &feed->topics;
	feed->error = error;
	if (feed->spread.field_count > 0)
		return spread_records(&feed->spread, payload->bytes, records, append_records, feed);
	return append(feed, topics->topics[topics->chosen != TOPICS_ALL ? topics->chosen : 0],
		      payload->bytes, payload->size);
}

static int close_feed(struct feed *self UNUSED, struct error *error UNUSED)
{
	return 0;
}

static void destroy(struct feed *self)
{
	topics_finish(&feed_of(self)->topics);
	free(feed_of(self));
}

/* By default that of the first step, whose state would otherwise be split among partitions. */
static int choose_key(struct topic_feed *feed, const struct feed_config *config,
		      struct error *error)
{
	const struct settings *settings = &config->cli->settings;
	const struct step_settings *first = settings->transform.steps;
	const char *key = cli_option(config->cli, "key");
	const struct framing framing = framing_of(&settings->input, config->layout->size);
	bool may_spread = feed->topics.chosen == TOPICS_ALL && framing_is_plain(&framing);
	if (key != NULL && !may_spread)
		return error_set(
			error, EINVAL,
			"--key does not go with --partition, input.header or input.framing");
	if (key == NULL && may_spread && feed->topics.count > 1 &&
	    settings->transform.step_count > 0 && first->from.step == FROM_INPUT)
		key = first->key.value;
	if (key == NULL && feed->topics.chosen == TOPICS_ALL && feed->topics.count > 1)
		log_info("everything goes to partition 0; --key or --partition chooses otherwise");
	int rc = key != NULL ? spread_init(&feed->spread, key, config->layout, feed->topics.count,
					   error)
			     : 0;
	if (rc != 0)
		error_prefix(error, "--key");
	return rc;
}

int feed_open_topics(const struct feed_config *config, struct feed **feed, struct error *error)
{
	static const struct feed_ops ops = {send_message, close_feed, destroy};
	const struct input_settings *input = &config->cli->settings.input;
	struct topic_feed *self = memory_alloc(1, sizeof(*self));
	self->feed = (struct feed){&ops, .usual_bytes = MIB, .most_bytes = SIZE_MAX};
	*feed = &self->feed;
	REQUIRE(getentropy(&self->run, sizeof(self->run)) == 0);
	int rc =
		topics_open(&self->topics, config->cli,
			    (struct broker_config){"input", &input->socket.connect, &input->broker},
			    (uint64_t)config->timeout_ms * NS_PER_MS, error);
	for (unsigned k = 0; rc == 0 && k < self->topics.count; k++) {
		if (self->topics.topics[k] != NULL)
			self->feed.most_bytes =
				MIN(self->feed.most_bytes, self->topics.topics[k]->most_bytes);
	}
	return rc != 0 ? rc : choose_key(self, config, error);
}
