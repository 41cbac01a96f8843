#include "io/cluster/keeper.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "io/cluster/topic_output.h"

#define READ_MS 50
#define FULL_MS 500

#define TRY(self, rc, call) BROKER_TRY(&(self)->retry, rc, call, &(self)->error)

static const struct settings *settings_of(const struct keeper *self)
{
	return flow_config(self->membership->flow)->settings;
}

static struct engine *engine_of(const struct keeper *self)
{
	return flow_config(self->membership->flow)->engine;
}

static void enter(struct keeper *self, enum keeper_phase phase)
{
	self->phase = phase;
	uv_async_send(self->membership->wake);
}

/* A writer's id is this, and then some random bits. */
static uint64_t group_bits(const struct keeper *self)
{
	const char *group = settings_of(self)->input.group.value;
	return text_hash(group, strlen(group)) << 32;
}

/* An output that the manifest lacks starts a new line of writers, so no earlier label counts. */
static void list_outputs(const struct keeper *self, struct manifest *manifest)
{
	const struct manifest before = *manifest;
	const struct transform *transform = engine_transform(engine_of(self));
	manifest->output_count = 0;
	for (size_t i = 0; i < settings_of(self)->output_count; i++) {
		const struct output_settings *settings = &settings_of(self)->outputs[i];
		if (self->membership->outputs[i] == NULL)
			continue;
		struct manifest_output *output = &manifest->outputs[manifest->output_count++];
		bool of_windows =
			transform->plan.streams[transform_stream_of(transform, settings)].grows;
		snprintf(output->name, sizeof(output->name), "%s by %s",
			 settings->broker.subject.value, of_windows ? "record" : "message");
		uint32_t random = 0;
		REQUIRE(getentropy(&random, sizeof(random)) == 0);
		output->mark = (struct mark){.writer = group_bits(self) | random};
		for (size_t k = 0; k < before.output_count; k++) {
			if (strcmp(before.outputs[k].name, output->name) == 0)
				output->mark = before.outputs[k].mark;
		}
	}
}

/* -ENOENT only if the group is new. Starting afresh would otherwise write its results twice. */
static int find_manifest(struct keeper *self)
{
	int rc = manifest_read(self->ledger, &self->manifest, &self->error);
	for (size_t i = 0; rc == -ENOENT && i < SETTINGS_MAX_OUTPUTS; i++) {
		struct output *output = self->membership->outputs[i];
		uint64_t writer = 0;
		if (output != NULL && (rc = topic_output_find_writer(output, self->partition,
								     &writer, &self->error)) == 0)
			rc = writer >> 32 << 32 != group_bits(self)
				     ? -ENOENT
				     : error_set(&self->error, EBADMSG,
						 "the checkpoint in %s is missing, though the "
						 "group has "
						 "written results; a new input.group starts afresh",
						 self->ledger->name);
	}
	return rc;
}

static int claim(struct keeper *self)
{
	const struct membership *membership = self->membership;
	struct broker *broker = membership->broker;
	struct manifest *manifest = &self->manifest;
	struct error *error = &self->error;
	int rc = 0;
	TRY(self, rc, broker->ops->open_topic(broker, self->partition, &self->input, error));
	if (rc == 0)
		TRY(self, rc, manifest_open(broker, self->partition, &self->ledger, error));
	if (rc == 0)
		TRY(self, rc, find_manifest(self));
	if (rc == -ENOENT) {
		manifest->taken_at = clock_wall();
		TRY(self, rc,
		    broker->ops->find_start(self->input, settings_of(self)->input.start,
					    &manifest->cursor, error));
		if (rc == 0 && manifest->cursor.sequence > 0 &&
		    settings_of(self)->input.start == START_OLDEST)
			log_warning(
				"partition %u: the group is new, and its stream no longer has its "
				"first %" PRIu64 " messages",
				self->partition, manifest->cursor.sequence);
	}
	if (rc != 0)
		return rc;
	if (manifest->owner[0] != '\0' && manifest->results != membership->results)
		log_warning("partition %u was not handed over, and its owner had other code, "
			    "parameters "
			    "or settings; the results that it wrote after its checkpoint stand",
			    self->partition);
	memcpy(manifest->owner, membership->id, MEMBER_ID_SIZE);
	manifest->epoch++;
	manifest->results = membership->results;
	list_outputs(self, manifest);
	TRY(self, rc, manifest_write(self->ledger, manifest, error));
	self->epoch = rc == 0 ? manifest->epoch : 0;
	return rc;
}

