#include "proto/client/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/client/envelope.h"
#include "proto/support.h"

#define EVENTS (ZMQ_EVENT_HANDSHAKE_SUCCEEDED | PORT_HANDSHAKE_FAILED | ZMQ_EVENT_DISCONNECTED)
#define RECONNECT_MS 25
#define BYTES_REQUEST_SIZE SUPPORT_MIB
#define REFERENCE_REQUEST_SIZE (16 * SUPPORT_MIB)
#define ALIGNMENT 16
#define REPLY_OVERHEAD 16384 /* Bytes that the daemon may charge for the other frames. */

static void restart_clock(struct link *link)
{
	link->due_ms = support_deadline(link->common->options.resend_ms);
}

static void take_back(struct link *link, bool by_reference)
{
	link->status.unanswered += work_take_back_all(&link->common->work, link, by_reference);
}

/* A new socket, unlike libzmq's own reconnection, leaves no old request queued for a new daemon. */
static void close_link(struct link *link)
{
	port_close(&link->port);
	take_back(link, false);
	link->state = LINK_CLOSED;
	link->connected = false;
	link->due_ms = support_deadline(RECONNECT_MS);
}

static void close_for(struct link *link, int rc)
{
	support_describe(&link->problem, "its socket failed: %s", zmq_strerror(-rc));
	close_link(link);
}

static void ask_layouts(struct link *link)
{
	link->state = LINK_ASKING;
	restart_clock(link);
	int rc = envelope_ask_layouts(&link->port);
	if (rc < 0)
		close_for(link, rc);
}

static int open_link(struct link *link, struct structpipe_error *error)
{
	/* The window bounds the queues. */
	int rc = port_open(&link->port, &link->common->context, ZMQ_DEALER, 0, EVENTS, error);
	if (rc == 0) {
		port_set(&link->port, ZMQ_RECONNECT_IVL, RECONNECT_MS);
		port_set(&link->port, ZMQ_RECONNECT_IVL_MAX, 10 * RECONNECT_MS);
		rc = port_connect(&link->port, &link->common->context, link->endpoint, link->index,
				  error);
	}
	if (rc < 0) {
		close_link(link);
		return rc;
	}
	terms_finish(&link->terms);
	ask_layouts(link);
	return 0;
}

int link_init(struct link *link, struct link_common *common, size_t index, const char *endpoint,
	      struct structpipe_error *error)
{
	*link = (struct link){.common = common, .index = index, .endpoint = strdup(endpoint)};
	sharing_init(&link->sharing);
	support_describe(&link->problem, "cannot connect");
	return link->endpoint != NULL ? open_link(link, error) : support_no_memory(error);
}

void link_finish(struct link *link)
{
	port_close(&link->port);
	sharing_reset(&link->sharing);
	terms_finish(&link->terms);
	free(link->endpoint);
}

static bool begins_with(struct structpipe_frame frame, const char *text)
{
	return frame.size >= strlen(text) && memcmp(frame.data, text, strlen(text)) == 0;
}

static bool is_ok(const struct envelope_reply *reply)
{
	return reply->status.size == 2 && begins_with(reply->status, "OK");
}

static int accept_terms(struct link *link, const struct envelope_reply *reply)
{
	struct link_common *common = link->common;
	struct structpipe_error *problem = &link->problem;
	if (!is_ok(reply))
		return support_fail(problem, EPROTO, "it did not tell its layouts: %.*s",
				    (int)MIN(reply->status.size, 512),
				    (const char *)reply->status.data);
	int rc = terms_parse(&link->terms, reply->payload, problem);
	if (rc < 0 || (rc = terms_check_wanted(&link->terms, &common->options, problem)) < 0)
		return rc;
	if (link->terms.max_message < link->terms.layouts.in_size)
		return support_fail(problem, EPROTO, "its input.max_message is less than a record");
	if (common->first.root != NULL)
		return terms_check_same(&link->terms, &common->first, problem);
	common->work.out_size = link->terms.layouts.out_size;
	common->work.most_results = link->terms.layouts.most_results;
	return terms_parse(&common->first, reply->payload, problem);
}

static void on_layouts(struct link *link, const struct envelope_reply *reply)
{
	if (link->state != LINK_ASKING)
		return;
	link->state = accept_terms(link, reply) == 0 ? LINK_READY : LINK_REFUSED;
	const struct sharing *sharing = &link->sharing;
	bool sound = link->state == LINK_READY && sharing->fd >= 0 && !sharing->unusable &&
		     strcmp(sharing->instance, link->terms.instance) == 0;
	if (!sound && work_load(&link->common->work, link).references == 0)
		sharing_reset(&link->sharing);
}

