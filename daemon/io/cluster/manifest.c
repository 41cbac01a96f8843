#include "io/cluster/manifest.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/writer.h"

#define VERSION 1
#define PIECE_BYTES (512 * KIB)

int manifest_open(struct broker *broker, unsigned partition, struct topic **topic,
		  struct error *error)
{
	char key[32];
	snprintf(key, sizeof(key), "partition.%u", partition);
	return broker->ops->open_value(broker, key, topic, error);
}

static char *encode(const struct manifest *manifest)
{
	json_t *outputs = json_object();
	for (size_t i = 0; i < manifest->output_count; i++) {
		const struct mark *mark = &manifest->outputs[i].mark;
		json_object_set_new(outputs, manifest->outputs[i].name,
				    json_pack("[III]", (json_int_t)mark->writer,
					      (json_int_t)mark->place, (json_int_t)mark->records));
	}
	json_t *all =
		json_pack("{si ss sI sI sI s[II] so ss sI}", "version", VERSION, "owner",
			  manifest->owner, "epoch", (json_int_t)manifest->epoch, "results",
			  (json_int_t)manifest->results, "taken_at", (json_int_t)manifest->taken_at,
			  "input", (json_int_t)manifest->cursor.sequence,
			  (json_int_t)manifest->cursor.stamp, "outputs", outputs, "state",
			  manifest->state, "pieces", (json_int_t)manifest->pieces);
	char *text = json_dumps(all, JSON_COMPACT);
	REQUIRE(text != NULL);
	json_decref(all);
	return text;
}

static bool copy_text(char *to, size_t size, const char *text)
{
	return (size_t)snprintf(to, size, "%s", text) < size;
}

static bool decode_outputs(json_t *outputs, struct manifest *manifest)
{
	const char *name = NULL;
	json_t *value = NULL;
	if (!json_is_object(outputs) || json_object_size(outputs) > SETTINGS_MAX_OUTPUTS)
		return false;
	json_object_foreach(outputs, name, value)
	{
		struct manifest_output *output = &manifest->outputs[manifest->output_count++];
		json_int_t writer, place, records;
		if (json_unpack(value, "[III]", &writer, &place, &records) != 0 ||
		    (place | records) < 0 || !copy_text(output->name, sizeof(output->name), name))
			return false;
		output->mark = (struct mark){(uint64_t)writer, (uint64_t)place, (uint64_t)records};
	}
	return true;
}

static bool decode(json_t *all, struct manifest *manifest)
{
	const char *owner, *state;
	json_int_t epoch, results, taken_at, sequence, stamp, pieces;
	json_t *outputs;
	if (json_unpack(all, "{ss sI sI sI s[II] so ss sI}", "owner", &owner, "epoch", &epoch,
			"results", &results, "taken_at", &taken_at, "input", &sequence, &stamp,
			"outputs", &outputs, "state", &state, "pieces", &pieces) != 0 ||
	    (epoch | taken_at | sequence | pieces) < 0 ||
	    state[strspn(state, "0123456789-")] != '\0')
		return false;
	*manifest = (struct manifest){.epoch = (uint64_t)epoch,
				      .results = (uint64_t)results,
				      .taken_at = (uint64_t)taken_at,
				      .cursor = {(uint64_t)sequence, (uint64_t)stamp},
				      .pieces = (size_t)pieces};
	return copy_text(manifest->owner, sizeof(manifest->owner), owner) &&
	       copy_text(manifest->state, sizeof(manifest->state), state) &&
	       decode_outputs(outputs, manifest);
}

int manifest_read(struct topic *topic, struct manifest *manifest, struct error *error)
{
	struct entry entry;
	int rc = topic->broker->ops->last(topic, &entry, error);
	if (rc != 0)
		return rc;
	json_t *all = json_loadb(entry.data, entry.size, 0, NULL);
	topic->broker->ops->release(&entry);
	if (json_get_number(all, "version") > VERSION)
		rc = error_set(error, EINVAL, "the checkpoint in %s is of a newer structpipe",
			       topic->name);
	else if (json_get_number(all, "version") != VERSION || !decode(all, manifest))
		rc = error_set(error, EINVAL, "the checkpoint in %s is corrupt", topic->name);
	manifest->revision = entry.at.sequence;
	json_decref(all);
	return rc;
}

