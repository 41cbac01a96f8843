/* The producer: packs records into messages, and sends those that have waited long enough. */
#include "proto/producer.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/sender.h"
#include "proto/support.h"

#define DEFAULT_DELAY_MS 10
#define DEFAULT_QUEUE 16
#define UPDATE_MS 50
#define RETRY_MS 2

struct structpipe_producer {
	size_t record_size;
	size_t capacity; /* Records in a full message. */
	int max_delay_ms;
	struct structpipe_producer_totals totals;

	pthread_t timer;
	bool timer_runs;
	pthread_cond_t changed;
	pthread_mutex_t lock; /* Guards the rest. */
	bool stopping;
	struct sender sender;
	char *packed; /* NULL unless count is above 0. */
	size_t count;
	int64_t due_ms;
};

static int send_packed(struct structpipe_producer *producer, bool wait,
		       struct structpipe_error *error)
{
	if (producer->count == 0)
		return 0;
	struct sender_payload payload = {producer->packed, producer->count * producer->record_size,
					 free, producer->packed};
	int rc = sender_send(&producer->sender, &payload, wait, error);
	if (rc == 0) {
		producer->packed = NULL;
		producer->count = 0;
	}
	return rc;
}

static void *run_timer(void *argument)
{
	struct structpipe_producer *producer = argument;
	pthread_mutex_lock(&producer->lock);
	while (!producer->stopping) {
		int64_t now = support_now_ms();
		if (now >= producer->due_ms)
			send_packed(producer, false, NULL);
		sender_update(&producer->sender);
		int64_t wake = now + UPDATE_MS;
		if (producer->count > 0)
			wake = MIN(wake,
				   producer->due_ms > now ? producer->due_ms : now + RETRY_MS);
		struct timespec until = {wake / 1000, wake % 1000 * 1000000};
		pthread_cond_timedwait(&producer->changed, &producer->lock, &until);
	}
	pthread_mutex_unlock(&producer->lock);
	return NULL;
}

static int start_timer(struct structpipe_producer *producer, struct structpipe_error *error)
{
	/* Signals are the program's business. */
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(&producer->timer, NULL, run_timer, producer);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code != 0)
		return support_fail(error, code, "cannot start a thread: %s", strerror(code));
	producer->timer_runs = true;
	return 0;
}

static void stop_timer(struct structpipe_producer *producer)
{
	if (!producer->timer_runs)
		return;
	pthread_mutex_lock(&producer->lock);
	producer->stopping = true;
	pthread_cond_signal(&producer->changed);
	pthread_mutex_unlock(&producer->lock);
	pthread_join(producer->timer, NULL);
	producer->timer_runs = false;
}

static int complete_options(struct structpipe_producer_options *options,
			    struct structpipe_error *error)
{
	int rc = support_check_stream(options->record_size, options->pattern,
				      options->fixed_payload, options->payload_frame, error);
	if (rc < 0)
		return rc;
	if (options->message_size == 0)
		options->message_size = SUPPORT_MIB;
	rc = support_default(&options->queue, "queue", DEFAULT_QUEUE, 1, error);
	if (rc == 0)
		rc = support_default(&options->max_delay_ms, "max_delay_ms", DEFAULT_DELAY_MS,
				     STRUCTPIPE_FOREVER, error);
	if (rc == 0)
		rc = support_default(&options->timeout_ms, "timeout_ms", SUPPORT_DEFAULT_TIMEOUT_MS,
				     STRUCTPIPE_FOREVER, error);
	return rc;
}

static int create(struct structpipe_producer **producer,
		  const struct structpipe_producer_options *options, size_t options_size,
		  const char *announcement, struct structpipe_error *error)
{
	*producer = NULL;
	struct structpipe_producer_options ours;
	int rc = support_copy_options(&ours, sizeof(ours), options, options_size, error);
	if (rc < 0 || (rc = complete_options(&ours, error)) < 0)
		return rc;
	struct structpipe_producer *made = calloc(1, sizeof(*made));
	if (made == NULL)
		return support_no_memory(error);
	made->record_size = ours.record_size;
	made->capacity = MAX(ours.message_size / ours.record_size, 1);
	made->max_delay_ms = ours.max_delay_ms;
	pthread_mutex_init(&made->lock, NULL);
	pthread_condattr_t attributes;
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&made->changed, &attributes);
	pthread_condattr_destroy(&attributes);

	if ((rc = sender_init(&made->sender, &ours, announcement, error)) < 0 ||
	    (rc = start_timer(made, error)) < 0) {
		structpipe_producer_destroy(made);
		return rc;
	}
	*producer = made;
	return 0;
}