/* Where a piece's records are, and where its results go. */
struct place {
	const char *in;
	char *out;
	const struct region *in_region, *out_region; /* NULL outside shared memory. */
};

static struct place place_of(const struct link *link, const struct piece *piece)
{
	const struct structpipe_layouts *layouts = &link->common->first.layouts;
	const struct region_list *regions = &link->common->regions;
	struct place place = {
		.in = piece->job->in + piece->first * layouts->in_size,
		.out = piece->job->out + piece->first * terms_slot_size(layouts),
	};
	place.in_region = region_find(regions, place.in, piece->count * layouts->in_size);
	place.out_region = region_find(regions, place.out, piece->count * terms_slot_size(layouts));
	return place;
}

static void reject(struct link *link, struct piece *piece, int status, const char *cause,
		   size_t length)
{
	struct structpipe_error error;
	support_describe(&error, "%s, records %zu to %zu: %.*s", link->endpoint, piece->first,
			 piece->first + piece->count - 1, (int)MIN(length, 512), cause);
	piece->by_reference = false;
	work_fail(&link->common->work, piece->job, status, error.message);
}

static void take_results(struct link *link, struct piece *piece, const struct envelope_reply *reply)
{
	const struct structpipe_layouts *layouts = &link->common->first.layouts;
	size_t size = reply->payload.size;
	uint64_t kept = reply->in_place ? reply->records : size / layouts->out_size;
	/* A proxy, or a quick restart, can put another daemon behind the same connection. */
	if (reply->fingerprint != layouts->out_fingerprint) {
		static const char cause[] = "the results have another layout than the daemon gave";
		reject(link, piece, -EPROTO, cause, strlen(cause));
		return;
	}
	size_t most = piece->count * layouts->most_results;
	if (size % layouts->out_size != 0 || kept > most || (kept < most && !layouts->filter)) {
		static const char cause[] = "the reply has the wrong number of results";
		reject(link, piece, -EPROTO, cause, strlen(cause));
		return;
	}
	if (!reply->in_place && size > 0)
		memcpy(place_of(link, piece).out, reply->payload.data, size);
	link->status.answered++;
	link->status.by_reference += piece->by_reference;
	work_complete(&link->common->work, piece, kept);
}

static void on_reply(struct link *link, const struct envelope_reply *reply)
{
	struct piece *piece = work_find(&link->common->work, reply->tag.piece);
	if (piece == NULL)
		return;
	/* A late answer is as good as any, unless shared memory has been lent to another since. */
	bool latest = reply->tag.attempt == (uint64_t)piece->attempts;
	if (!latest && (piece->by_reference || reply->in_place || !is_ok(reply)))
		return;
	if (is_ok(reply)) {
		take_results(link, piece, reply);
	} else if (!begins_with(reply->status, WIRE_STALE_TOKEN_STATUS)) {
		reject(link, piece, -EBADMSG, reply->status.data, reply->status.size);
	} else if (piece->owner == link) {
		struct place place = place_of(link, piece);
		sharing_detach(&link->sharing, place.in_region);
		sharing_detach(&link->sharing, place.out_region);
		link->status.unanswered++;
		work_take_back(&link->common->work, piece);
	}
}

/* Returns whether the connection has ended. */
static bool read_events(struct link *link)
{
	bool ended = false;
	for (struct port_event event; port_next_event(&link->port, &event);) {
		if (event.kind == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
			link->connected = true;
			if (link->state == LINK_ASKING)
				support_describe(&link->problem, "it has not told its layouts");
		} else {
			ended = true;
			support_describe(
				&link->problem, "%s",
				link->connected ? "the connection was lost"
						: PORT_HANDSHAKE_HINT
					"; a client needs a daemon with input.socket = router");
		}
	}
	return ended;
}

static void read_socket(struct link *link)
{
	bool ended = read_events(link);
	struct port_message *message = &link->common->received;
	int rc;
	while ((rc = port_receive(&link->port, message)) == 0) {
		struct envelope_reply reply;
		if (!envelope_read(message, &link->terms, &reply))
			continue;
		if (!reply.is_layout)
			on_reply(link, &reply);
		else if (!ended)
			on_layouts(link, &reply);
		restart_clock(link);
	}
	if (rc != -EAGAIN)
		close_for(link, rc);
	else if (ended)
		close_link(link);
}

