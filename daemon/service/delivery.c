#include "service/delivery.h"

#include "base/clock.h"

#define WAIT_WORTH_LOGGING (400 * NS_PER_MS)

static const struct {
	enum drop_reason reason;
	const char *text;
} drops[] = {
	[DELIVERY_NO_CONSUMER] = {DROP_NO_CONSUMER, "there is no consumer, and when_full = drop"},
	[DELIVERY_CONSUMER_FULL] = {DROP_CONSUMER_FULL,
				    "the consumers' queues are full, and when_full = drop"},
	[DELIVERY_UNWANTED] = {DROP_UNWANTED_TOPIC, "no subscriber wants their topic"},
	[DELIVERY_CLIENT_GONE] = {DROP_CLIENT_GONE, "their client has gone"},
	[DELIVERY_CLIENT_STALLED] = {DROP_CLIENT_STALLED,
				     "their client has left input.client_buffer of replies unread"},
};

/* libzmq does not say whose queue a buffer is in, so with several consumers this is too many. */
static void on_consumer_left(void *context, bool broken)
{
	static const char advice[] = "if it has ZeroMQ heartbeats, set its ZMQ_HEARTBEAT_IVL to 0";
	struct delivery_queue *queue = context;
	size_t records = buffer_pool_collect(queue->buffers, false).records;
	records = MAX(records, queue->unsent_before);
	queue->counters->records_stranded += records;
	if (records > 0)
		log_limited(
			&queue->leave_log,
			"a consumer left with %zu records in ZeroMQ's queues; its share of them "
			"is lost; %s",
			records, advice);
	else if (broken)
		log_limited(&queue->leave_log,
			    "a consumer left without reading its last results; %s", advice);
}

void delivery_init(struct delivery_queue *queue, uv_loop_t *loop, struct network *network,
		   const struct settings *settings)
{
	STAILQ_INIT(&queue->requests);
	if (settings->input.socket.kind == SOCKET_ROUTER) {
		queue->outlet = outlet_router_create(network->results, queue->buffers, settings);
		return;
	}
	queue->outlet = outlet_output_create(loop, network->results, queue->buffers, settings);
	queue->consumers = network->results->peers;
	peers_on_leave(queue->consumers, on_consumer_left, queue);
}

void delivery_finish(struct delivery_queue *queue)
{
	if (queue->outlet != NULL)
		queue->outlet->ops->destroy(queue->outlet);
}

void delivery_add(struct delivery_queue *queue, struct request *request)
{
	STAILQ_INSERT_TAIL(&queue->requests, request, link);
	queue->last = request;
}

void delivery_count_wait(struct delivery_queue *queue, uint64_t now)
{
	if (queue->awaiting != NULL && now > queue->wait_counted)
		queue->counters->output_wait_ns += now - queue->wait_counted;
	queue->wait_counted = MAX(now, queue->wait_counted);
}

static void begin_wait(struct delivery_queue *queue, enum delivery outcome, uint64_t now)
{
	if (queue->awaiting == NULL)
		queue->wait_began = queue->wait_counted = now;
	queue->awaiting = outcome == DELIVERY_AWAITS_CONSUMER ? "a consumer" : "a slow consumer";
}

static void end_wait(struct delivery_queue *queue, uint64_t now)
{
	delivery_count_wait(queue, now);
	if (queue->wait_logged)
		log_debug("results are flowing again after %.1f s",
			  clock_seconds(now - queue->wait_began));
	queue->awaiting = NULL;
	queue->wait_logged = false;
}

/* False if the request has to wait. */
static bool offer(struct delivery_queue *queue, struct request *request, uint64_t now)
{
	struct outlet *outlet = queue->outlet;
	if (request->rejection != NULL) {
		outlet->ops->reject(outlet, &request->message, request->job.count,
				    request->rejection);
		return true;
	}
	size_t records = request->message.result->records;
	enum delivery outcome = outlet->ops->send(outlet, &request->message);
	if (outcome == DELIVERY_AWAITS_CONSUMER || outcome == DELIVERY_AWAITS_ROOM) {
		begin_wait(queue, outcome, now);
		return false;
	}
	if (outcome == DELIVERY_SENT) {
		queue->counters->messages_out++;
		queue->counters->records_out += records;
		counters_note_latency(queue->counters, now - request->admitted_at);
	} else {
		queue->counters->dropped[drops[outcome].reason] += records;
		log_limited(&queue->drop_logs[drops[outcome].reason], "dropped %zu records: %s",
			    records, drops[outcome].text);
	}
	return true;
}

bool delivery_send(struct delivery_queue *queue, size_t most, uint64_t now)
{
	queue->unsent_before = buffer_pool_unsent(queue->buffers).records;
	size_t count = 0;
	for (struct request *request; count < most && (request = STAILQ_FIRST(&queue->requests));
	     count++) {
		size_t records = request->message.result->records;
		const struct request *next = STAILQ_NEXT(request, link);
		request->message.followed = count + 1 < most && next && next->rejection == NULL;
		if (request == queue->last)
			queue->last = NULL;
		if (!offer(queue, request, now))
			break;
		if (queue->awaiting != NULL)
			end_wait(queue, now);
		STAILQ_REMOVE_HEAD(&queue->requests, link);
		queue->release(queue->context, request, records);
	}
	return count > 0;
}

bool delivery_ready(struct delivery_queue *queue)
{
	bool waiting = queue->awaiting != NULL;
	bool may_retry = queue->outlet->ops->ready(queue->outlet, waiting);
	/* Any call on the socket can make libzmq discard a departed consumer's queue, after which
	 * it looks sent. So a departure during this turn is charged with what was unsent before it.
	 */
	if (queue->consumers != NULL && queue->unsent_before > 0)
		peers_catch_up(queue->consumers);
	queue->unsent_before = 0;
	return waiting ? may_retry : !STAILQ_EMPTY(&queue->requests);
}

void delivery_review(struct delivery_queue *queue)
{
	if (queue->awaiting == NULL || queue->wait_logged ||
	    clock_now() - queue->wait_began < WAIT_WORTH_LOGGING)
		return;
	queue->wait_logged = true;
	log_limited(&queue->wait_log,
		    "waiting for %s; results are kept, and the input will back up",
		    queue->awaiting);
}

bool delivery_end(struct delivery_queue *queue)
{
	return queue->outlet->ops->end(queue->outlet) &&
	       buffer_pool_collect(queue->buffers, false).bytes == 0;
}