static int restore(struct keeper *self)
{
	const struct manifest *manifest = &self->manifest;
	const struct transform *transform = engine_transform(engine_of(self));
	struct checkpoint *checkpoint = NULL;
	struct image *image = NULL;
	int rc = manifest->pieces == 0 ? 0
				       : manifest_load_state(&self->retry, self->partition,
							     manifest, &checkpoint, &self->error);
	if (checkpoint != NULL &&
	    (rc = checkpoint_restore(checkpoint, transform, &image, &self->error)) != 0)
		error_append(&self->error,
			     ". Undo that change, or start afresh with a new input.group");
	checkpoint_destroy(checkpoint);
	if (rc == 0 && transform->plan.remembering != NULL)
		rc = engine_open_order(engine_of(self), image, &self->order, &self->error);
	image_destroy(image);
	const struct manifest_output *saved = manifest->outputs;
	for (size_t i = 0; rc == 0 && i < SETTINGS_MAX_OUTPUTS; i++) {
		if (self->membership->outputs[i] != NULL)
			self->appenders[i] = topic_output_make_appender(
				self->membership->outputs[i], self->partition, manifest->epoch,
				saved++->mark);
	}
	self->start = manifest->cursor;
	self->saved_at = manifest->taken_at;
	return rc;
}

static int write_save(struct keeper *self)
{
	struct manifest *manifest = &self->manifest;
	struct save *save = &self->save;
	struct pieces pieces = {0};
	int rc = 0;
	if (save->image != NULL) {
		struct checkpoint *checkpoint =
			checkpoint_create(engine_transform(engine_of(self)), save->image);
		save->image = NULL;
		rc = manifest_store_state(&self->retry, self->partition, manifest, checkpoint,
					  &pieces, &self->error);
		checkpoint_destroy(checkpoint);
	}
	manifest->cursor = save->cursor;
	manifest->taken_at = save->taken_at;
	struct manifest_output *saved = manifest->outputs;
	for (size_t i = 0; i < SETTINGS_MAX_OUTPUTS; i++) {
		if (self->appenders[i] != NULL)
			saved++->mark = save->marks[i];
	}
	if (save->is_last)
		manifest->owner[0] = '\0';
	if (rc == 0)
		TRY(self, rc, manifest_write(self->ledger, manifest, &self->error));
	if (rc == 0 && pieces.count > 0 &&
	    !manifest_prune(self->membership->broker, self->partition, &self->pieces, &pieces))
		pieces.count = 0;
	free(self->pieces.sequences);
	self->pieces = pieces;
	if (rc != 0)
		return rc;
	self->saved_at = save->taken_at;
	self->is_saving = false;
	uv_async_send(self->membership->wake);
	return 0;
}

static void add_arrival(struct keeper *self, const struct entry *entry)
{
	struct arrival *arrival = memory_resize(NULL, 1, sizeof(*arrival));
	arrival->entry = *entry;
	bell_lock(&self->bell);
	STAILQ_INSERT_TAIL(&self->arrivals, arrival, link);
	self->arrived_bytes += sizeof(*arrival) + entry->size;
	self->arrived_count += entry->data != NULL;
	self->has_arrivals = true;
	bell_unlock(&self->bell);
}

static int read_ahead(struct keeper *self, struct reading *reading)
{
	bell_lock(&self->bell);
	if (self->arrived_bytes >= reading->bytes && !self->is_saving && !self->stop)
		bell_wait(&self->bell, FULL_MS);
	reading->most = self->arrived_bytes < reading->bytes ? BROKER_LONGEST_RUN : 0;
	size_t waiting = self->arrived_count;
	bell_unlock(&self->bell);
	const uint64_t before = reading->cursor.sequence;
	int rc = 0;
	TRY(self, rc, self->input->broker->ops->read(self->input, reading, &self->error));
	for (size_t i = 0; i < reading->count; i++)
		add_arrival(self, &reading->entries[i]);
	uint64_t last =
		reading->count > 0 ? reading->entries[reading->count - 1].at.sequence : before;
	if (reading->cursor.sequence != last)
		add_arrival(self, &(struct entry){.at = reading->cursor});
	self->lag = self->input->lag + waiting;
	if (reading->cursor.sequence != before)
		uv_async_send(self->membership->wake);
	return rc;
}