int manifest_write(struct topic *topic, struct manifest *manifest, struct error *error)
{
	const struct broker_ops *ops = topic->broker->ops;
	char *text = encode(manifest);
	const struct entry ours = {text, .size = strlen(text)};
	int rc = ops->append_after(topic, &manifest->revision, &ours, 1, error);
	struct entry last;
	/* The other may be an earlier try of this one. */
	if (rc == -ESTALE && (rc = ops->last(topic, &last, error)) == 0) {
		if (last.size == ours.size && memcmp(last.data, text, ours.size) == 0)
			manifest->revision = last.at.sequence;
		else
			rc = error_set(error, ESTALE, "another member has taken it");
		ops->release(&last);
	}
	free(text);
	if (rc == -ENOENT)
		rc = error_set(error, EBADMSG,
			       "the checkpoint in %s is missing; a new input.group starts afresh",
			       topic->name);
	return rc;
}

static int open_piece(struct broker *broker, unsigned partition, const struct manifest *manifest,
		      size_t index, struct topic **topic, struct error *error)
{
	char key[128];
	snprintf(key, sizeof(key), "piece.%u.%s.%zu", partition, manifest->state, index);
	return broker->ops->open_value(broker, key, topic, error);
}

/* It takes as many of the bytes as fit. */
static int store_piece(struct broker *broker, unsigned partition, const struct manifest *manifest,
		       struct entry *piece, struct error *error)
{
	struct topic *topic = NULL;
	int rc = open_piece(broker, partition, manifest, manifest->pieces, &topic, error);
	if (rc != 0)
		return rc;
	piece->size = MIN(piece->size, MAX(topic->most_bytes, 1));
	rc = broker->ops->append(topic, piece, error);
	broker_close_topic(topic);
	return rc;
}

int manifest_store_state(struct retry *retry, unsigned partition, struct manifest *manifest,
			 struct checkpoint *checkpoint, struct pieces *pieces, struct error *error)
{
	struct blob bytes = {0};
	int rc = checkpoint_encode(checkpoint, &bytes, error);
	snprintf(manifest->state, sizeof(manifest->state), "%" PRIu64 "-%" PRIu64, manifest->epoch,
		 manifest->revision);
	manifest->pieces = 0;
	for (size_t done = 0; rc == 0 && done < bytes.size; manifest->pieces++) {
		struct entry piece = {bytes.data + done, MIN(bytes.size - done, PIECE_BYTES),
				      .label = "piece"};
		BROKER_TRY(retry, rc,
			   store_piece(retry->broker, partition, manifest, &piece, error), error);
		pieces->sequences =
			memory_resize(pieces->sequences, pieces->count + 1, sizeof(uint64_t));
		pieces->sequences[pieces->count++] = piece.at.sequence;
		done += piece.size;
	}
	free(bytes.data);
	return rc;
}

static int load_piece(struct broker *broker, unsigned partition, const struct manifest *manifest,
		      size_t index, FILE *out, struct error *error)
{
	struct topic *topic = NULL;
	struct entry piece;
	int rc = open_piece(broker, partition, manifest, index, &topic, error);
	if (rc == 0 && (rc = broker->ops->last(topic, &piece, error)) == 0) {
		fwrite(piece.data, 1, piece.size, out);
		broker->ops->release(&piece);
	}
	if (rc == -ENOENT)
		rc = error_set(error, EBADMSG, "the checkpoint is corrupt: %s is missing",
			       topic->name);
	broker_close_topic(topic);
	return rc;
}

int manifest_load_state(struct retry *retry, unsigned partition, const struct manifest *manifest,
			struct checkpoint **checkpoint, struct error *error)
{
	struct writer writer;
	writer_open(&writer);
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < manifest->pieces; i++)
		BROKER_TRY(retry, rc,
			   load_piece(retry->broker, partition, manifest, i, writer.out, error),
			   error);
	char *bytes = writer_close(&writer);
	if (rc == 0 && (rc = checkpoint_decode(bytes, writer.size, checkpoint, error)) != 0)
		error_prefix(error, "the checkpoint is corrupt, or of a newer structpipe");
	free(bytes);
	return rc;
}

bool manifest_prune(struct broker *broker, unsigned partition, const struct pieces *old,
		    const struct pieces *fresh)
{
	char key[32];
	struct error ignored;
	snprintf(key, sizeof(key), "piece.%u", partition);
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < old->count; i++)
		rc = broker->ops->remove(broker, old->sequences[i], &ignored);
	for (uint64_t oldest = 0; rc == 0 && old->count == 0;) {
		rc = broker->ops->find_oldest(broker, key, &oldest, &ignored);
		if (rc != 0 || oldest >= fresh->sequences[0])
			break;
		rc = broker->ops->remove(broker, oldest, &ignored);
	}
	return rc == 0;
}