int structpipe_producer_create_sized(struct structpipe_producer **producer,
				     const struct structpipe_producer_options *options,
				     size_t options_size, struct structpipe_error *error)
{
	return create(producer, options, options_size, NULL, error);
}

int producer_create_strict(struct structpipe_producer **producer,
			   const struct structpipe_producer_options *options,
			   const char *announcement, struct structpipe_error *error)
{
	int rc = create(producer, options, sizeof(*options), announcement, error);
	/* The timer's thread reads it only once there is something to send. */
	if (rc == 0)
		(*producer)->sender.strict = true;
	return rc;
}

int structpipe_producer_set_frames(struct structpipe_producer *producer,
				   const struct structpipe_frame *frames, size_t count,
				   struct structpipe_error *error)
{
	pthread_mutex_lock(&producer->lock);
	int rc = send_packed(producer, true, error);
	if (rc == 0)
		rc = sender_set_frames(&producer->sender, frames, count, error);
	pthread_mutex_unlock(&producer->lock);
	return rc;
}

static int pack(struct structpipe_producer *producer, const char *records, size_t count,
		struct structpipe_error *error)
{
	size_t size = producer->record_size;
	while (count > 0) {
		/* Waiting comes before taking more, so a failure leaves no doubt about a record. */
		int rc = producer->count == producer->capacity ? send_packed(producer, true, error)
							       : 0;
		if (rc < 0)
			return rc;
		if (producer->packed == NULL) {
			producer->packed = malloc(producer->capacity * size);
			if (producer->packed == NULL)
				return support_no_memory(error);
			producer->due_ms = support_deadline(producer->max_delay_ms);
			pthread_cond_signal(&producer->changed);
		}
		size_t taken = MIN(count, producer->capacity - producer->count);
		memcpy(producer->packed + producer->count * size, records, taken * size);
		producer->count += taken;
		producer->totals.records += taken;
		records += taken * size;
		count -= taken;
	}
	if (producer->count == producer->capacity && send_packed(producer, false, NULL) < 0)
		producer->due_ms = 0;
	return 0;
}

int structpipe_producer_write(struct structpipe_producer *producer, const void *records,
			      size_t count, struct structpipe_error *error)
{
	pthread_mutex_lock(&producer->lock);
	int rc = pack(producer, records, count, error);
	pthread_mutex_unlock(&producer->lock);
	return rc;
}

int structpipe_producer_flush(struct structpipe_producer *producer, struct structpipe_error *error)
{
	pthread_mutex_lock(&producer->lock);
	int rc = send_packed(producer, true, error);
	pthread_mutex_unlock(&producer->lock);
	return rc;
}

int structpipe_producer_send(struct structpipe_producer *producer, const void *records,
			     size_t count, void (*release)(void *context), void *context,
			     struct structpipe_error *error)
{
	struct sender_payload payload = {records, 0, release, context};
	if (__builtin_mul_overflow(count, producer->record_size, &payload.size))
		return support_fail(error, EOVERFLOW, "%zu records are too many", count);
	void *copy = NULL;
	if (release == NULL && payload.size > 0) {
		if ((copy = malloc(payload.size)) == NULL)
			return support_no_memory(error);
		memcpy(copy, records, payload.size);
		payload = (struct sender_payload){copy, payload.size, free, copy};
	}
	pthread_mutex_lock(&producer->lock);
	int rc = send_packed(producer, true, error);
	if (rc == 0)
		rc = sender_send(&producer->sender, &payload, true, error);
	pthread_mutex_unlock(&producer->lock);
	if (rc < 0) {
		free(copy);
		return rc;
	}
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the payload's release frees the copy. */
	producer->totals.records += count;
	return rc;
}

const struct structpipe_producer_totals *
structpipe_producer_totals(struct structpipe_producer *producer)
{
	pthread_mutex_lock(&producer->lock);
	producer->totals.messages = producer->sender.messages;
	pthread_mutex_unlock(&producer->lock);
	return &producer->totals;
}

int structpipe_producer_close(struct structpipe_producer *producer, struct structpipe_error *error)
{
	if (producer == NULL)
		return 0;
	stop_timer(producer);
	struct structpipe_error cause;
	int rc;
	while ((rc = send_packed(producer, true, &cause)) == -EINTR)
		continue;
	if (rc < 0)
		support_describe(error, "records are undelivered, %zu or more: %s", producer->count,
				 cause.message);
	else
		rc = sender_deliver(&producer->sender, error);
	structpipe_producer_destroy(producer);
	return rc;
}

void structpipe_producer_destroy(struct structpipe_producer *producer)
{
	if (producer == NULL)
		return;
	stop_timer(producer);
	sender_finish(&producer->sender);
	pthread_cond_destroy(&producer->changed);
	pthread_mutex_destroy(&producer->lock);
	free(producer->packed);
	free(producer);
}
