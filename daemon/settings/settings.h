/* The settings: defaults, then the file, then --set. docs/settings.md describes every key. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/log.h"

#define SETTINGS_MAX_FILE (4 * MIB)
#define SETTINGS_MAX_ENDPOINTS 30 /* Each way: a ZeroMQ affinity mask has 64 bits. */
#define SETTINGS_MAX_DEVICES 16
#define SETTINGS_MAX_OUTPUTS 16
#define SETTINGS_MAX_STEPS 32
#define SETTINGS_MAX_PARTITIONS 256
#define SETTINGS_MAX_FRAMES 64 /* In one message. */

#define SETTINGS_DEFAULT_OUTPUT "default" /* What [output] is called where it needs a name. */

#define SETTING_AUTO (-1)
#define SETTING_AUTO_DURATION UINT64_MAX
#define SETTING_LAST_FRAME (-1)
#define SETTING_NO_FRAME (-1)

/* A text value. Paths have been resolved against the settings file's folder. */
struct setting_text {
	char *value;  /* NULL when not set. */
	char *origin; /* For errors: "FILE:LINE", "--set KEY" or "default". */
};

struct setting_list {
	struct setting_text *items;
	size_t count;
};

/* One line of [params]. Only the transform can tell whether it is valid. */
struct param_setting {
	char *name;
	char *value;
	char *origin;
	char *folder; /* Where a relative @path starts; NULL for the working directory. */
};

enum socket_kind {
	SOCKET_PULL,
	SOCKET_SUB,
	SOCKET_ROUTER,
	SOCKET_PUB,
	SOCKET_PUSH
};
/* What an input or an output is, by its endpoints' scheme. */
enum transport {
	TRANSPORT_SOCKET, /* tcp:// and ipc:// */
	TRANSPORT_FILE,
	TRANSPORT_UDP,
	TRANSPORT_NATS,
};
enum framing_kind {
	FRAMING_RECORDS,
	FRAMING_GNURADIO,
	FRAMING_SINGLE,
	FRAMING_LENGTH16BE,
	FRAMING_LENGTH16LE,
	FRAMING_LENGTH32BE,
	FRAMING_LENGTH32LE,
};
enum when_full {
	WHEN_FULL_BLOCK,
	WHEN_FULL_DROP
};
enum math_mode {
	MATH_EXACT,
	MATH_FAST
};
enum backend_choice {
	BACKEND_AUTO,
	BACKEND_CUDA,
	BACKEND_CPU
};
enum step_backend {
	STEP_BACKEND_AUTO,
	STEP_BACKEND_CPU,
	STEP_BACKEND_CUDA
};
enum transfer_mode {
	TRANSFER_COPY,
	TRANSFER_MAPPED
};

/* What [input] and [output] have in common. */
struct socket_settings {
	enum socket_kind kind;
	struct setting_list bind, connect;
	int queue;
	int io_threads; /* Or SETTING_AUTO. */
	bool check_layout;
	struct setting_text secret_key;
	struct setting_list allowed_keys;
};

/* The same for nats://. The servers are the socket's connect. */
struct broker_settings {
	struct setting_text subject;
	int partitions, replicas;
	struct setting_text user, password_file, credentials_file;
	struct setting_text tls_ca, tls_cert, tls_key;
};

enum start {
	START_OLDEST,
	START_NEW
};

struct input_settings {
	enum transport transport;
	struct socket_settings socket;
	struct setting_list subscribe;
	size_t max_message;
	size_t client_buffer;
	size_t pinned_buffer;
	uint64_t heartbeat; /* 0 for none. */
	int payload_frame;  /* Or SETTING_LAST_FRAME. */
	int params_frame;   /* Or SETTING_NO_FRAME. */
	size_t header;
	enum framing_kind framing;
	struct setting_text sequence;
	struct setting_text interface;
	size_t receive_buffer;
	struct broker_settings broker;
	struct setting_text group;
	enum start start;
	uint64_t takeover;
};

/* Which records an output takes: the input's, or from SOURCE_RESULTS on those of each tap. */
enum output_source {
	SOURCE_INPUT,
	SOURCE_RESULTS,
	SOURCE_COUNT = SOURCE_RESULTS + SETTINGS_MAX_OUTPUTS
};

