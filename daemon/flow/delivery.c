#include "flow/delivery.h"

#include <stdio.h>

#include "base/clock.h"

#define PIECE_BYTES (16 * MIB)
#define WAIT_WORTH_LOGGING (400 * NS_PER_MS)

static const struct {
	const char *text;
	enum drop_reason reason;
} outcomes[] = {
	[OUTCOME_AWAITS_CONSUMER] = {.text = "a consumer"},
	[OUTCOME_AWAITS_ROOM] = {.text = "a slow consumer"},
	[OUTCOME_AWAITS_SERVER] = {.text = "the server"},
	[OUTCOME_AWAITS_DISK] = {.text = "the disk"},
	[OUTCOME_NO_CONSUMER] = {"there is no consumer, and when_full = drop", DROP_NO_CONSUMER},
	[OUTCOME_CONSUMER_FULL] = {"the consumers' queues are full, and when_full = drop",
				   DROP_CONSUMER_FULL},
	[OUTCOME_DISK_BEHIND] = {"the disk is full or too slow, and when_full = drop",
				 DROP_CONSUMER_FULL},
	[OUTCOME_SERVER_BEHIND] = {"the server is away or too slow, and when_full = drop",
				   DROP_CONSUMER_FULL},
	[OUTCOME_UNWANTED] = {"no subscriber wants their topic", DROP_UNWANTED_TOPIC},
	[OUTCOME_CLIENT_GONE] = {"their client has gone", DROP_CLIENT_GONE},
	[OUTCOME_CLIENT_STALLED] = {"their client has left input.client_buffer of replies unread",
				    DROP_CLIENT_STALLED},
};

struct output_label output_label(const struct output_settings *settings)
{
	struct output_label label = {""};
	if (settings->name != NULL)
		snprintf(label.text, sizeof(label.text), "%.90s: ", settings->section);
	return label;
}

static enum drop_reason drop_reason_of(int fault)
{
	if (fault == GUARD_TIMEOUT)
		return DROP_TRANSFORM_TIMEOUT;
	return fault == JOB_GPU_FAULT ? DROP_GPU_FAULT : DROP_TRANSFORM_FAULT;
}

void delivery_add(struct delivery *delivery, struct chunk *chunk)
{
	const struct payload *payload = &chunk->payloads[delivery->settings->from];
	delivery->counters.records_filtered += payload->filtered;
	if (chunk->job.fault != 0 && delivery->settings->from != SOURCE_INPUT)
		delivery->counters.dropped[drop_reason_of(chunk->job.fault)] += chunk->job.count;
	if (delivery->chunks++ == 0)
		delivery->next = chunk;
	delivery->records += payload->records;
	chunk->outputs_due++;
}

void delivery_count_wait(struct delivery *delivery, uint64_t now)
{
	if (delivery->awaiting != NULL && now > delivery->wait_counted)
		delivery->counters.wait_ns += now - delivery->wait_counted;
	delivery->wait_counted = MAX(now, delivery->wait_counted);
}

static void begin_wait(struct delivery *delivery, enum outcome outcome, uint64_t now)
{
	if (delivery->awaiting == NULL)
		delivery->wait_began = delivery->wait_counted = now;
	delivery->awaiting = outcomes[outcome].text;
}

static void end_wait(struct delivery *delivery, uint64_t now)
{
	delivery_count_wait(delivery, now);
	if (delivery->wait_logged)
		log_debug("%sresults are flowing again after %.1f s",
			  output_label(delivery->settings).text,
			  clock_seconds(now - delivery->wait_began));
	delivery->awaiting = NULL;
	delivery->wait_logged = false;
}

/* Moves past count chunks, and returns their records. */
static size_t advance(struct delivery *delivery, size_t count)
{
	size_t records = 0;
	for (delivery->chunks -= count; count > 0; count--) {
		records += delivery->next->payloads[delivery->settings->from].records;
		if (delivery->next->is_marker && delivery->output->ops->mark != NULL)
			delivery->output->ops->mark(delivery->output, delivery->next);
		delivery->next->outputs_due--;
		delivery->next = delivery->next->next;
	}
	delivery->records -= records;
	return records;
}

