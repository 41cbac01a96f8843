#include "settings/settings_keys.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "build_config.h"

#define CREDENTIAL_PREFIX "credential:"
#define SERVICE_STATE "/var/lib/structpipe" /* The units' StateDirectory. */
#define DAY (86400 * NS_PER_S)
#define LAST_FRAME (SETTINGS_MAX_FRAMES - 1)

static const char *const sockets[] = {"pull", "sub", "router", "pub", "push"};
static const char *const when_fulls[] = {"block", "drop"};
static const char *const framings[] = {"records",    "gnuradio",   "single",    "length16be",
				       "length16le", "length32be", "length32le"};
static const char *const starts[] = {"oldest", "new"};
static const char *const maths[] = {"exact", "fast"};
static const char *const backends[] = {"auto", "cuda", "cpu"};
static const char *const step_backends[] = {"auto", "cpu", "cuda"};
static const char *const transfers[] = {"copy", "mapped"};
static const char *const levels[] = {"error", "warning", "info", "debug"};

#define KEY(section_, name_, field, type_, ...)                                                    \
	{                                                                                          \
		.section = #section_, .name = #name_, .offset = offsetof(struct settings, field),  \
		.type = KEY_##type_, .fallback = __VA_ARGS__                                       \
	}
#define ONE_OF(words) .range = {0, ARRAY_LENGTH(words) - 1}, .choices = (words)
#define ON(transport) (1U << TRANSPORT_##transport)
#define SOCKET_ONLY .transports = ON(SOCKET)
#define UDP_ONLY .transports = ON(UDP)
#define NATS_ONLY .transports = ON(NATS)
#define SOCKET_OR(transport) .transports = (ON(SOCKET) | ON(transport))
#define NO_FILE .transports = ~ON(FILE)