struct output_settings {
	char *name;    /* NAME in [output.NAME]; NULL for [output]. */
	char *section; /* "output" or "output.NAME", for messages. */
	char *origin;  /* Where it is first mentioned. */
	bool enabled;  /* Only while loading: the others are then left out. */
	enum transport transport;
	struct setting_text from_name;
	enum output_source from;
	struct setting_text file; /* A pattern for strftime, in place of the socket. */
	struct setting_text topic;
	int consumers;
	struct socket_settings socket;
	enum when_full when_full;
	uint64_t drain_timeout; /* That of the first output covers them all. */
	size_t buffer;
	enum framing_kind framing;
	bool coalesce;
	bool sequence;
	struct broker_settings broker;
	struct setting_text key;
};

#define FROM_INPUT (-1)

/* What a "from" names. */
struct stream_ref {
	int step;      /* Its index, or FROM_INPUT. */
	bool filtered; /* The records that the step turned down, in place of its results. */
};

struct step_settings {
	char *name;
	char *section; /* "step.NAME", for messages. */
	char *origin;  /* Where it is first mentioned. */
	struct setting_text function, from_name;
	struct stream_ref from;
	/* Numbers or enumerators, so only the transform can tell whether they are valid. */
	struct setting_text each, history, stride, fft;
	struct setting_text key, max_keys, expire, time, time_unit, max_jump;
	struct setting_text window, slide, lateness, idle, merge, bins;
	bool inverse;
	enum step_backend backend;
};

struct transform_settings {
	struct setting_text name, file; /* Exactly one is set. */
	char *text;                     /* C in place of either, or NULL. No setting gives it. */
	struct setting_list define, include;
	enum math_mode math;
	uint64_t timeout;
	struct setting_text compiler; /* A program's name or path. */
	struct setting_text cache;    /* A folder; not set: the user's or the service's own. */
	struct setting_text step_names;
	/* As listed, and none without a list. No step comes round to itself, or feeds nothing. */
	struct step_settings steps[SETTINGS_MAX_STEPS];
	size_t step_count;
	/* What the outputs take, each once and apart from the input; that of [output] first. */
	struct stream_ref taps[SETTINGS_MAX_OUTPUTS];
	size_t tap_count;
	struct param_setting *params;
	size_t param_count;
};

struct device_list {
	int ids[SETTINGS_MAX_DEVICES];
	size_t count; /* 0 means all. */
};

struct engine_settings {
	enum backend_choice backend;
	struct device_list devices;
	int streams;
	enum transfer_mode transfer;
	int threads; /* Or SETTING_AUTO. */
	size_t batch_size;
	uint64_t max_delay; /* Or SETTING_AUTO_DURATION. */
	size_t buffer;
	bool verify;
};

struct shared_memory_settings {
	int max_regions;
	size_t max_size;
};

struct settings {
	char *file; /* Absolute; NULL without one. */
	struct input_settings input;
	struct output_settings outputs[SETTINGS_MAX_OUTPUTS]; /* The first is [output]. */
	size_t output_count;
	struct transform_settings transform;
	struct engine_settings engine;
	struct shared_memory_settings shared_memory;
	struct setting_text state_file;
	uint64_t state_interval; /* 0 for never. */
	struct setting_text metrics_listen, monitor_listen;
	struct setting_text rejects_directory;
	size_t rejects_max_size;
	bool control_enabled;
	struct setting_text control_socket;
	enum log_level log_level;
};

/* Where settings come from; a reload reads the same source again. */
struct settings_source {
	const char *file;       /* Or NULL. */
	const char **overrides; /* Each "section.key=value". */
	size_t override_count;
};

/* On failure there is nothing to finish. */
int settings_load(struct settings *settings, const struct settings_source *source,
		  struct error *error);
void settings_finish(struct settings *settings);

/* By its name in any letter case, or NULL. No name, like the default one, gives [output]. */
const struct output_settings *settings_find_output(const struct settings *settings,
						   const char *name);

/* The same, for a name that the user gave: not finding it is an error. */
int settings_require_output(const struct settings *settings, const char *name,
			    const struct output_settings **output, struct error *error);

/* A daemon's named outputs must go somewhere, whereas run is given their files. */
int settings_check_destinations(const struct settings *settings, struct error *error);

/* Fails, naming the key, if fresh differs in anything that a reload cannot change. */
int settings_check_reload(const struct settings *running, const struct settings *fresh,
			  struct error *error);

/* The first that it binds, or else connects to. NULL for a router's [output] and for files. */
const struct setting_text *settings_first_endpoint(const struct socket_settings *socket);

/* "pull", as the settings spell it. */
const char *settings_socket_name(enum socket_kind kind);
