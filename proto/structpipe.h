/* libstructpipe: a producer, a consumer and a request client for the structpipe daemon.
 *
 * - A function that can fail returns 0 or a negative errno, and describes the cause in *error,
 *   which may be NULL.
 * - In options, zero means the default. They are copied, with all that they point to. Later
 *   releases add members at the end; the inline functions tell the library how many there are.
 * - Structs that the library hands out are its own, and may grow likewise.
 * - An object is for one thread at a time, and does not survive a fork.
 * - Sizes are in bytes and counts in records. */
#ifndef STRUCTPIPE_H
#define STRUCTPIPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STRUCTPIPE_API __attribute__((visibility("default")))

/* For any time in milliseconds. */
#define STRUCTPIPE_FOREVER (-1)

/* Lists of strings end with NULL. In C: .connect = STRUCTPIPE_LIST("tcp://a:5555", "ipc://b") */
#define STRUCTPIPE_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

struct structpipe_error {
	char message[1024];
};

struct structpipe_frame {
	const void *data;
	size_t size;
};

/* CURVE keys, each 40 characters of Z85. The daemon is the server, whichever side binds. */
struct structpipe_curve {
	const char *server_key; /* The daemon's public key. NULL: no encryption. */
	const char *secret_key; /* Ours. NULL: a new one, for a daemon that admits any client. */
};

enum structpipe_pattern {
	STRUCTPIPE_DEFAULT_PATTERN, /* As the daemon's defaults: push to it, subscribe to it. */
	STRUCTPIPE_PUSH_PULL,
	STRUCTPIPE_PUB_SUB,
};

STRUCTPIPE_API const char *structpipe_version(void);

/* Changes parameters of the daemon with that control.socket, all at once and until it reloads.
 * assignments is a list such as STRUCTPIPE_LIST("gain=5", "pose[0][3]=1.5"), with values as in
 * [params]. -EINVAL if the daemon refuses, and then nothing has changed. */
STRUCTPIPE_API int structpipe_set(const char *control_socket, const char *const *assignments,
				  struct structpipe_error *error);

/* ---- Fingerprints: a daemon rejects a sender whose records are laid out differently. ---- */

struct structpipe_field {
	const char *name; /* "pose.x" for a nested one. */
	size_t offset;
	char kind;    /* 'f'loat, 'i'nt, 'u'nsigned, 'b'ool, 'c'har array or 's'truct array. */
	size_t size;  /* Of one element. */
	size_t count; /* Elements, in all dimensions together. */
};

/* STRUCTPIPE_FIELD(struct particle, position, 'f', double) */
/* clang-format off */
#define STRUCTPIPE_FIELD(record, member, kind, element) \
	{#member, offsetof(record, member), kind, sizeof(element), \
	 sizeof(((record *)0)->member) / (size_t)sizeof(element)}
/* clang-format on */

/* The fields may come in any order. `structpipe describe` prints the daemon's fingerprints. */
STRUCTPIPE_API uint64_t structpipe_fingerprint(size_t record_size,
					       const struct structpipe_field *fields, size_t count);

/* ---- The producer feeds a pull or sub input. ---- */

struct structpipe_producer;

struct structpipe_producer_options {
	const char *const *connect;
	const char *const *bind;
	size_t record_size;   /* Required. */
	uint64_t fingerprint; /* Sent with every message, unless 0. */
	size_t message_size;  /* What writes are packed up to: 1 MiB, or at least one record. */
	enum structpipe_pattern pattern;
	int max_delay_ms;     /* How long a written record waits for others: 10. */
	int timeout_ms;       /* How long a call waits for a receiver that takes nothing: 30,000. */
	int queue;            /* Messages held for each receiver: 16. */
	bool fixed_payload;   /* The daemon's input.payload_frame is a number, */
	size_t payload_frame; /* namely this. */
	struct structpipe_curve curve;
};

struct structpipe_producer_totals {
	uint64_t records;  /* Accepted. After a failed write, this tells how far it got. */
	uint64_t messages; /* Handed to ZeroMQ. */
};

STRUCTPIPE_API int
structpipe_producer_create_sized(struct structpipe_producer **producer,
				 const struct structpipe_producer_options *options,
				 size_t options_size, struct structpipe_error *error);

static inline int structpipe_producer_create(struct structpipe_producer **producer,
					     const struct structpipe_producer_options *options,
					     struct structpipe_error *error)
{
	return structpipe_producer_create_sized(producer, options, sizeof(*options), error);
}

/* The other frames of every later message, in order: a topic, a header, parameters. Flushes first.
 * The payload follows them, or with fixed_payload goes among them, padded with empty frames. */
STRUCTPIPE_API int structpipe_producer_set_frames(struct structpipe_producer *producer,
						  const struct structpipe_frame *frames,
						  size_t count, struct structpipe_error *error);