/* The keys that [input] and [output] share. member takes no parentheses. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SOCKET_KEYS(side, member, default_queue)                                                   \
	KEY(side, bind, member.socket.bind, ENDPOINT, NULL, .repeats = true, SOCKET_OR(UDP)),      \
		KEY(side, connect, member.socket.connect, ENDPOINT, NULL, .repeats = true,         \
		    SOCKET_OR(NATS)),                                                              \
		KEY(side, queue, member.socket.queue, COUNT, default_queue, .range = {1, 1000000}, \
		    SOCKET_ONLY),                                                                  \
		KEY(side, io_threads, member.socket.io_threads, COUNT, "auto",                     \
		    .range = {1, SETTINGS_MAX_ENDPOINTS}, .minus_one = "auto", SOCKET_ONLY),       \
		KEY(side, check_layout, member.socket.check_layout, BOOL, "true", SOCKET_ONLY),    \
		KEY(side, secret_key, member.socket.secret_key, SECRET, NULL, SOCKET_ONLY),        \
		KEY(side, allowed_keys, member.socket.allowed_keys, SECRET, NULL, .repeats = true, \
		    SOCKET_ONLY)
#define BROKER_KEYS(side, member)                                                                  \
	KEY(side, subject, member.broker.subject, TEXT, NULL, NATS_ONLY),                          \
		KEY(side, partitions, member.broker.partitions, COUNT, "auto",                     \
		    .range = {1, SETTINGS_MAX_PARTITIONS}, .minus_one = "auto", NATS_ONLY),        \
		KEY(side, replicas, member.broker.replicas, COUNT, "auto", .range = {1, 5},        \
		    .minus_one = "auto", NATS_ONLY),                                               \
		KEY(side, user, member.broker.user, TEXT, NULL, NATS_ONLY),                        \
		KEY(side, password_file, member.broker.password_file, SECRET, NULL, NATS_ONLY),    \
		KEY(side, credentials_file, member.broker.credentials_file, SECRET, NULL,          \
		    NATS_ONLY),                                                                    \
		KEY(side, tls_ca, member.broker.tls_ca, SECRET, NULL, NATS_ONLY),                  \
		KEY(side, tls_cert, member.broker.tls_cert, SECRET, NULL, NATS_ONLY),              \
		KEY(side, tls_key, member.broker.tls_key, SECRET, NULL, NATS_ONLY)
// NOLINTEND(bugprone-macro-parentheses)

const struct settings_key settings_keys[] = {
	KEY(input, socket, input.socket.kind, CHOICE, "pull", .range = {SOCKET_PULL, SOCKET_ROUTER},
	    .choices = sockets, SOCKET_ONLY),
	SOCKET_KEYS(input, input, "64"),
	KEY(input, subscribe, input.subscribe, TEXT, NULL, .repeats = true, SOCKET_ONLY),
	KEY(input, max_message, input.max_message, SIZE, "64MiB", .range = {1, GIB}),
	KEY(input, client_buffer, input.client_buffer, SIZE, "64MiB", .range = {KIB, 64 * GIB},
	    SOCKET_ONLY),
	KEY(input, heartbeat, input.heartbeat, DURATION, "0s", .range = {0, DAY}, SOCKET_ONLY),
	KEY(input, pinned_buffer, input.pinned_buffer, SIZE, "64MiB", .range = {0, 4 * GIB}),
	KEY(input, payload_frame, input.payload_frame, COUNT, "last", .range = {0, LAST_FRAME},
	    .minus_one = "last", SOCKET_ONLY),
	KEY(input, params_frame, input.params_frame, COUNT, "none", .range = {0, LAST_FRAME},
	    .minus_one = "none", SOCKET_ONLY),
	KEY(input, header, input.header, SIZE, "0", .range = {0, GIB}),
	KEY(input, framing, input.framing, CHOICE, "records", ONE_OF(framings)),
	KEY(input, sequence, input.sequence, TEXT, NULL),
	KEY(input, interface, input.interface, TEXT, NULL, UDP_ONLY),
	KEY(input, receive_buffer, input.receive_buffer, SIZE, "16MiB", .range = {KIB, 512 * MIB},
	    UDP_ONLY),
	BROKER_KEYS(input, input),
	KEY(input, group, input.group, TEXT, NULL, NATS_ONLY),
	KEY(input, start, input.start, CHOICE, "oldest", ONE_OF(starts), NATS_ONLY),
	KEY(input, takeover, input.takeover, DURATION, "5s", .range = {500 * NS_PER_MS, DAY},
	    NATS_ONLY),

	KEY(output, socket, outputs[0].socket.kind, CHOICE, "pub",
	    .range = {SOCKET_PUB, SOCKET_PUSH}, .choices = sockets, SOCKET_ONLY),
	SOCKET_KEYS(output, outputs[0], "1000"),
	KEY(output, enabled, outputs[0].enabled, BOOL, "true"),
	KEY(output, from, outputs[0].from_name, TEXT, "last"),
	KEY(output, file, outputs[0].file, PATTERN, NULL),
	KEY(output, topic, outputs[0].topic, TEXT, NULL, SOCKET_ONLY),
	KEY(output, consumers, outputs[0].consumers, COUNT, "1", .range = {1, 1024}, SOCKET_ONLY),
	KEY(output, when_full, outputs[0].when_full, CHOICE, "block", ONE_OF(when_fulls)),
	KEY(output, drain_timeout, outputs[0].drain_timeout, DURATION, "30s", .range = {0, DAY}),
	KEY(output, buffer, outputs[0].buffer, SIZE, "32MiB", .range = {KIB, 64 * GIB}),
	KEY(output, framing, outputs[0].framing, CHOICE, "records",
	    .range = {FRAMING_RECORDS, FRAMING_GNURADIO}, .choices = framings, NO_FILE),
	KEY(output, coalesce, outputs[0].coalesce, BOOL, "false", NO_FILE),
	KEY(output, sequence, outputs[0].sequence, BOOL, "false", SOCKET_ONLY),
	BROKER_KEYS(output, outputs[0]),
	KEY(output, key, outputs[0].key, TEXT, NULL, NATS_ONLY),

	KEY(transform, name, transform.name, TEXT, NULL, .reloads = true),
	KEY(transform, file, transform.file, PATH, NULL, .reloads = true),
	KEY(transform, define, transform.define, TEXT, NULL, .repeats = true, .reloads = true),
	KEY(transform, include, transform.include, PATH, NULL, .repeats = true, .reloads = true),
	KEY(transform, math, transform.math, CHOICE, "exact", ONE_OF(maths), .reloads = true),
	KEY(transform, timeout, transform.timeout, DURATION, "10s", .range = {10 * NS_PER_MS, DAY}),
	KEY(transform, compiler, transform.compiler, PROGRAM, "cc", .reloads = true),
	KEY(transform, cache, transform.cache, PATH, NULL, .reloads = true),
	KEY(transform, steps, transform.step_names, TEXT, NULL),

	KEY(step, function, transform.steps[0].function, TEXT, NULL, .reloads = true),
	KEY(step, from, transform.steps[0].from_name, TEXT, NULL),
	KEY(step, each, transform.steps[0].each, TEXT, NULL),
	KEY(step, history, transform.steps[0].history, TEXT, NULL),
	KEY(step, stride, transform.steps[0].stride, TEXT, NULL),
	KEY(step, fft, transform.steps[0].fft, TEXT, NULL),
	KEY(step, key, transform.steps[0].key, TEXT, NULL),
	KEY(step, max_keys, transform.steps[0].max_keys, TEXT, NULL),
	KEY(step, expire, transform.steps[0].expire, TEXT, NULL),
	KEY(step, time, transform.steps[0].time, TEXT, NULL),
	KEY(step, time_unit, transform.steps[0].time_unit, TEXT, NULL),
	KEY(step, max_jump, transform.steps[0].max_jump, TEXT, NULL),
	KEY(step, window, transform.steps[0].window, TEXT, NULL),
	KEY(step, slide, transform.steps[0].slide, TEXT, NULL),
	KEY(step, lateness, transform.steps[0].lateness, TEXT, NULL),
	KEY(step, idle, transform.steps[0].idle, TEXT, NULL),
	KEY(step, merge, transform.steps[0].merge, TEXT, NULL),
	KEY(step, bins, transform.steps[0].bins, TEXT, NULL),
	KEY(step, inverse, transform.steps[0].inverse, BOOL, "false"),
	KEY(step, backend, transform.steps[0].backend, CHOICE, "auto", ONE_OF(step_backends)),

	KEY(engine, backend, engine.backend, CHOICE, "auto", ONE_OF(backends)),
	KEY(engine, devices, engine.devices, DEVICES, "0"),
	KEY(engine, streams, engine.streams, COUNT, "2", .range = {1, 16}),
	KEY(engine, transfer, engine.transfer, CHOICE, "copy", ONE_OF(transfers)),
	KEY(engine, threads, engine.threads, COUNT, "auto", .range = {1, 1024},
	    .minus_one = "auto"),
	KEY(engine, batch_size, engine.batch_size, SIZE, "4MiB", .range = {1, GIB}),
	KEY(engine, max_delay, engine.max_delay, DURATION, "auto", .range = {0, 60 * NS_PER_S},
	    .minus_one = "auto"),
	KEY(engine, buffer, engine.buffer, SIZE, "48MiB", .range = {KIB, 64 * GIB}),
	KEY(engine, verify, engine.verify, BOOL, "true"),

	KEY(shared_memory, max_regions, shared_memory.max_regions, COUNT, "64", .range = {0, 4096}),
	KEY(shared_memory, max_size, shared_memory.max_size, SIZE, "4GiB",
	    .range = {0, 1024 * GIB}),
	KEY(state, file, state_file, STATE, NULL),
	KEY(state, interval, state_interval, DURATION, "10s", .range = {0, DAY}),
	KEY(metrics, listen, metrics_listen, TEXT, NULL),
	KEY(monitor, listen, monitor_listen, TEXT, NULL),
	KEY(rejects, directory, rejects_directory, PATH, NULL),
	KEY(rejects, max_size, rejects_max_size, SIZE, "1GiB", .range = {KIB, 1024 * GIB}),
	KEY(control, enabled, control_enabled, BOOL, "true"),
	KEY(control, socket, control_socket, PATH, NULL),
	KEY(log, level, log_level, CHOICE, "info", ONE_OF(levels)),
};

const size_t settings_key_count = ARRAY_LENGTH(settings_keys);

bool settings_key_of_output(const struct settings_key *key)
{
	return strcmp(key->section, "output") == 0;
}

bool settings_key_of_step(const struct settings_key *key)
{
	return strcmp(key->section, "step") == 0;
}

/* The right key in the wrong section is a near miss too. */
static size_t distance_to(const struct settings_key *key, const char *section, const char *name)
{
	return MIN(text_distance(section, key->section), 3) + 2 * text_distance(name, key->name);
}

