#include "io/nats/nats_broker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/nats/subject.h"

/* A stream that we made says in its description how many partitions there are. */
#define DESCRIPTION_PREFIX "structpipe: "

struct nats_broker {
	struct broker broker;
	const struct broker_settings *settings;
	struct connection connection;
	/* From open_group on. */
	char *values, *values_stream, *beats; /* The first is the prefix of their subjects. */
	natsSubscription *listener;
};

static struct nats_broker *nats_of(struct broker *broker)
{
	return CONTAINER_OF(broker, struct nats_broker, broker);
}

/* Takes the further configuration. */
static int create_stream(struct nats_broker *self, const char *subject, const char *description,
			 json_t *config, struct error *error)
{
	char *name = memory_strdup(subject);
	name[strcspn(name, ">") - (strchr(name, '>') != NULL)] = '\0';
	for (char *dot = name; (dot = strchr(dot, '.')) != NULL;)
		*dot = '_';
	json_object_update_new(config, json_pack("{ss s[s] ss ss si}", "name", name, "subjects",
						 subject, "description", description, "storage",
						 "file", "num_replicas", self->settings->replicas));
	int rc = connection_ask(&self->connection, "STREAM.CREATE", name, config, NULL, error);
	if (rc == 0)
		log_debug("%s: made stream %s", self->broker.section, name);
	else
		error_prefix(error, "cannot make a stream for %s", subject);
	free(name);
	return rc;
}

/* -ENOENT if no stream holds the subject. */
static int find_stream(struct nats_broker *self, const char *subject, json_t **config,
		       struct error *error)
{
	json_t *names = NULL, *info = NULL;
	int rc = connection_ask(&self->connection, "STREAM.NAMES", NULL,
				json_pack("{ss}", "subject", subject), &names, error);
	const char *name = json_string_value(json_array_get(json_object_get(names, "streams"), 0));
	if (rc == 0 && name == NULL)
		rc = error_set(error, ENOENT, "no stream holds %s yet", subject);
	if (rc == 0)
		rc = connection_ask(&self->connection, "STREAM.INFO", name, NULL, &info, error);
	*config = json_incref(json_object_get(info, "config"));
	json_decref(names);
	json_decref(info);
	return rc;
}

/* Takes the further configuration, which is for a stream that has to be made. */
static int require_stream(struct nats_broker *self, const char *subject, json_t *further,
			  json_t **config, struct error *error)
{
	char *ours = memory_printf(DESCRIPTION_PREFIX "%s in %d partitions",
				   self->settings->subject.value, self->settings->partitions);
	int rc = find_stream(self, subject, config, error);
	if (rc == -ENOENT &&
	    (rc = create_stream(self, subject, ours, json_incref(further), error)) == 0)
		rc = find_stream(self, subject, config, error);
	json_decref(further);
	const char *theirs = json_get_text(*config, "description");
	if (rc == 0 && strncmp(theirs, DESCRIPTION_PREFIX, strlen(DESCRIPTION_PREFIX)) == 0 &&
	    strcmp(theirs, ours) != 0)
		rc = error_set(error, EINVAL,
			       "stream %s was made for %s, and the settings have %s. The number of "
			       "partitions cannot change; use a new subject and a new group",
			       json_get_text(*config, "name"),
			       text_escape(theirs + strlen(DESCRIPTION_PREFIX),
					   strlen(theirs) - strlen(DESCRIPTION_PREFIX))
				       .text,
			       ours + strlen(DESCRIPTION_PREFIX));
	free(ours);
	return rc == -ENOENT ? -EAGAIN : rc;
}

static const char *find_unfitness(const json_t *config, const struct topic *topic)
{
	if (strcmp(json_get_text(config, "retention"), "limits") != 0)
		return "its retention is not 'limits', so it would not keep what a replay needs";
	if (json_is_true(json_object_get(config, "no_ack")))
		return "it has no_ack";
	if (!topic->takes_runs && json_get_number(config, "max_msgs_per_subject") > 0)
		return "it holds other subjects too, and has max_msgs_per_subject, whose discards "
		       "could not be noticed";
	return NULL;
}

static int open_topic(struct broker *broker, unsigned partition, struct topic **topic,
		      struct error *error)
{
	struct nats_broker *self = nats_of(broker);
	char *name = memory_printf("%s.%u", self->settings->subject.value, partition);
	json_t *config = NULL;
	int rc = require_stream(self, name, json_object(), &config, error);
	struct subject *subject = NULL;
	if (rc == 0)
		subject = subject_create(broker, &self->connection, name,
					 json_get_text(config, "name"), config);
	else
		free(name);
	const char *unfit = subject != NULL ? find_unfitness(config, &subject->topic) : NULL;
	if (unfit != NULL) {
		rc = error_set(error, EINVAL, "stream %s, which holds %s, cannot be used: %s",
			       subject->stream, subject->topic.name, unfit);
		subject_destroy(&subject->topic);
	} else if (subject != NULL) {
		*topic = &subject->topic;
	}
	json_decref(config);
	return rc;
}