/* Copies records into the message being packed, which leaves when it is full or max_delay_ms old.
 * This and the next two wait for room; after -ETIMEDOUT or -EINTR (a signal) they can be called
 * again. A publisher also waits for a subscriber. */
STRUCTPIPE_API int structpipe_producer_write(struct structpipe_producer *producer,
					     const void *records, size_t count,
					     struct structpipe_error *error);

STRUCTPIPE_API int structpipe_producer_flush(struct structpipe_producer *producer,
					     struct structpipe_error *error);

/* Flushes, then sends records as one message. If release is NULL they are copied. Otherwise they
 * must stay as they are until release(context) runs: once, on any thread, by the end of close, and
 * only if this returns 0. */
STRUCTPIPE_API int structpipe_producer_send(struct structpipe_producer *producer,
					    const void *records, size_t count,
					    void (*release)(void *context), void *context,
					    struct structpipe_error *error);

/* Valid until the next call on the producer. */
STRUCTPIPE_API const struct structpipe_producer_totals *
structpipe_producer_totals(struct structpipe_producer *producer);

/* Flushes, waits until the receivers' ZeroMQ queues have everything, and frees the producer
 * whatever the outcome. Fails if records were, or may have been, lost. Accepts NULL. */
STRUCTPIPE_API int structpipe_producer_close(struct structpipe_producer *producer,
					     struct structpipe_error *error);

/* Frees the producer at once, dropping what has not left. Accepts NULL. */
STRUCTPIPE_API void structpipe_producer_destroy(struct structpipe_producer *producer);

/* ---- The consumer reads a pub or push output. ---- */

struct structpipe_consumer;

struct structpipe_consumer_options {
	const char *const *connect;
	const char *const *bind;
	const char *const *topics; /* Prefixes to subscribe to: everything. */
	size_t record_size;        /* Required. */
	uint64_t fingerprint;      /* Compared with that of any message which has one, unless 0. */
	enum structpipe_pattern pattern;
	int queue;            /* Messages held for each sender: 64. */
	bool fixed_payload;   /* The daemon's input.payload_frame is a number, */
	size_t payload_frame; /* namely this. */
	struct structpipe_curve curve;
};

struct structpipe_message {
	const void *records; /* Aligned for any type of record_size, up to 16 bytes. */
	size_t count;
	const struct structpipe_frame *frames; /* All of them, structpipe's own included. */
	size_t frame_count;
	size_t payload_frame; /* frame_count if the message is too short to have a payload. */

	/* The rest needs output.sequence = true in the daemon. */
	bool numbered;
	bool end_of_stream; /* It only marks the end of a topic, and has no records. */
	bool ended;         /* Every stream heard of has now ended. */
	bool out_of_order;  /* It was counted as missing, and has come after all. */
	bool cut_short;     /* The only daemon restarted without ending its streams. */
	uint64_t missing_messages, missing_records; /* Lost just before this message. */
	uint64_t earlier_records; /* Sent before this consumer first heard of the stream. */
};

struct structpipe_consumer_totals {
	uint64_t messages, records; /* Without end-of-stream marks. */
	uint64_t missing_messages, missing_records, earlier_records;
	uint64_t unfinished_runs; /* Runs of a daemon whose end has not been seen. */
};

STRUCTPIPE_API int
structpipe_consumer_create_sized(struct structpipe_consumer **consumer,
				 const struct structpipe_consumer_options *options,
				 size_t options_size, struct structpipe_error *error);

static inline int structpipe_consumer_create(struct structpipe_consumer **consumer,
					     const struct structpipe_consumer_options *options,
					     struct structpipe_error *error)
{
	return structpipe_consumer_create_sized(consumer, options, sizeof(*options), error);
}

/* *message is valid until the next receive. A timeout_ms of 0 does not wait. The consumer can go on
 * after -ETIMEDOUT, -EINTR (a signal) and -EBADMSG (a partial record or another fingerprint). */
STRUCTPIPE_API int structpipe_consumer_receive(struct structpipe_consumer *consumer,
					       const struct structpipe_message **message,
					       int timeout_ms, struct structpipe_error *error);

/* Valid until the next call on the consumer. */
STRUCTPIPE_API const struct structpipe_consumer_totals *
structpipe_consumer_totals(struct structpipe_consumer *consumer);

/* Accepts NULL. */
STRUCTPIPE_API void structpipe_consumer_destroy(struct structpipe_consumer *consumer);

/* ---- The client gets results back from daemons with a router input. ---- */

struct structpipe_client;

