#include "io/cluster/partition.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "io/cluster/topic_output.h"

/* Even an idle partition is saved now and then, since the broker may have to remember a gap for
 * everything that it has pruned since the oldest value. */
#define LONGEST_REST (600 * NS_PER_S)

enum saving {
	SAVING_NOT,
	SAVING_DUE,
	SAVING_MARKED,  /* The marker is in the flow. */
	SAVING_STORING, /* The outputs are passing on what came before it. */
	SAVING_WRITING,
};

struct partition {
	struct keeper keeper;
	bool has_begun, is_leaving, is_over, is_retired;
	struct arrivals arrivals;
	size_t arrival_count, chunks; /* The latter are in the flow. */
	bool is_in_run;
	struct cursor cursor; /* After the last chunk. */
	uint64_t messages;

	enum saving saving;
	uint64_t due_at, saved_sequence;
	uint64_t current_at; /* When its checkpoint last lacked nothing that had been read. */
	struct chunk marker;
	struct save save;
	uint64_t taken[SETTINGS_MAX_OUTPUTS]; /* By outputs that are not to topics. */
};

static const struct flow_config *config_of(const struct partition *self)
{
	return flow_config(self->keeper.membership->flow);
}

struct partition *partition_claim(const struct membership *membership, unsigned number)
{
	struct partition *self = memory_aligned(alignof(struct partition), sizeof(*self));
	memset(self, 0, sizeof(*self));
	STAILQ_INIT(&self->arrivals);
	keeper_start(&self->keeper, membership, number);
	return self;
}

void partition_destroy(struct partition *partition)
{
	if (partition == NULL)
		return;
	keeper_finish(&partition->keeper);
	keeper_discard(&partition->keeper, &partition->arrivals);
	image_destroy(partition->save.image);
	free(partition);
}

bool partition_ready(struct partition *partition)
{
	if (!partition->has_begun || partition->is_over)
		return false;
	return partition->saving == SAVING_DUE ||
	       (!partition->is_leaving &&
		(!STAILQ_EMPTY(&partition->arrivals) || partition->keeper.has_arrivals));
}

static struct chunk *begin_chunk(struct partition *self, struct chunk *chunk)
{
	chunk_init(chunk);
	chunk->origin = self->keeper.partition;
	chunk->place = self->cursor.sequence;
	chunk->job.order = self->keeper.order;
	self->chunks++;
	return chunk;
}

static struct chunk *mark(struct partition *self)
{
	struct chunk *marker = begin_chunk(self, &self->marker);
	marker->is_marker = true;
	marker->is_notice = self->keeper.order == NULL;
	if (self->keeper.order != NULL) {
		marker->job.event = EVENT_SAVE;
		marker->job.image = image_create(&engine_transform(config_of(self)->engine)->plan);
	}
	self->save =
		(struct save){self->cursor, .taken_at = clock_wall(), .is_last = self->is_leaving};
	self->saving = SAVING_MARKED;
	return marker;
}

static struct chunk *admit(struct partition *self, struct arrival *arrival, struct intake *intake)
{
	struct chunk *chunk = begin_chunk(self, &arrival->chunk);
	const struct entry *entry = &arrival->entry;
	struct error error;
	self->arrival_count--;
	chunk->is_first = self->messages++ == 0;
	chunk->footprint = sizeof(*arrival) + entry->size;
	if (intake_take(intake, chunk, entry->data, entry->size, &error) != 0)
		chunk_reject(chunk, chunk->reason,
			     memory_printf("%s (partition %u, sequence %" PRIu64 ")", error.text,
					   chunk->origin, chunk->place));
	chunk->job.order = self->keeper.order;
	return chunk;
}

struct chunk *partition_read(struct partition *partition, struct intake *intake)
{
	if (!partition_ready(partition)) {
		partition->is_in_run = false;
		return NULL;
	}
	if (partition->saving == SAVING_DUE)
		return mark(partition);
	if (!partition->is_in_run)
		keeper_take(&partition->keeper, &partition->arrivals, &partition->arrival_count);
	partition->is_in_run = true;
	for (struct arrival *next; (next = STAILQ_FIRST(&partition->arrivals)) != NULL;
	     free(next)) {
		STAILQ_REMOVE_HEAD(&partition->arrivals, link);
		partition->cursor = next->entry.at;
		if (next->entry.data != NULL)
			return admit(partition, next, intake);
	}
	partition->is_in_run = false;
	return NULL;
}

bool partition_keep(struct intake *intake, struct chunk *chunk)
{
	const struct entry *entry = &CONTAINER_OF(chunk, struct arrival, chunk)->entry;
	return intake_keep(intake, chunk, entry->data, entry->size);
}

void partition_settle(struct partition *partition, struct chunk *chunk)
{
	const struct membership *membership = partition->keeper.membership;
	partition->chunks--;
	if (!chunk->is_marker) {
		struct arrival *arrival = CONTAINER_OF(chunk, struct arrival, chunk);
		membership->broker->ops->release(&arrival->entry);
		free(arrival);
		return;
	}
	partition->save.image = chunk->job.image;
	partition->saving = SAVING_STORING;
	for (size_t i = 0; i < config_of(partition)->settings->output_count; i++) {
		if (membership->outputs[i] != NULL)
			partition->save.marks[i] =
				topic_output_marked(membership->outputs[i], chunk->origin);
		else
			partition->taken[i] = flow_records_taken(membership->flow, i);
	}
}

