#include "measure/load.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "proto/structpipe.h"

#define POLL_MS 50
#define PATIENCE_MS 20000
#define MESSAGES_PER_INSPECTION 256
#define QUEUE_BYTES (4 * MIB)
#define MAX_ROUND_TRIPS 100000

struct run {
	const struct load *load;
	atomic_bool stopping;
	_Atomic uint64_t messages; /* Received. */
};

/* A producer or a consumer, with a thread. */
struct party {
	struct run *run;
	struct structpipe_producer *producer;
	struct structpipe_consumer *consumer;
	pthread_t thread;
};

static int queue_for(const struct load *load)
{
	size_t bytes = load->count * MAX(load->in_size, load->out_size);
	return (int)MAX(2, MIN(QUEUE_BYTES / bytes, 1000));
}

static int report(int rc, const struct structpipe_error *failure, struct error *error)
{
	if (rc != 0)
		error_format(error, "the load generator failed: %s", failure->message);
	return rc == -EINVAL ? -EIO : rc;
}

static int open_producer(struct party *party, const struct load *load, const char *endpoint,
			 int timeout_ms, struct error *error)
{
	struct structpipe_error failure;
	const struct structpipe_producer_options options = {
		.connect = STRUCTPIPE_LIST(endpoint),
		.record_size = load->in_size,
		.timeout_ms = timeout_ms,
		.queue = queue_for(load),
	};
	return report(structpipe_producer_create(&party->producer, &options, &failure), &failure,
		      error);
}

static int open_consumer(struct party *party, const struct load *load, const char *const *endpoints,
			 bool binds, struct error *error)
{
	struct structpipe_error failure;
	const struct structpipe_consumer_options options = {
		.connect = binds ? NULL : endpoints,
		.bind = binds ? endpoints : NULL,
		.record_size = binds ? load->in_size : load->out_size,
		.pattern = STRUCTPIPE_PUSH_PULL,
		.queue = queue_for(load),
	};
	return report(structpipe_consumer_create(&party->consumer, &options, &failure), &failure,
		      error);
}

static void keep_records(void *context UNUSED)
{
}

static int send_message(const struct party *party, const struct load *load,
			struct structpipe_error *failure)
{
	bool worth_lending = load->count * load->in_size > 8 * KIB;
	return structpipe_producer_send(party->producer, load->records, load->count,
					worth_lending ? keep_records : NULL, NULL, failure);
}

/* Failures show as a lack of results, which the caller's thread reports. */
static void *play(void *argument)
{
	struct party *party = argument;
	struct run *run = party->run;
	const struct structpipe_message *message = NULL;
	for (size_t seen = 0; !run->stopping;) {
		if (party->producer != NULL) {
			send_message(party, run->load, NULL);
		} else if (structpipe_consumer_receive(party->consumer, &message, POLL_MS, NULL) ==
			   0) {
			run->messages++;
			if (run->load->inspect != NULL && seen++ % MESSAGES_PER_INSPECTION == 0)
				run->load->inspect(run->load->context, message->records,
						   message->count);
		}
	}
	return NULL;
}

static bool count_records(struct run *run, uint64_t *records)
{
	const struct load *load = run->load;
	*records = run->messages * load->count;
	return load->count_records == NULL || load->count_records(load->context, records);
}

/* Returns when the next result has come, so that slow messages are timed whole. */
static bool await_result(struct run *run, uint64_t *records, uint64_t *time)
{
	uint64_t before = 0;
	uint64_t deadline = clock_now() + PATIENCE_MS * NS_PER_MS;
	bool alive = count_records(run, &before);
	while (alive && (alive = count_records(run, records)) && *records == before &&
	       clock_now() < deadline)
		usleep(200);
	*time = clock_now();
	return alive && *records != before;
}

static void pause_for(uint64_t ns)
{
	nanosleep(&(struct timespec){(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)}, NULL);
}

