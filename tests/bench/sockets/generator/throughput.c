/* Keeps a contender saturated and counts what comes out.
 *
 * The kernel's socket buffers alone hold seconds of tiny messages for a slow contender. So
 * producers send on credit, which keeps as many messages in flight as the contender has ever
 * answered in BACKLOG_TICKS: it never runs dry, and it drains in about that time. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "load.h"
#include "profile.h"

#define TICK_US 2000
#define BACKLOG_TICKS 20
#define MIN_QUEUE 4                /* Messages for each producer. */
#define FIRST_BACKLOG_RECORDS 1024 /* Spares tiny messages a slow start. */
#define SURPLUS_US 10000           /* How long to listen for results that nobody asked for. */
#define CHECK_INTERVAL 61          /* A prime, so that the checks visit every distinct message. */
#define QUEUE_BYTES ((size_t)16 << 20)
#define QUEUE_MESSAGES 10000
#define CACHE_LINE 64

struct run;

/* A producer or a sink: one socket and the thread that owns it. */
struct worker {
	alignas(CACHE_LINE) struct run *run;
	void *socket;
	pthread_t thread;
	atomic_int_least64_t answered, checked; /* Messages; sinks only. */
};

struct run {
	struct worker producers[MAX_ENDPOINTS], sinks[MAX_ENDPOINTS];
	const struct load *load;
	struct network network;

	/* The main thread's alone. */
	int64_t granted, answered, backlog;
	int64_t history[BACKLOG_TICKS]; /* `answered` at the latest ticks. */
	size_t ticks;
	double last_progress;

	alignas(CACHE_LINE) atomic_int_least64_t credit; /* Messages granted and not yet taken. */
	pthread_mutex_t lock;
	pthread_cond_t credit_changed;
	bool stopping;
};

struct snapshot {
	double time, own_cpu, contender_cpu;
	int64_t answered;
};

/* Taken outside the snapshots, because reading them is slow enough to show in a rate. */
struct profiles {
	double time;
	struct profile own, contender;
};

/* False once the run is over. */
static bool take_credit(struct run *run)
{
	for (;;) {
		int64_t credit = atomic_load(&run->credit);
		while (credit > 0)
			if (atomic_compare_exchange_weak(&run->credit, &credit, credit - 1))
				return true;

		pthread_mutex_lock(&run->lock);
		while (atomic_load(&run->credit) == 0 && !run->stopping)
			pthread_cond_wait(&run->credit_changed, &run->lock);
		bool stopping = run->stopping;
		pthread_mutex_unlock(&run->lock);
		if (stopping)
			return false;
	}
}

static void grant_credit(struct run *run, int64_t messages)
{
	run->granted += messages;
	pthread_mutex_lock(&run->lock);
	atomic_fetch_add(&run->credit, messages);
	pthread_mutex_unlock(&run->lock);
	pthread_cond_broadcast(&run->credit_changed);
}

static void *produce(void *argument)
{
	struct worker *self = argument;
	const struct workload *workload = &self->run->load->workload;
	for (size_t sequence = 0; take_credit(self->run); sequence++)
		check_zmq(workload_send(workload, self->socket, sequence), "send");
	zmq_close(self->socket);
	return NULL;
}

static void *consume(void *argument)
{
	struct worker *self = argument;
	const struct workload *workload = &self->run->load->workload;
	int64_t answered = 0;
	zmq_msg_t result;
	zmq_msg_init(&result);
	for (size_t i = 0; zmq_msg_recv(&result, self->socket, 0) >= 0; i++) {
		int64_t count = (int64_t)workload_count(workload, &result);
		if (i % CHECK_INTERVAL == 0) {
			workload_check(workload, &result);
			self->checked += count;
		}
		answered += count;
		atomic_store_explicit(&self->answered, answered, memory_order_relaxed);
	}
	if (errno != ETERM)
		fail("receive: %s", zmq_strerror(errno));
	zmq_msg_close(&result);
	zmq_close(self->socket);
	return NULL;
}

static void start_worker(struct run *run, struct worker *worker, void *(*body)(void *))
{
	worker->run = run;
	int result = pthread_create(&worker->thread, NULL, body, worker);
	if (result != 0)
		fail("pthread_create: %s", strerror(result));
}

static void start(struct run *run)
{
	const struct load *load = run->load;
	network_init(&run->network, load->producers + load->from.count);
	for (int i = 0; i < load->from.count; i++) {
		struct worker *sink = &run->sinks[i];
		sink->socket = network_socket(&run->network, ZMQ_PULL, QUEUE_MESSAGES);
		network_connect(&run->network, sink->socket, load->from.address[i]);
		start_worker(run, sink, consume);
	}

	size_t queue = QUEUE_BYTES / (load->workload.records * sizeof(union record));
	queue = MAX(MIN(queue, QUEUE_MESSAGES), MIN_QUEUE);
	for (int i = 0; i < load->producers; i++)
		run->producers[i].socket = network_socket(&run->network, ZMQ_PUSH, (int)queue);
	/* A loop of its own, so that the contender sees them all arrive at the same moment. */
	for (int i = 0; i < load->producers; i++)
		network_connect(&run->network, run->producers[i].socket,
				load->to.address[i % load->to.count]);
	for (int i = 0; i < load->producers; i++)
		start_worker(run, &run->producers[i], produce);
	run->last_progress = seconds_now();
}

