/* Measures libstructpipe's client through shared memory, against a running router daemon.
 *
 * A ring of slots, larger than the caches, goes round and round. Before a slot is submitted a few
 * of its results are spoilt, and afterwards they must be right. At the end all are checked. */
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "generator/workload.h"
#include "proto/structpipe.h"
#include "sockets.h"

#define USAGE                                                                                      \
	"usage: producer [--daemon=PID] [--request=MIB] [--window=N] ENDPOINT kinematics|kepler "  \
	"SECONDS"
#define SLOTS 16
#define SAMPLES 16
#define WARM_UP_SECONDS 0.1

struct arguments {
	const char *endpoint;
	enum workload_kind kind;
	double seconds;
	pid_t daemon; /* Whose processor time to report, or 0. */
	size_t request_size;
	int window;
};

struct ring {
	struct structpipe_client *client;
	struct workload workload; /* Slot k holds its message k. */
	union record *in;
	struct point *out;
	size_t first_sample[SLOTS];
	unsigned short seed[3];
	size_t turn; /* Modulo SLOTS, the slot that comes back next. */
};

static struct structpipe_error error;

static void check(int rc)
{
	if (rc < 0)
		fail("%s", error.message);
}

static double read_clock(clockid_t clock)
{
	struct timespec now;
	if (clock_gettime(clock, &now) != 0)
		fail("cannot read a clock");
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static struct arguments parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{"daemon", required_argument, NULL, 'd'},
		{"request", required_argument, NULL, 'r'},
		{"window", required_argument, NULL, 'w'},
		{0},
	};
	struct arguments arguments = {.request_size = 16 << 20};
	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'd')
			arguments.daemon = (pid_t)parse_number("--daemon", optarg, 1, INT32_MAX);
		else if (option == 'r')
			arguments.request_size = (size_t)parse_number("--request", optarg, 1, 128)
						 << 20;
		else if (option == 'w')
			arguments.window = (int)parse_number("--window", optarg, 1, SLOTS);
		else
			fail(USAGE);
	}
	if (argc - optind != 3)
		fail(USAGE);
	arguments.endpoint = argv[optind];
	if (strcmp(argv[optind + 1], "kepler") == 0)
		arguments.kind = WORKLOAD_KEPLER;
	else if (strcmp(argv[optind + 1], "kinematics") != 0)
		fail(USAGE);
	arguments.seconds = parse_number("SECONDS", argv[optind + 2], 0.001, 3600);
	return arguments;
}

static void ring_init(struct ring *ring, const struct arguments *arguments)
{
	struct structpipe_client_options options = {
		.connect = STRUCTPIPE_LIST(arguments->endpoint),
		.in_size = sizeof(*ring->in),
		.out_size = sizeof(*ring->out),
		.request_size = arguments->request_size,
		.window = arguments->window,
		.timeout_ms = 10000,
	};
	check(structpipe_client_create(&ring->client, &options, &error));
	/* A multiple of 16, so that each slot is aligned and is one request. */
	size_t count = arguments->request_size / sizeof(*ring->in) / 16 * 16;
	workload_init(&ring->workload, arguments->kind, count);
	void *memory;
	check(structpipe_client_alloc(ring->client, &memory,
				      SLOTS * count * (sizeof(*ring->in) + sizeof(*ring->out)),
				      &error));
	ring->in = memory;
	ring->out = (struct point *)(ring->in + SLOTS * count);
	for (size_t slot = 0; slot < SLOTS; slot++)
		memcpy(ring->in + slot * count, ring->workload.pool + slot,
		       count * sizeof(*ring->in));
}

static size_t sample_at(const struct ring *ring, size_t slot, size_t sample)
{
	return ring->first_sample[slot] + sample * (ring->workload.records / SAMPLES);
}

static void submit(struct ring *ring, size_t slot)
{
	size_t count = ring->workload.records;
	struct point *out = ring->out + slot * count;
	ring->first_sample[slot] = (size_t)nrand48(ring->seed) % (count / SAMPLES);
	for (size_t i = 0; i < SAMPLES; i++)
		out[sample_at(ring, slot, i)].position[0] = NAN;
	check(structpipe_client_submit(ring->client, ring->in + slot * count, count, out, NULL,
				       &error));
}

static void check_result(const struct ring *ring, size_t slot, size_t index)
{
	struct point result = ring->out[slot * ring->workload.records + index];
	if (!workload_is_answer(&ring->workload, slot + index, result))
		fail("result %zu of slot %zu is wrong: (%.17g, %.17g, %.17g)", index, slot,
		     result.position[0], result.position[1], result.position[2]);
}

/* Returns the slot. */
static size_t collect(struct ring *ring)
{
	const struct structpipe_result *result;
	check(structpipe_client_next(ring->client, &result, STRUCTPIPE_FOREVER, &error));
	size_t slot = ring->turn++ % SLOTS;
	for (size_t i = 0; i < SAMPLES; i++)
		check_result(ring, slot, sample_at(ring, slot, i));
	return slot;
}

/* At least once round. Returns how many records came back. */
static size_t spin(struct ring *ring, double seconds)
{
	double end = read_clock(CLOCK_MONOTONIC) + seconds;
	size_t slots = 0;
	for (; slots < SLOTS || read_clock(CLOCK_MONOTONIC) < end; slots++)
		submit(ring, collect(ring));
	return slots * ring->workload.records;
}

static void drain(struct ring *ring)
{
	for (size_t i = 0; i < SLOTS; i++) {
		size_t slot = collect(ring);
		for (size_t index = 0; index < ring->workload.records; index++)
			check_result(ring, slot, index);
	}
	const struct structpipe_endpoint_status *status = structpipe_client_status(ring->client, 0);
	if (status->by_reference != status->answered)
		fail("not every request went by reference: %s", status->problem);
}

int main(int argc, char **argv)
{
	struct arguments arguments = parse_arguments(argc, argv);
	clockid_t daemon_clock = CLOCK_PROCESS_CPUTIME_ID;
	if (arguments.daemon != 0 && clock_getcpuclockid(arguments.daemon, &daemon_clock) != 0)
		fail("cannot read the processor time of process %d", arguments.daemon);
	struct ring ring = {0};
	ring_init(&ring, &arguments);
	/* The first submit attaches the memory, and the first round touches it. */
	for (size_t slot = 0; slot < SLOTS; slot++)
		submit(&ring, slot);
	spin(&ring, 0);
	spin(&ring, WARM_UP_SECONDS);

	double start = read_clock(CLOCK_MONOTONIC);
	double ours = read_clock(CLOCK_PROCESS_CPUTIME_ID);
	double theirs = read_clock(daemon_clock);
	size_t records = spin(&ring, arguments.seconds);
	double seconds = read_clock(CLOCK_MONOTONIC) - start;
	ours = read_clock(CLOCK_PROCESS_CPUTIME_ID) - ours;
	theirs = read_clock(daemon_clock) - theirs;
	drain(&ring);

	printf("{\"records_per_second\": %.0f, \"load_cores\": %.3f", (double)records / seconds,
	       ours / seconds);
	if (arguments.daemon != 0)
		printf(", \"cores\": %.3f", theirs / seconds);
	puts("}");
	structpipe_client_destroy(ring.client);
	workload_finish(&ring.workload);
	return 0;
}
