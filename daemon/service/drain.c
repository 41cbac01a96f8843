#include "service/drain.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"

#define TICK_MS 5
#define QUIET_NS (250 * NS_PER_MS)
#define QUIET_WITHOUT_PEERS_NS (20 * NS_PER_MS)
#define SHORTEST_DRAIN_NS (2 * QUIET_NS)
/* A router's clients can see what went unanswered, so busy ones do not hold a restart up. */
#define ROUTER_READING_NS NS_PER_S

enum phase {
	PHASE_READING,
	PHASE_DELIVERING,
	PHASE_CONFIRMING
};

struct drain {
	struct pipeline *pipeline;
	struct network *network;
	uv_timer_t *timer;
	enum phase phase;
	uint64_t heard_at, reading_deadline, deadline;
	unsigned flushed_ticks;
	uint64_t stranded;                             /* The counter at the last tick. */
	uint64_t producers_cut_off, consumers_cut_off; /* The counters at the start. */
	bool router, complete;
	void (*done)(void *context, bool complete);
	void *context;
};

static bool input_is_quiet(struct drain *drain, uint64_t now)
{
	struct pipeline_state state = pipeline_state(drain->pipeline);
	uint64_t quiet = state.producers > 0 ? QUIET_NS : QUIET_WITHOUT_PEERS_NS;
	if (peers_sending(drain->network->input.peers))
		drain->heard_at = now;
	return now - MAX(state.last_input_at, drain->heard_at) >= quiet &&
	       !(channel_events(&drain->network->input) & ZMQ_POLLIN);
}

static void keep_reading(struct drain *drain, uint64_t now)
{
	bool quiet = input_is_quiet(drain, now);
	if (!quiet && now < drain->reading_deadline)
		return;
	if (!quiet && drain->router) {
		log_warning("clients are still sending; their later requests go unanswered");
	} else if (!quiet) {
		log_error("the input did not go quiet, and what is still on its way in is "
			  "undelivered");
		drain->complete = false;
	}
	pipeline_stop_reading(drain->pipeline);
	uint64_t cut_off =
		peers_counts(drain->network->input.peers)->cut_off - drain->producers_cut_off;
	if (cut_off > 0 && !drain->router) {
		log_error("%" PRIu64 " producers were cut off during the drain, and what they had "
			  "on its way is undelivered",
			  cut_off);
		drain->complete = false;
	}
	drain->phase = PHASE_DELIVERING;
}

/* Two looks, because libzmq gives a small buffer back just before it writes its copy. */
static void keep_delivering(struct drain *drain)
{
	struct peers *consumers = drain->network->results->peers;
	bool flushed = pipeline_end(drain->pipeline) && peers_flushed(consumers);
	drain->flushed_ticks = flushed ? drain->flushed_ticks + 1 : 0;
	if (drain->flushed_ticks <= 2)
		return;
	if (!peers_hold(consumers)) {
		log_error("there are too few file descriptors to hear from every consumer, so the "
			  "last results may be undelivered");
		drain->complete = false;
	}
	pipeline_close(drain->pipeline);
	drain->phase = PHASE_CONFIRMING;
}

/* A connection does not show what ZeroMQ had yet to write to it. If that was the last consumer,
 * all that was queued was its own. */
static void note_stranded(struct drain *drain)
{
	struct pipeline_state state = pipeline_state(drain->pipeline);
	uint64_t records = state.counters.records_stranded - drain->stranded;
	drain->stranded += records;
	if (records == 0 || state.consumers > 0)
		return;
	log_error("the last consumer left during the drain with %" PRIu64 " records undelivered",
		  records);
	drain->complete = false;
}

static void report_time_out(struct drain *drain)
{
	struct pipeline_state state = pipeline_state(drain->pipeline);
	size_t records = state.held_records + state.unsent.records;
	if (records > 0 || state.held_messages > 0)
		log_error("gave up draining: %zu records are undelivered (%zu held, %zu in "
			  "ZeroMQ's queues for %zu consumers)",
			  records, state.held_records, state.unsent.records, state.consumers);
	else
		log_error("gave up draining: %zu consumers have not taken the last results from "
			  "their sockets, which may be undelivered",
			  state.consumers);
}

static void on_tick(uv_timer_t *timer)
{
	struct drain *drain = timer->data;
	struct peers *consumers = drain->network->results->peers;
	uint64_t now = clock_now();
	note_stranded(drain);
	if (drain->phase == PHASE_READING)
		keep_reading(drain, now);
	if (drain->phase == PHASE_DELIVERING)
		keep_delivering(drain);
	bool finished = drain->phase == PHASE_CONFIRMING && peers_unconfirmed(consumers) == 0;
	if (!finished && now < drain->deadline)
		return;

	if (!finished)
		report_time_out(drain);
	uint64_t cut_off = peers_counts(consumers)->cut_off - drain->consumers_cut_off;
	if (cut_off > 0)
		log_error("%" PRIu64 " consumers left during the drain with results undelivered",
			  cut_off);
	uv_timer_stop(timer);
	drain->done(drain->context, drain->complete && finished && cut_off == 0);
}

struct drain *drain_start(uv_loop_t *loop, struct pipeline *pipeline,
			  const struct settings *settings,
			  void (*done)(void *context, bool complete), void *context)
{
	uint64_t now = clock_now();
	uint64_t timeout = MAX(settings->outputs[0].drain_timeout, SHORTEST_DRAIN_NS);
	bool router = settings->input.socket.kind == SOCKET_ROUTER;
	/* The last fifth is kept for delivering what has been read. */
	uint64_t reading = timeout - timeout / 5;
	struct network *network = pipeline_network(pipeline);
	struct drain *drain = memory_alloc(1, sizeof(*drain));
	*drain = (struct drain){
		.pipeline = pipeline,
		.network = network,
		.timer = handle_timer(loop, drain),
		.heard_at = now,
		.reading_deadline = now + (router ? MIN(reading, ROUTER_READING_NS) : reading),
		.deadline = now + timeout,
		.stranded = pipeline_state(pipeline).counters.records_stranded,
		.producers_cut_off = peers_counts(network->input.peers)->cut_off,
		.consumers_cut_off = peers_counts(network->results->peers)->cut_off,
		.router = router,
		.complete = true,
		.done = done,
		.context = context,
	};
	engine_hurry(pipeline_engine(pipeline));
	peers_hold(network->results->peers);
	uv_timer_start(drain->timer, on_tick, TICK_MS, TICK_MS);
	return drain;
}

void drain_give_up(struct drain *drain)
{
	/* Long enough for a drain that has nothing to wait for to end well. */
	uint64_t soon = clock_now() + QUIET_WITHOUT_PEERS_NS + 10 * (TICK_MS * NS_PER_MS);
	drain->reading_deadline =
		MIN(drain->reading_deadline, clock_now() + QUIET_WITHOUT_PEERS_NS);
	drain->deadline = MIN(drain->deadline, soon);
}

void drain_destroy(struct drain *drain)
{
	if (drain == NULL)
		return;
	handle_close(drain->timer);
	free(drain);
}