/* A silent daemon may only be slow, so its socket stays and its late replies count. It gets no more
 * work until it has answered a layout request, and with that everything before. */
static void on_due(struct link *link)
{
	if (link->state == LINK_CLOSED) {
		open_link(link, &link->problem);
	} else if (link->state == LINK_ASKING && link->connected) {
		ask_layouts(link);
	} else if (link->state == LINK_READY && work_load(&link->common->work, link).pieces > 0) {
		support_describe(&link->problem, "it has gone silent");
		take_back(link, false);
		ask_layouts(link);
	}
}

void link_update(struct link *link)
{
	if (link->state != LINK_CLOSED)
		read_socket(link);
	sharing_update(&link->sharing);
	if (sharing_ended(&link->sharing)) {
		take_back(link, true);
		sharing_reset(&link->sharing);
	}
	if (support_now_ms() >= link->due_ms)
		on_due(link);
}

/* The daemon drops the replies of a client for whom it holds client_buffer bytes. Half of that is
 * for results, whose buffers may be twice their size, and half for each reply's overhead. */
static size_t records_in_flight(const struct link *link)
{
	const struct structpipe_layouts *layouts = &link->terms.layouts;
	return MAX(link->terms.client_buffer / 4 / (terms_slot_size(layouts) + layouts->filter), 1);
}

static size_t window_of(const struct link *link)
{
	size_t replies = MAX(link->terms.client_buffer / 2 / REPLY_OVERHEAD, 1);
	return MIN((size_t)link->common->options.window, MIN(replies, records_in_flight(link)));
}

size_t link_room(const struct link *link)
{
	if (link->state != LINK_READY || link->sharing.asking != NULL)
		return 0;
	size_t sent = work_load(&link->common->work, link).pieces;
	return window_of(link) - MIN(sent, window_of(link));
}

static size_t request_limit(const struct link *link, bool by_reference, bool in_place)
{
	const struct structpipe_layouts *layouts = &link->terms.layouts;
	size_t size = link->common->options.request_size;
	if (size == 0)
		size = by_reference ? REFERENCE_REQUEST_SIZE : BYTES_REQUEST_SIZE;
	size_t limit = size / MAX(layouts->in_size, terms_slot_size(layouts));
	limit = MIN(limit, link->terms.max_message / layouts->in_size);
	if (!in_place)
		limit = MIN(limit, records_in_flight(link) / window_of(link));
	/* Keeps the next piece as well aligned as this one, whatever the records' size. */
	return limit > ALIGNMENT ? limit - limit % ALIGNMENT : MAX(limit, 1);
}

void link_send(struct link *link, struct piece *piece)
{
	struct work *work = &link->common->work;
	struct job *job = piece->job;
	struct place place = place_of(link, piece);
	struct wire_reference reference = {0};
	struct sharing *sharing = &link->sharing;
	const struct terms *terms = &link->terms;
	if (!sharing_prepare(sharing, terms, place.in_region))
		return;
	bool by_reference =
		sharing_locate(sharing, terms, place.in_region, place.in, &reference.in);
	if (by_reference && !sharing_prepare(sharing, terms, place.out_region))
		return;
	bool in_place = by_reference &&
			sharing_locate(sharing, terms, place.out_region, place.out, &reference.out);

	if (work_load(work, link).pieces == 0)
		restart_clock(link);
	if (!work_assign(work, piece, request_limit(link, by_reference, in_place), link,
			 by_reference)) {
		work_fail(work, job, -ENOMEM, "out of memory");
		return;
	}
	reference.records = piece->count;
	if (in_place && terms->layouts.most_results > 1)
		reference.room = piece->count * terms->layouts.most_results;
	/* The payload is copied: libzmq could hold a resent one after its job is over. */
	struct envelope_request request = {
		.tag = {piece->id, (uint64_t)piece->attempts},
		.payload = {place.in,
			    by_reference ? 0 : piece->count * link->terms.layouts.in_size},
		.params = {job->params, job->params_size},
		.reference = by_reference ? &reference : NULL,
	};
	int rc = envelope_send(&link->port, &link->terms, &request);
	if (rc < 0) {
		work_take_back(work, piece);
		close_for(link, rc);
	}
}