static int open_group(struct broker *broker, const char *group, struct error *error)
{
	struct nats_broker *self = nats_of(broker);
	if (self->listener != NULL)
		return 0;
	if (self->values == NULL) {
		self->values = memory_printf("structpipe.groups.%s", group);
		self->beats = memory_printf("structpipe.members.%s", group);
	}
	char *subjects = memory_printf("%s.>", self->values);
	json_t *config = NULL;
	int rc = require_stream(self, subjects, json_pack("{si}", "max_msgs_per_subject", 1),
				&config, error);
	if (rc == 0 &&
	    (json_get_number(config, "max_age") > 0 || json_get_number(config, "max_bytes") > 0 ||
	     json_get_number(config, "max_msgs") > 0))
		rc = error_set(
			error, EINVAL,
			"stream %s holds the group's checkpoints, so it can have no limit on "
			"their age, size or number",
			json_get_text(config, "name"));
	if (rc == 0)
		rc = connection_check(&self->connection,
				      natsConnection_SubscribeSync(
					      &self->listener, self->connection.nats, self->beats),
				      self->beats, error);
	if (rc == 0)
		self->values_stream = memory_strdup(json_get_text(config, "name"));
	json_decref(config);
	free(subjects);
	return rc;
}

static int open_value(struct broker *broker, const char *key, struct topic **topic,
		      struct error *error)
{
	struct nats_broker *self = nats_of(broker);
	int rc = connection_require(&self->connection, error);
	if (rc == 0)
		*topic = &subject_create(broker, &self->connection,
					 memory_printf("%s.%s", self->values, key),
					 self->values_stream, NULL)
				  ->topic;
	return rc;
}

static int find_oldest(struct broker *broker, const char *key, uint64_t *sequence,
		       struct error *error)
{
	struct nats_broker *self = nats_of(broker);
	json_t *reply = NULL;
	int rc = connection_ask(&self->connection, "STREAM.MSG.GET", self->values_stream,
				json_pack("{si so}", "seq", 1, "next_by_subj",
					  json_sprintf("%s.%s.>", self->values, key)),
				&reply, error);
	*sequence = (uint64_t)json_get_number(json_object_get(reply, "message"), "seq");
	json_decref(reply);
	return rc;
}

/* Not by a purge with a filter: when server 2.9.10 restarts, it repeats one without its filter. */
static int remove_value(struct broker *broker, uint64_t sequence, struct error *error)
{
	struct nats_broker *self = nats_of(broker);
	return connection_ask(&self->connection, "STREAM.MSG.DELETE", self->values_stream,
			      json_pack("{sI sb}", "seq", (json_int_t)sequence, "no_erase", true),
			      NULL, error);
}

static void announce(struct broker *broker, const char *text)
{
	struct nats_broker *self = nats_of(broker);
	struct error ignored;
	if (connection_require(&self->connection, &ignored) == 0)
		natsConnection_PublishString(self->connection.nats, self->beats, text);
}

static bool listen_to_members(struct broker *broker, int wait_ms, struct entry *entry)
{
	natsMsg *message = NULL;
	if (natsSubscription_NextMsg(&message, nats_of(broker)->listener, wait_ms) != NATS_OK)
		return false;
	*entry = subject_make_entry(message, (struct cursor){0});
	return true;
}

static int check(struct broker *broker, struct error *error)
{
	return connection_require(&nats_of(broker)->connection, error);
}

static void interrupt(struct broker *broker)
{
	connection_interrupt(&nats_of(broker)->connection);
}

static void destroy(struct broker *broker)
{
	struct nats_broker *self = nats_of(broker);
	connection_unsubscribe(&self->connection, self->listener);
	connection_finish(&self->connection);
	free(self->values);
	free(self->values_stream);
	free(self->beats);
	free(self);
}

int nats_broker_create(const struct broker_config *config, struct broker **broker,
		       struct error *error)
{
	static const struct broker_ops ops = {
		.open_topic = open_topic,
		.close_topic = subject_destroy,
		.find_start = subject_find_start,
		.read = subject_read,
		.last = subject_last,
		.get = subject_get,
		.append_after = subject_append_after,
		.append = subject_append,
		.release = subject_release,
		.open_group = open_group,
		.open_value = open_value,
		.find_oldest = find_oldest,
		.remove = remove_value,
		.announce = announce,
		.listen = listen_to_members,
		.check = check,
		.interrupt = interrupt,
		.destroy = destroy,
	};
	struct nats_broker *self = memory_alloc(1, sizeof(*self));
	self->broker.ops = &ops;
	self->settings = config->settings;
	int rc = connection_init(&self->connection, config, error);
	if (rc == 0)
		*broker = &self->broker;
	else
		destroy(&self->broker);
	return rc;
}