int settings_key_find(const char *section, const char *name, const struct settings_key **key,
		      struct error *error)
{
	const char *suffix = section + strcspn(section, ".");
	struct short_text stem = text_escape(section, (size_t)(suffix - section));
	const struct settings_key *nearest = settings_keys;
	size_t least = SIZE_MAX;
	for (size_t i = 0; i < settings_key_count; i++) {
		size_t distance = distance_to(&settings_keys[i], stem.text, name);
		if (distance < least) {
			least = distance;
			nearest = &settings_keys[i];
		}
	}
	bool named = settings_key_of_output(nearest) || settings_key_of_step(nearest);
	if (settings_key_of_step(nearest) && suffix[0] == '\0')
		suffix = ".NAME";
	else if (least == 0 && (named || suffix[0] == '\0')) {
		*key = nearest;
		return 0;
	}
	if (section[0] == '\0')
		return error_set(error, EINVAL, "%s is in no section; did you mean %s in [%s]?",
				 name, nearest->name, nearest->section);
	if (text_distance(stem.text, "params") <= 2 || strcasecmp(stem.text, "parameters") == 0)
		return error_set(error, EINVAL, "unknown section [%s]; did you mean [params]?",
				 section);
	const char *kind = strncmp(section, "step", 4) == 0 ? "step" : "output";
	const size_t length = strlen(kind);
	if (strncmp(section, kind, length) == 0 && strspn(section + length, " :_-/") > 0)
		return error_set(error, EINVAL, "unknown section [%s]; did you mean [%s.%s]?",
				 section, kind, section + length + 1);
	return error_set(error, EINVAL, "unknown key %s.%s; did you mean %s%s.%s?", section, name,
			 nearest->section, named ? suffix : "", nearest->name);
}

