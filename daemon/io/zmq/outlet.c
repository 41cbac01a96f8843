#include "io/zmq/outlet.h"

#include <inttypes.h>

#include "base/log.h"
#include "io/zmq/zmq_util.h"

static struct outlet *outlet_of(struct output *output)
{
	return CONTAINER_OF(output, struct outlet, output);
}

/* Frames go as copies, which share their bytes, so that the message can be sent again. */
static int send_frame(void *socket, const struct parcel *parcel, int index, bool more)
{
	if (parcel->fingerprint != NULL && index == parcel->envelope->fingerprint)
		return zmq_util_send_bytes(socket, parcel->fingerprint, WIRE_FINGERPRINT_SIZE,
					   more);
	zmq_msg_t copy;
	zmq_msg_init(&copy);
	if (index != parcel->emptied)
		zmq_msg_copy(&copy, &parcel->envelope->frames[index]);
	return zmq_util_send(socket, &copy, more);
}

bool outlet_send(struct outlet *outlet, const struct parcel *parcel, void *account)
{
	const struct message *envelope = parcel->envelope;
	void *socket = outlet->channel->socket;
	outlet->channel->stale = true;
	int carrier =
		envelope->payload != MESSAGE_NO_FRAME ? envelope->payload : envelope->count - 1;
	int end = envelope->count + (parcel->extra.bytes != NULL);
	zmq_msg_t lent;
	struct loan *loan = loans_begin(outlet->loans, parcel->buffer, parcel->size, &lent);

	/* Once the first is taken the rest must follow, even if the peer goes and libzmq drops
	 * them. */
	for (int at = parcel->first, index = at; at < end; at++) {
		bool more = at + 1 < end;
		int rc = 0;
		if (parcel->extra.bytes != NULL && at == parcel->extra.index)
			rc = zmq_util_send_bytes(socket, parcel->extra.bytes, parcel->extra.size,
						 more);
		else if (index++ == carrier)
			rc = zmq_util_send(socket, &lent, more);
		else
			rc = send_frame(socket, parcel, index - 1, more);
		if (rc != 0 && at == parcel->first)
			break;
	}
	zmq_msg_close(&lent);
	return loans_end(loan, (struct unsent){parcel_footprint(parcel), parcel->records}, account);
}

bool outlet_send_copy(struct outlet *outlet, const struct parcel *parcel)
{
	if (parcel->envelope->count > parcel->first + 1 || parcel->extra.bytes != NULL ||
	    parcel->size > MESSAGE_INLINE_BYTES)
		return false;
	outlet->channel->stale = true;
	if (zmq_util_send_bytes(outlet->channel->socket, parcel->buffer->data, parcel->size,
				false) != 0)
		return false;
	loans_note_copy(outlet->loans, (struct unsent){sizeof(zmq_msg_t), parcel->records});
	return true;
}

void outlet_begin_drain(struct output *self)
{
	struct outlet *outlet = outlet_of(self);
	outlet->draining = true;
	outlet->cut_off_before = peers_counts(outlet->channel->peers)->cut_off;
	peers_hold(outlet->channel->peers);
}

/* Several looks, because libzmq gives a small buffer back just before it writes its copy. */
static void close_if_flushed(struct outlet *outlet)
{
	struct peers *peers = outlet->channel->peers;
	bool flushed = loans_collect(outlet->loans, false).bytes == 0 && peers_flushed(peers);
	outlet->flushed_looks = flushed ? outlet->flushed_looks + 1 : 0;
	if (outlet->flushed_looks <= 2)
		return;
	if (!peers_hold(peers)) {
		log_error(
			"%sthere are too few file descriptors to hear from every consumer, so the "
			"last results may be undelivered",
			outlet->label.text);
		outlet->lost = true;
	}
	channel_close(outlet->channel);
}

static void report_cut_off(struct outlet *outlet)
{
	uint64_t cut_off = peers_counts(outlet->channel->peers)->cut_off - outlet->cut_off_before;
	if (cut_off == 0)
		return;
	log_error("%s%" PRIu64 " consumers left during the drain with results undelivered",
		  outlet->label.text, cut_off);
	outlet->lost = true;
}

enum progress outlet_finish(struct output *self)
{
	struct outlet *outlet = outlet_of(self);
	if (outlet->channel->socket != NULL)
		close_if_flushed(outlet);
	if (outlet->channel->socket != NULL || peers_unconfirmed(outlet->channel->peers) > 0)
		return PROGRESS_WAITING;
	report_cut_off(outlet);
	return outlet->lost ? PROGRESS_LOST : PROGRESS_DONE;
}

void outlet_give_up(struct output *self, size_t held_records)
{
	struct outlet *outlet = outlet_of(self);
	size_t unsent = loans_collect(outlet->loans, false).records;
	size_t consumers = peers_counts(outlet->channel->peers)->connected;
	if (held_records + unsent > 0)
		log_error("%sgave up draining: %zu records are undelivered (%zu held, %zu in "
			  "ZeroMQ's queues for %zu consumers)",
			  outlet->label.text, held_records + unsent, held_records, unsent,
			  consumers);
	else
		log_error("%sgave up draining: %zu consumers have not taken the last results from "
			  "their sockets, which may be undelivered",
			  outlet->label.text, consumers);
	report_cut_off(outlet);
}