static void stop(struct run *run)
{
	pthread_mutex_lock(&run->lock);
	run->stopping = true;
	pthread_mutex_unlock(&run->lock);
	pthread_cond_broadcast(&run->credit_changed);
	for (int i = 0; i < run->load->producers; i++)
		pthread_join(run->producers[i].thread, NULL);
	check_zmq(zmq_ctx_term(run->network.context), "zmq_ctx_term");
	for (int i = 0; i < run->load->from.count; i++)
		pthread_join(run->sinks[i].thread, NULL);
}

static void wait_and_count(struct run *run, useconds_t microseconds)
{
	usleep(microseconds);
	int64_t answered = 0;
	for (int i = 0; i < run->load->from.count; i++)
		answered += atomic_load_explicit(&run->sinks[i].answered, memory_order_relaxed);

	double now = seconds_now();
	if (answered > run->answered)
		run->last_progress = now;
	run->answered = answered;
	if (answered > run->granted || now - run->last_progress > STALL_SECONDS) {
		int64_t records = (int64_t)run->load->workload.records;
		fail("%" PRId64 " records went in and %" PRId64 " came out",
		     (run->granted - atomic_load(&run->credit)) * records, answered * records);
	}
}

static void tick(struct run *run)
{
	int64_t *oldest = &run->history[run->ticks++ % BACKLOG_TICKS];
	run->backlog = MAX(run->backlog, run->answered - *oldest);
	*oldest = run->answered;
	grant_credit(run, run->answered + run->backlog - run->granted);
	wait_and_count(run, TICK_US);
}

static void saturate(struct run *run, double seconds)
{
	for (double end = seconds_now() + seconds; seconds_now() < end;)
		tick(run);
}

static void wait_for_answers(struct run *run)
{
	while (run->answered < run->granted)
		wait_and_count(run, TICK_US / 10);
}

static void drain(struct run *run)
{
	run->granted -= atomic_exchange(&run->credit, 0);
	wait_for_answers(run);
}

static struct snapshot take_snapshot(const struct run *run)
{
	struct snapshot snapshot = {
		.time = seconds_now(),
		.own_cpu = seconds_on(CLOCK_PROCESS_CPUTIME_ID),
		.answered = run->answered,
	};
	if (run->load->contender != 0) {
		clockid_t clock;
		int result = clock_getcpuclockid(run->load->contender, &clock);
		if (result != 0)
			fail("the contender's CPU clock: %s", strerror(result));
		snapshot.contender_cpu = seconds_on(clock);
	}
	return snapshot;
}

static void take_profiles(struct profiles *profiles, const struct load *load)
{
	profiles->time = seconds_now();
	profile_take(&profiles->own, getpid());
	profile_take(&profiles->contender, load->contender);
}

static void report_busiest(const char *prefix, const struct profile *first,
			   const struct profile *last, double seconds)
{
	if (last->count == 0)
		return;
	struct thread_times times = profile_busiest(first, last);
	printf("\"%sthread_running\": %.3f, \"%sthread_waiting\": %.3f, ", prefix,
	       times.running / seconds, prefix, times.waiting / seconds);
}

static void report(const struct run *run, const struct snapshot *first, const struct snapshot *last,
		   const struct profiles *before, const struct profiles *after)
{
	const struct load *load = run->load;
	int64_t records = (int64_t)load->workload.records, checked = 0;
	for (int i = 0; i < load->from.count; i++)
		checked += run->sinks[i].checked;

	double seconds = last->time - first->time;
	printf("{\"records_per_second\": %.0f, \"seconds\": %.6f, \"load_cores\": %.3f, ",
	       (double)((last->answered - first->answered) * records) / seconds, seconds,
	       (last->own_cpu - first->own_cpu) / seconds);
	if (load->contender != 0)
		printf("\"cores\": %.3f, ", (last->contender_cpu - first->contender_cpu) / seconds);
	double span = after->time - before->time;
	printf("\"profile_seconds\": %.6f, ", span);
	report_busiest("", &before->contender, &after->contender, span);
	report_busiest("load_", &before->own, &after->own, span);
	printf("\"records\": %" PRId64 ", \"records_checked\": %" PRId64 "}\n",
	       run->answered * records, checked * records);
}

void load_measure_throughput(const struct load *load)
{
	struct run run = {
		.load = load,
		.backlog = (int64_t)MIN_QUEUE * load->producers +
			   (int64_t)(FIRST_BACKLOG_RECORDS / load->workload.records),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.credit_changed = PTHREAD_COND_INITIALIZER,
	};
	start(&run);
	while (run.answered == 0)
		tick(&run);
	saturate(&run, load->warm_up);
	if (load->messages != 0)
		drain(&run);

	struct profiles before, after;
	take_profiles(&before, load);
	wait_and_count(&run, 0); /* Or what came meanwhile would count for the measurement. */
	struct snapshot first = take_snapshot(&run);
	if (load->messages != 0) {
		grant_credit(&run, load->messages);
		wait_for_answers(&run);
	} else {
		saturate(&run, load->seconds);
	}
	struct snapshot last = take_snapshot(&run);
	take_profiles(&after, load);

	drain(&run);
	wait_and_count(&run, SURPLUS_US);
	stop(&run);
	report(&run, &first, &last, &before, &after);
}