static int time_run(struct run *run, double *rate, struct error *error)
{
	uint64_t counts[2];
	uint64_t times[2];
	bool flowing = await_result(run, &counts[0], &times[0]);
	for (size_t i = 0; flowing && i < 2; i++) {
		pause_for(i == 0 ? run->load->duration / 4 : run->load->duration);
		flowing = await_result(run, &counts[i], &times[i]);
	}
	if (!flowing)
		return error_set(error, ETIMEDOUT, "no result came for %d s", PATIENCE_MS / 1000);
	*rate = (double)(counts[1] - counts[0]) / clock_seconds(times[1] - times[0]);
	return 0;
}

static void close_party(struct party *party)
{
	structpipe_producer_destroy(party->producer);
	structpipe_consumer_destroy(party->consumer);
}

int load_rate(const struct load *load, const struct endpoints *inputs,
	      const struct endpoints *outputs, double *rate, struct error *error)
{
	REQUIRE(inputs->count > 0);
	struct run run = {.load = load};
	const struct endpoints *sinks = outputs != NULL ? outputs : inputs;
	/* Each producer has a way out of its own, through a daemon as without one. */
	size_t consumers = outputs != NULL ? MAX(outputs->count, load->producers) : inputs->count;
	size_t count = consumers + load->producers;
	struct party *parties = memory_alloc(count, sizeof(*parties));
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < count; i++) {
		parties[i].run = &run;
		rc = i < consumers
			     ? open_consumer(&parties[i], load,
					     STRUCTPIPE_LIST(sinks->addresses[i % sinks->count]),
					     outputs == NULL, error)
			     : open_producer(&parties[i], load,
					     inputs->addresses[i % inputs->count], POLL_MS, error);
	}
	if (rc == 0) {
		for (size_t i = 0; i < count; i++)
			REQUIRE(pthread_create(&parties[i].thread, NULL, play, &parties[i]) == 0);
		rc = time_run(&run, rate, error);
		run.stopping = true;
		for (size_t i = 0; i < count; i++)
			pthread_join(parties[i].thread, NULL);
	}
	for (size_t i = 0; i < count; i++)
		close_party(&parties[i]);
	free(parties);
	return rc;
}

static int by_value(const void *left, const void *right)
{
	double difference = *(const double *)left - *(const double *)right;
	return (difference > 0) - (difference < 0);
}

static int round_trip(const struct party *party, const struct load *load, double *seconds,
		      struct error *error)
{
	struct structpipe_error failure;
	const struct structpipe_message *message = NULL;
	uint64_t start = clock_now();
	int rc = send_message(party, load, &failure);
	if (rc == 0)
		rc = structpipe_consumer_receive(party->consumer, &message, PATIENCE_MS, &failure);
	*seconds = clock_seconds(clock_now() - start);
	return report(rc, &failure, error);
}

int load_latency(const struct load *load, const struct subject *subject, struct latency *latency,
		 struct error *error)
{
	struct party party = {0};
	double *trips = memory_alloc(MAX_ROUND_TRIPS, sizeof(*trips));
	int rc = open_producer(&party, load, subject->inputs.addresses[0], PATIENCE_MS, error);
	if (rc == 0)
		rc = open_consumer(&party, load, (const char *const *)subject->outputs.addresses,
				   false, error);
	if (rc == 0)
		rc = round_trip(&party, load, trips, error); /* It includes connecting. */
	size_t count = 0;
	uint64_t end = clock_now() + load->duration;
	while (rc == 0 && count < MAX_ROUND_TRIPS && (count == 0 || clock_now() < end))
		rc = round_trip(&party, load, &trips[count++], error);
	qsort(trips, count, sizeof(*trips), by_value);
	*latency =
		(struct latency){trips[count / 2], trips[count * 9 / 10], trips[count * 99 / 100]};
	free(trips);
	close_party(&party);
	return rc;
}