struct structpipe_client_options {
	const char *const *connect; /* One endpoint or more, all serving the same transform. */
	size_t in_size, out_size;   /* Of a record. These four must match the daemon's, unless 0. */
	uint64_t in_fingerprint, out_fingerprint;
	size_t request_size; /* What work is cut into: 1 MiB, or 16 MiB in shared memory. */
	int window;          /* Unanswered requests for each endpoint: 8. */
	int timeout_ms;      /* How long to go on without any result: 30,000. */
	int resend_ms;       /* The silence after which a daemon's work goes to others: 2,000. */
	int max_attempts;    /* How often one request may be sent: 10. */
	struct structpipe_curve curve;
	/* Refuse a daemon that may give more results for a record than this: 1. SIZE_MAX suits a
	 * program that sizes out by the layouts' most_results. */
	size_t most_results;
};

struct structpipe_layouts {
	size_t in_size, out_size;
	uint64_t in_fingerprint, out_fingerprint;
	bool filter;         /* There may be fewer results than the most. */
	const char *json;    /* The first daemon's whole reply. */
	size_t most_results; /* For one record. Only steps give more than 1. */
};

struct structpipe_result {
	void *context;
	void *records; /* The out that was submitted. */
	size_t count;  /* Of results. */
};

struct structpipe_endpoint_status {
	const char *endpoint;
	bool alive;
	const char *problem;   /* Why it is not alive, or does not share memory. Otherwise "". */
	uint64_t answered;     /* Requests, */
	uint64_t by_reference; /* of which this many went through shared memory. */
	uint64_t unanswered;   /* Requests that had to be taken back, to be sent again. */
};

STRUCTPIPE_API int structpipe_client_create_sized(struct structpipe_client **client,
						  const struct structpipe_client_options *options,
						  size_t options_size,
						  struct structpipe_error *error);

/* Waits until one daemon has told its layouts. -EPROTO if they are not those of the options. */
static inline int structpipe_client_create(struct structpipe_client **client,
					   const struct structpipe_client_options *options,
					   struct structpipe_error *error)
{
	return structpipe_client_create_sized(client, options, sizeof(*options), error);
}

/* Abandons what is pending and frees the client's shared memory. Accepts NULL. */
STRUCTPIPE_API void structpipe_client_destroy(struct structpipe_client *client);

/* Valid as long as the client. */
STRUCTPIPE_API const struct structpipe_layouts *
structpipe_client_layouts(const struct structpipe_client *client);

/* Valid until the next call on the client. NULL past the last endpoint. */
STRUCTPIPE_API const struct structpipe_endpoint_status *
structpipe_client_status(struct structpipe_client *client, size_t index);

/* Overrides a field of Params ("gain", "box.min"; "" for all of it) in work submitted from now on.
 * value has the field's type and size. */
STRUCTPIPE_API int structpipe_client_set_param(struct structpipe_client *client, const char *name,
					       const void *value, size_t size,
					       struct structpipe_error *error);

STRUCTPIPE_API void structpipe_client_clear_params(struct structpipe_client *client);

/* structpipe_set on each of the client's daemons in turn, as far as the first that fails. They must
 * be on this host. It changes the results of their other clients too. */
STRUCTPIPE_API int structpipe_client_set(struct structpipe_client *client,
					 const char *const *assignments,
					 struct structpipe_error *error);

/* Transforms count records. out has room for count times the layouts' most_results and does not
 * overlap in; *kept, unless NULL, is how many it got. -EBADMSG if a daemon rejected some,
 * -ETIMEDOUT if none answers, -ECONNRESET after max_attempts, -EBUSY while submitted work is
 * pending. Signals do not interrupt it. */
STRUCTPIPE_API int structpipe_client_transform(struct structpipe_client *client, const void *in,
					       size_t count, void *out, size_t *kept,
					       struct structpipe_error *error);

/* The same without waiting. in and out are the client's until next has returned this work. Work
 * advances only inside these two calls. */
STRUCTPIPE_API int structpipe_client_submit(struct structpipe_client *client, const void *in,
					    size_t count, void *out, void *context,
					    struct structpipe_error *error);

/* Waits for the oldest work. *result, valid until the next call, is set if that is over, even if it
 * failed. It is NULL with -EAGAIN (timeout_ms passed; 0 does not wait), -EINTR (a signal) and
 * -ENOENT (nothing is pending). */
STRUCTPIPE_API int structpipe_client_next(struct structpipe_client *client,
					  const struct structpipe_result **result, int timeout_ms,
					  struct structpipe_error *error);

/* Zeroed, page-aligned memory that daemons on this host work in directly: records in it are sent by
 * reference, and their results are written straight to an out that is in such memory too. Other
 * daemons get the bytes. Allocate seldom, since each daemon pins it. */
STRUCTPIPE_API int structpipe_client_alloc(struct structpipe_client *client, void **memory,
					   size_t size, struct structpipe_error *error);

/* No pending work may use the memory. Accepts NULL. */
STRUCTPIPE_API void structpipe_client_free(struct structpipe_client *client, void *memory);

#ifdef __cplusplus
}
#endif

#endif