static void count_outcome(struct delivery *delivery, enum outcome outcome, size_t records,
			  uint64_t ns)
{
	if (outcome == OUTCOME_SENT) {
		delivery->counters.messages++;
		delivery->counters.records += records;
		counters_note_latency(&delivery->counters, ns);
	} else if (outcome != OUTCOME_IGNORED) {
		enum drop_reason reason = outcomes[outcome].reason;
		delivery->counters.dropped[reason] += records;
		log_limited(&delivery->drop_logs[reason], "%sdropped %zu records: %s",
			    output_label(delivery->settings).text, records, outcomes[outcome].text);
	}
}

/* Results of windows have no message to stay together in, and may be more than a peer takes. */
static size_t offer_in_pieces(struct delivery *delivery, uint64_t now)
{
	const struct chunk *chunk = delivery->next;
	const struct payload *whole = &chunk->payloads[delivery->settings->from];
	size_t size = whole->buffer->size / whole->records;
	while (delivery->offered < whole->records) {
		size_t records =
			MIN(whole->records - delivery->offered, MAX(PIECE_BYTES / size, 1));
		struct buffer *buffer =
			buffer_share(whole->buffer, delivery->offered * size, records * size);
		struct chunk piece = {
			.origin = chunk->origin, .place = chunk->place, .read_at = chunk->read_at};
		piece.payloads[delivery->settings->from] =
			(struct payload){buffer, .records = records};
		enum outcome outcome =
			delivery->output->ops->write(delivery->output, &piece, &(size_t){1});
		buffer_put(buffer);
		if (outcome_waits(outcome)) {
			begin_wait(delivery, outcome, now);
			return 0;
		}
		count_outcome(delivery, outcome, records, now - MIN(now, chunk->read_at));
		delivery->offered += records;
		delivery->records -= records;
	}
	delivery->records += delivery->offered;
	delivery->offered = 0;
	advance(delivery, 1);
	return 1;
}

/* Returns how many chunks the output took, of at most count. */
static size_t offer(struct delivery *delivery, size_t count, uint64_t now)
{
	struct output *output = delivery->output;
	const struct chunk *chunk = delivery->next;
	const struct payload *payload = &chunk->payloads[delivery->settings->from];
	if (payload->buffer == NULL) {
		if (output->ops->skip != NULL && chunk->rejection != NULL)
			output->ops->skip(output, chunk);
		advance(delivery, 1);
		return 1;
	}
	if (payload->envelope == NULL && payload->buffer->size > PIECE_BYTES)
		return offer_in_pieces(delivery, now);
	enum outcome outcome = output->ops->write(output, chunk, &count);
	if (outcome_waits(outcome)) {
		begin_wait(delivery, outcome, now);
		return 0;
	}
	count_outcome(delivery, outcome, advance(delivery, count), now - MIN(now, chunk->read_at));
	return count;
}

bool delivery_send(struct delivery *delivery, size_t most, uint64_t now)
{
	size_t sent = 0;
	for (size_t taken; sent < most && delivery->chunks > 0; sent += taken) {
		taken = offer(delivery, MIN(most - sent, delivery->chunks), now);
		if (taken == 0)
			break;
		if (delivery->awaiting != NULL)
			end_wait(delivery, now);
	}
	return sent > 0;
}

bool delivery_ready(struct delivery *delivery)
{
	bool waiting = delivery->awaiting != NULL;
	bool may_retry = delivery->output->ops->ready(delivery->output, waiting);
	return waiting ? may_retry : delivery->chunks > 0;
}

bool delivery_has_passed_on(struct delivery *delivery, uint64_t records)
{
	struct output_state state = {0};
	delivery->output->ops->state(delivery->output, &state);
	return delivery->settings->when_full != WHEN_FULL_BLOCK ||
	       delivery->counters.records >= records + state.unsent.records;
}

void delivery_review(struct delivery *delivery)
{
	if (delivery->output->ops->review != NULL)
		delivery->output->ops->review(delivery->output);
	if (delivery->awaiting == NULL || delivery->wait_logged ||
	    clock_now() - delivery->wait_began < WAIT_WORTH_LOGGING)
		return;
	delivery->wait_logged = true;
	log_limited(&delivery->wait_log,
		    "%swaiting for %s; results are kept, and the input will back up",
		    output_label(delivery->settings).text, delivery->awaiting);
}