static int keep(struct keeper *self)
{
	struct reading *reading = memory_alloc(1, sizeof(*reading));
	*reading = (struct reading){self->start, self->membership->read_ahead, .wait_ms = READ_MS};
	int rc = 0;
	while (rc == 0 && self->manifest.owner[0] != '\0')
		rc = self->stop        ? -ECANCELED
		     : self->is_saving ? write_save(self)
				       : read_ahead(self, reading);
	free(reading);
	return rc;
}

/* To a former owner, much may seem to be missing. */
static bool has_been_replaced(struct keeper *self)
{
	struct manifest *now = memory_alloc(1, sizeof(*now));
	struct error error;
	int rc = 0;
	BROKER_TRY(&self->retry, rc, manifest_read(self->ledger, now, &error), &error);
	bool is_replaced = rc == 0 && now->epoch > self->epoch;
	free(now);
	return is_replaced;
}

static void *run(void *argument)
{
	struct keeper *self = argument;
	pthread_setname_np(pthread_self(), "keeper");
	int rc = claim(self);
	if (rc == 0 && (rc = restore(self)) == 0) {
		enter(self, KEEPER_READING);
		rc = keep(self);
	}
	if (rc == -EINVAL && self->epoch != 0 && has_been_replaced(self))
		rc = error_set(&self->error, ESTALE, "another member has taken it");
	self->rc = rc;
	broker_close_topic(self->input);
	broker_close_topic(self->ledger);
	enter(self, KEEPER_STOPPED);

	bell_lock(&self->bell);
	while (!self->is_retired)
		bell_wait(&self->bell, FULL_MS);
	bell_unlock(&self->bell);
	for (size_t i = 0; i < SETTINGS_MAX_OUTPUTS; i++)
		appender_destroy(self->appenders[i]);
	engine_close_order(engine_of(self), self->order);
	enter(self, KEEPER_ENDED);
	return NULL;
}

void keeper_start(struct keeper *keeper, const struct membership *membership, unsigned partition)
{
	keeper->membership = membership;
	keeper->partition = partition;
	keeper->retry = (struct retry){membership->broker, .stop = &keeper->stop};
	STAILQ_INIT(&keeper->arrivals);
	bell_init(&keeper->bell);
	REQUIRE(pthread_create(&keeper->thread, NULL, run, keeper) == 0);
}

void keeper_take(struct keeper *keeper, struct arrivals *arrivals, size_t *count)
{
	if (!keeper->has_arrivals)
		return;
	bell_lock(&keeper->bell);
	STAILQ_CONCAT(arrivals, &keeper->arrivals);
	*count += keeper->arrived_count;
	keeper->arrived_bytes = keeper->arrived_count = 0;
	keeper->has_arrivals = false;
	bell_unlock(&keeper->bell);
	bell_ring(&keeper->bell);
}

void keeper_discard(const struct keeper *keeper, struct arrivals *arrivals)
{
	for (struct arrival *arrival; (arrival = STAILQ_FIRST(arrivals)) != NULL; free(arrival)) {
		STAILQ_REMOVE_HEAD(arrivals, link);
		keeper->membership->broker->ops->release(&arrival->entry);
	}
}

void keeper_save(struct keeper *keeper, const struct save *save)
{
	keeper->save = *save;
	keeper->is_saving = true;
	bell_ring(&keeper->bell);
}

void keeper_stop(struct keeper *keeper)
{
	keeper->stop = true;
	bell_ring(&keeper->bell);
}

void keeper_retire(struct keeper *keeper)
{
	keeper->is_retired = true;
	keeper_stop(keeper);
}

void keeper_finish(struct keeper *keeper)
{
	keeper_retire(keeper);
	pthread_join(keeper->thread, NULL);
	keeper_discard(keeper, &keeper->arrivals);
	image_destroy(keeper->save.image);
	free(keeper->pieces.sequences);
	bell_finish(&keeper->bell);
}