const struct settings_key *settings_key_named(const char *section, const char *name)
{
	const struct settings_key *key = NULL;
	struct error error;
	REQUIRE(settings_key_find(section, name, &key, &error) == 0);
	return key;
}

void *settings_key_field(const struct settings_key *key, const struct settings *settings,
			 size_t index)
{
	size_t size = settings_key_of_output(key) ? sizeof(struct output_settings)
		      : settings_key_of_step(key) ? sizeof(struct step_settings)
						  : 0;
	return (char *)settings + key->offset + index * size;
}

static int resolve_credential(const char *name, char **path, struct error *error)
{
	const char *folder = getenv("CREDENTIALS_DIRECTORY");
	if (name[0] == '\0' || strchr(name, '/') != NULL)
		return error_set(error, EINVAL, "expected " CREDENTIAL_PREFIX "NAME");
	/* Outside the unit, where status and reload run, this is the same file by its name. */
	*path = file_resolve(folder != NULL ? folder : "/run/credentials/structpipe.service", name);
	return 0;
}

/* The user did not write the folder's name, so a % in it is no field. */
static char *resolve_pattern(const char *folder, const char *pattern)
{
	char *literal = memory_alloc(2, strlen(folder) + 1);
	for (char *to = literal; *folder != '\0'; folder++) {
		*to++ = *folder;
		if (*folder == '%')
			*to++ = '%';
	}
	char *path = file_resolve(literal, pattern);
	free(literal);
	return path;
}

/* The service cannot write beside its settings. This goes by their folder and not by the unit's
 * STATE_DIRECTORY, so that check finds the same file from a shell. */
static const char *state_folder(const char *folder)
{
	char resolved[PATH_MAX];
	const char *settings = realpath(SERVICE_SETTINGS, resolved) ? resolved : SERVICE_SETTINGS;
	return folder != NULL && strcmp(folder, settings) == 0 ? SERVICE_STATE : folder;
}

static int parse_text(enum key_type type, const char *value, const char *folder, char **text,
		      struct error *error)
{
	if (type == KEY_ENDPOINT)
		return value_parse_endpoint(value, folder, text, error);
	if (type == KEY_SECRET && strncmp(value, CREDENTIAL_PREFIX, strlen(CREDENTIAL_PREFIX)) == 0)
		return resolve_credential(value + strlen(CREDENTIAL_PREFIX), text, error);
	if (type == KEY_STATE)
		folder = state_folder(folder);
	bool is_path = type != KEY_TEXT && (type != KEY_PROGRAM || strchr(value, '/') != NULL);
	if (type == KEY_PATTERN && folder != NULL)
		*text = resolve_pattern(folder, value);
	else
		*text = file_resolve(is_path ? folder : NULL, value);
	return 0;
}

