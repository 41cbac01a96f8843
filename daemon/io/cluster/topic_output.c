#include "io/cluster/topic_output.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/handle.h"
#include "base/memory.h"
#include "flow/framer.h"
#include "io/cluster/spread.h"

struct lane {
	struct appender *appender; /* NULL while the partition is another member's. */
	struct mark marked;
	uint64_t records; /* So far. */
};

struct topic_output {
	struct output output;
	struct flow *flow;
	const struct output_settings *settings;
	struct appender_config config; /* What its appenders have in common. */
	struct appender_totals totals;
	struct framer framer;
	struct spread spread; /* If it has a key. */
	bool of_group, of_windows;
	unsigned users;
	const struct chunk *chunk; /* That is being written. */
	uint64_t chunks;
	char trouble[400];
	struct lane lanes[];
};

static struct topic_output *output_of(struct output *self)
{
	return CONTAINER_OF(self, struct topic_output, output);
}

static int add_records(void *context, unsigned partition, const void *records, size_t count)
{
	struct topic_output *self = context;
	struct lane *lane = &self->lanes[partition];
	uint64_t place = self->of_windows ? 0 : self->of_group ? self->chunk->place : self->chunks;
	size_t size = count * self->config.record_size;
	if (lane->appender == NULL)
		return 0;
	if (self->settings->framing == FRAMING_RECORDS) {
		appender_add(lane->appender, place, records, 0, count);
		return 0;
	}
	struct buffer *framed =
		framer_wrap(&self->framer, self->chunk, records, size, lane->records);
	REQUIRE(framed != NULL);
	appender_add(lane->appender, place, framed->data, framed->size - size, count);
	buffer_put(framed);
	lane->records += count;
	return 0;
}

static bool has_room(const struct topic_output *self)
{
	return self->totals.bytes < self->settings->buffer;
}

static enum outcome output_write(struct output *output, const struct chunk *chunk, size_t *count)
{
	struct topic_output *self = output_of(output);
	const struct payload *payload = &chunk->payloads[self->settings->from];
	*count = 1;
	if (chunk->is_notice)
		return OUTCOME_IGNORED;
	if (!has_room(self))
		return self->settings->when_full == WHEN_FULL_BLOCK ? OUTCOME_AWAITS_SERVER
								    : OUTCOME_SERVER_BEHIND;
	self->chunk = chunk;
	self->chunks++;
	if (self->settings->key.value != NULL)
		spread_records(&self->spread, payload->buffer->data, payload->records, add_records,
			       self);
	else
		add_records(self, self->of_group ? chunk->origin : 0, payload->buffer->data,
			    payload->records);
	return OUTCOME_SENT;
}

static void output_mark(struct output *output, const struct chunk *marker)
{
	struct lane *lane = &output_of(output)->lanes[marker->origin];
	if (lane->appender != NULL)
		lane->marked = appender_end(lane->appender);
}

/* A group looks after the appenders that it has lent. */
static bool check_appenders(struct topic_output *self)
{
	for (int k = 0; !self->of_group && k < self->settings->broker.partitions; k++) {
		struct error error;
		int rc = appender_failure(self->lanes[k].appender, &error);
		if (rc != 0) {
			error_prefix(&error, "%s", self->settings->section);
			flow_fail(self->flow, rc, &error);
			return false;
		}
	}
	return true;
}

static bool output_ready(struct output *output, bool waiting UNUSED)
{
	return check_appenders(output_of(output)) && has_room(output_of(output));
}

/* What a group has not stored by now, the next owner will. */
static enum progress output_finish(struct output *output)
{
	struct topic_output *self = output_of(output);
	bool is_empty = self->of_group || self->totals.bytes == 0;
	return check_appenders(self) && is_empty ? PROGRESS_DONE : PROGRESS_WAITING;
}

static void output_give_up(struct output *output, size_t held_records)
{
	struct topic_output *self = output_of(output);
	log_error("%s%zu records were not stored in %s: the drain ran out of time",
		  output_label(self->settings).text, self->totals.records + held_records,
		  self->settings->broker.subject.value);
}

static void output_state(struct output *output, struct output_state *state)
{
	struct topic_output *self = output_of(output);
	state->unsent = (struct unsent){self->totals.bytes, self->totals.records};
	state->records_suppressed = self->totals.suppressed;
	state->failure = broker_trouble(self->config.broker, self->trouble, sizeof(self->trouble));
}

