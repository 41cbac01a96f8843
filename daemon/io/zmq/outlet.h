/* What the pub, push and router outputs have in common: sending a message, and closing the socket
 * once its peers have everything. Loop thread only. */
#pragma once

#include "io/zmq/loans.h"
#include "io/zmq/parcel.h"

/* Set the first four and zero the rest. */
struct outlet {
	struct output output;
	struct channel *channel;
	struct loans *loans;
	struct output_label label;

	uint64_t cut_off_before; /* The counter when the drain began. */
	unsigned flushed_looks;
	bool draining, lost;
};

/* True once it is queued for a peer; false if the socket is full or it reached nobody. account, or
 * NULL, goes with the loan. */
bool outlet_send(struct outlet *outlet, const struct parcel *parcel, void *account);

/* Sends a copy instead, if it is one frame so small that a copy costs libzmq nothing. Nobody learns
 * whether that reached a subscriber, or when it left. False if it was not sent. */
bool outlet_send_copy(struct outlet *outlet, const struct parcel *parcel);

/* For struct output_ops. */
void outlet_begin_drain(struct output *self);
enum progress outlet_finish(struct output *self);
void outlet_give_up(struct output *self, size_t held_records);