static int store_text(const struct settings_key *key, void *field, const char *value,
		      const char *origin, const char *folder, struct error *error)
{
	if (!key->repeats)
		settings_key_clear(key, field);
	/* An empty value unsets a key; in a file, the empty subscription stands for all. */
	if (value[0] == '\0' && folder == NULL)
		settings_key_clear(key, field);
	if (value[0] == '\0' &&
	    (folder == NULL || key->offset != offsetof(struct settings, input.subscribe)))
		return 0;
	char *text = NULL;
	int rc = parse_text(key->type, value, folder, &text, error);
	if (rc != 0)
		return rc;
	struct setting_text *slot = field;
	if (key->repeats) {
		struct setting_list *list = field;
		list->items = memory_resize(list->items, list->count + 1, sizeof(*list->items));
		slot = &list->items[list->count++];
	}
	*slot = (struct setting_text){text, memory_strdup(origin)};
	return 0;
}

static int parse_number(const struct settings_key *key, const char *value, uint64_t *number,
			struct error *error)
{
	if (key->minus_one != NULL && strcasecmp(value, key->minus_one) == 0) {
		*number = UINT64_MAX;
		return 0;
	}
	int rc = key->type == KEY_COUNT ? value_parse_count(value, key->range, number, error)
					: value_parse_duration(value, key->range, number, error);
	if (rc != 0 && key->minus_one != NULL)
		error_prefix(error, "unless it is %s", key->minus_one);
	return rc;
}

int settings_key_store(const struct settings_key *key, void *field, const char *value,
		       const char *origin, const char *folder, struct error *error)
{
	uint64_t number = 0;
	int rc = 0;
	switch (key->type) {
	case KEY_COUNT:
		rc = parse_number(key, value, &number, error);
		*(int *)field = (int)number;
		return rc;
	case KEY_CHOICE:
		rc = value_parse_choice(value, key->choices, key->range, &number, error);
		*(unsigned *)field = (unsigned)number;
		return rc;
	case KEY_SIZE:
		rc = value_parse_size(value, key->range, &number, error);
		*(size_t *)field = number;
		return rc;
	case KEY_DURATION:
		return parse_number(key, value, field, error);
	case KEY_BOOL:
		return value_parse_bool(value, field, error);
	case KEY_DEVICES:
		return value_parse_devices(value, field, error);
	default:
		return store_text(key, field, value, origin, folder, error);
	}
}

void settings_key_store_default(const struct settings_key *key, void *field, const char *value)
{
	struct error error;
	REQUIRE(settings_key_store(key, field, value, "default", NULL, &error) == 0);
}

struct setting_list settings_key_texts(const struct settings_key *key, void *field)
{
	if (key->repeats)
		return *(struct setting_list *)field;
	struct setting_text *text = field;
	return (struct setting_list){text, text->value != NULL};
}

void settings_key_clear(const struct settings_key *key, void *field)
{
	if (key->type < KEY_TEXT)
		return;
	struct setting_list list = settings_key_texts(key, field);
	for (size_t i = 0; i < list.count; i++) {
		free(list.items[i].value);
		free(list.items[i].origin);
		list.items[i] = (struct setting_text){0};
	}
	if (key->repeats) {
		free(list.items);
		*(struct setting_list *)field = (struct setting_list){0};
	}
}

bool settings_key_equal(const struct settings_key *key, void *left, void *right)
{
	static const size_t sizes[] = {
		[KEY_COUNT] = sizeof(int),         [KEY_SIZE] = sizeof(size_t),
		[KEY_DURATION] = sizeof(uint64_t), [KEY_BOOL] = sizeof(bool),
		[KEY_CHOICE] = sizeof(unsigned),   [KEY_DEVICES] = sizeof(struct device_list),
	};
	if (key->type < KEY_TEXT)
		return memcmp(left, right, sizes[key->type]) == 0;
	struct setting_list ours = settings_key_texts(key, left);
	struct setting_list theirs = settings_key_texts(key, right);
	bool equal = ours.count == theirs.count;
	for (size_t i = 0; equal && i < ours.count; i++)
		equal = strcmp(ours.items[i].value, theirs.items[i].value) == 0;
	return equal;
}