static void output_destroy(struct output *output)
{
	struct topic_output *self = output_of(output);
	struct broker *broker = self->config.broker;
	const int own = self->of_group ? 0 : self->settings->broker.partitions;
	for (int k = 0; k < own && self->lanes[k].appender != NULL; k++)
		appender_stop(self->lanes[k].appender);
	if (broker != NULL)
		broker->ops->interrupt(broker);
	if (--self->users > 0)
		return;
	for (int k = 0; k < own; k++)
		appender_destroy(self->lanes[k].appender);
	broker_destroy(broker);
	handle_close(self->config.wake);
	free(self);
}

struct appender *topic_output_make_appender(struct output *output, unsigned partition,
					    uint64_t epoch, struct mark start)
{
	struct appender_config config = output_of(output)->config;
	config.partition = partition;
	config.epoch = epoch;
	config.start = start;
	return appender_create(&config);
}

int topic_output_find_writer(struct output *output, unsigned partition, uint64_t *writer,
			     struct error *error)
{
	struct broker *broker = output_of(output)->config.broker;
	struct topic *topic = NULL;
	struct entry last;
	int rc = broker->ops->open_topic(broker, partition, &topic, error);
	if (rc == 0 && (rc = broker->ops->last(topic, &last, error)) == 0) {
		*writer = strtoull(last.label, NULL, 10);
		broker->ops->release(&last);
	}
	broker_close_topic(topic);
	return rc;
}

void topic_output_lend(struct output *output, unsigned partition, struct appender *appender)
{
	output_of(output)->lanes[partition] = (struct lane){.appender = appender};
}

struct mark topic_output_marked(struct output *output, unsigned partition)
{
	return output_of(output)->lanes[partition].marked;
}

void topic_output_share(struct output *output)
{
	output_of(output)->users++;
}

static int read_key(const struct output_settings *settings, const struct transform *transform,
		    struct spread *spread, struct error *error)
{
	int rc = settings->key.value == NULL
			 ? 0
			 : spread_init(spread, settings->key.value,
				       output_layout(settings, transform),
				       (unsigned)settings->broker.partitions, error);
	if (rc != 0)
		error_prefix(error, "%s: %s.key", settings->key.origin, settings->section);
	return rc;
}

int topic_output_check(const struct output_settings *settings, const struct transform *transform,
		       struct error *error)
{
	return read_key(settings, transform, &(struct spread){0}, error);
}

static int connect_output(struct topic_output *self, struct error *error)
{
	const struct output_settings *settings = self->settings;
	int rc = broker_create(&(struct broker_config){settings->section, &settings->socket.connect,
						       &settings->broker},
			       &self->config.broker, error);
	if (rc != 0)
		return rc;
	struct retry retry = broker_first_try(self->config.broker);
	rc = broker_make_topics(&retry, (unsigned)settings->broker.partitions, error);
	if (rc != 0 && rc != -EAGAIN) {
		error_prefix(error, "%s", settings->section);
		return rc;
	}
	for (int k = 0; !self->of_group && k < settings->broker.partitions; k++) {
		struct mark start = {0};
		REQUIRE(getentropy(&start.writer, sizeof(start.writer)) == 0);
		self->lanes[k].appender =
			topic_output_make_appender(&self->output, (unsigned)k, 0, start);
	}
	log_info("%s: nats to %s, subject %s", settings->section,
		 settings->socket.connect.items->value, settings->broker.subject.value);
	return 0;
}

int topic_output_open(struct flow *flow, const struct output_settings *settings,
		      struct output **output, struct error *error)
{
	static const struct output_ops ops = {
		.write = output_write,
		.mark = output_mark,
		.ready = output_ready,
		.finish = output_finish,
		.give_up = output_give_up,
		.state = output_state,
		.destroy = output_destroy,
	};
	const struct flow_config *config = flow_config(flow);
	const struct transform *transform = engine_transform(config->engine);
	const struct stream *stream =
		&transform->plan.streams[transform_stream_of(transform, settings)];
	const enum transport input = config->settings->input.transport;
	struct topic_output *self = memory_alloc(
		1, sizeof(*self) + (size_t)settings->broker.partitions * sizeof(struct lane));
	bool may_join = settings->coalesce || stream->grows || settings->key.value != NULL ||
			input == TRANSPORT_UDP;
	*self = (struct topic_output){
		.output.ops = &ops,
		.flow = flow,
		.settings = settings,
		.config = {.record_size = stream->size,
			   .joins = may_join && settings->framing == FRAMING_RECORDS,
			   .totals = &self->totals,
			   .wake = handle_async(config->loop, NULL, NULL)},
		.framer = framer_make(flow, settings),
		.of_group = input == TRANSPORT_NATS,
		.of_windows = stream->grows,
		.users = 1,
	};
	int rc = read_key(settings, transform, &self->spread, error);
	if (rc == 0)
		rc = connect_output(self, error);
	if (rc == 0)
		*output = &self->output;
	else
		output_destroy(&self->output);
	return rc;
}