static void lend_appenders(struct partition *self, bool lends)
{
	struct output *const *outputs = self->keeper.membership->outputs;
	for (size_t i = 0; i < SETTINGS_MAX_OUTPUTS; i++) {
		if (outputs[i] == NULL)
			continue;
		topic_output_lend(outputs[i], self->keeper.partition,
				  lends ? self->keeper.appenders[i] : NULL);
		if (!lends)
			appender_stop(self->keeper.appenders[i]);
	}
}

static void begin(struct partition *self)
{
	const struct settings *settings = config_of(self)->settings;
	self->has_begun = true;
	self->cursor = self->keeper.start;
	self->saved_sequence = self->cursor.sequence;
	/* Partitions that begin together do not save together. */
	self->due_at = clock_now() + settings->state_interval /
					     (uint64_t)settings->input.broker.partitions *
					     (self->keeper.partition + 1);
	lend_appenders(self, true);
	log_info("partition %u: taken, after message %" PRIu64, self->keeper.partition,
		 self->cursor.sequence);
}

static bool outputs_have_stored(struct partition *self)
{
	const struct membership *membership = self->keeper.membership;
	for (size_t i = 0; i < config_of(self)->settings->output_count; i++) {
		if (membership->outputs[i] != NULL
			    ? !appender_has_stored(self->keeper.appenders[i], self->save.marks[i])
			    : !flow_has_passed_on(membership->flow, i, self->taken[i]))
			return false;
	}
	return true;
}

static void review_saving(struct partition *self)
{
	const uint64_t interval = config_of(self)->settings->state_interval;
	if (self->saving == SAVING_STORING && outputs_have_stored(self)) {
		keeper_save(&self->keeper, &self->save);
		self->save.image = NULL;
		self->saving = SAVING_WRITING;
	} else if (self->saving == SAVING_WRITING && !self->keeper.is_saving &&
		   !self->save.is_last) {
		self->saved_sequence = self->save.cursor.sequence;
		self->due_at = clock_now() + interval;
		self->saving = SAVING_NOT;
	}
	if (self->saving != SAVING_NOT)
		return;
	uint64_t rest = self->cursor.sequence == self->saved_sequence ? LONGEST_REST : 0;
	self->current_at = rest > 0 ? clock_wall() : self->current_at;
	if (self->is_leaving || (interval > 0 && clock_now() >= self->due_at + rest))
		self->saving = SAVING_DUE;
}

void partition_abandon(struct partition *partition, const char *cause)
{
	if (partition->is_over)
		return;
	partition->is_over = true;
	keeper_stop(&partition->keeper);
	if (!partition->has_begun)
		return;
	lend_appenders(partition, false);
	if (cause != NULL)
		log_warning("partition %u: given up without a checkpoint, since %s",
			    partition->keeper.partition, cause);
}

void partition_hand_over(struct partition *partition)
{
	partition->is_leaving = true;
	/* Whether its claim is written or not, there is nothing to hand over. */
	if (!partition->has_begun)
		partition_abandon(partition, NULL);
}

static int find_failure(struct partition *self, enum keeper_phase phase, struct error *error)
{
	if (phase >= KEEPER_STOPPED && self->keeper.rc != 0) {
		*error = self->keeper.error;
		return self->keeper.rc;
	}
	int rc = 0;
	for (size_t i = 0; rc == 0 && self->has_begun && i < SETTINGS_MAX_OUTPUTS; i++)
		rc = self->keeper.appenders[i] != NULL
			     ? appender_failure(self->keeper.appenders[i], error)
			     : 0;
	return rc;
}

int partition_review(struct partition *partition, struct error *error)
{
	const enum keeper_phase phase = partition->keeper.phase;
	int rc = partition->is_over ? 0 : find_failure(partition, phase, error);
	if (rc != 0 && rc != -ESTALE) {
		error_prefix(error, "partition %u", partition->keeper.partition);
		return rc;
	}
	if (rc == 0 && !partition->is_over && phase == KEEPER_STOPPED)
		log_info("partition %u: handed over, after message %" PRIu64,
			 partition->keeper.partition, partition->cursor.sequence);
	if (rc != 0 || phase == KEEPER_STOPPED)
		partition_abandon(partition, rc != 0 ? error->text : NULL);
	if (partition->is_over && partition->chunks == 0 && !partition->is_retired) {
		partition->is_retired = true;
		keeper_retire(&partition->keeper);
	}
	if (partition->is_over || phase != KEEPER_READING)
		return 0;
	if (!partition->has_begun)
		begin(partition);
	review_saving(partition);
	return 0;
}

bool partition_has_ended(const struct partition *partition)
{
	return partition->keeper.phase == KEEPER_ENDED;
}

struct holding partition_holding(const struct partition *partition)
{
	const struct keeper *keeper = &partition->keeper;
	bool is_current =
		!partition->has_begun || partition->cursor.sequence == partition->saved_sequence;
	uint64_t now = clock_wall();
	return (struct holding){
		!partition->is_over, keeper->epoch,
		keeper->lag + partition->arrival_count + partition->chunks,
		is_current ? 0 : now - MIN(now, MAX(keeper->saved_at, partition->current_at))};
}
