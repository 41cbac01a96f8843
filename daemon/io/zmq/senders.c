#include "io/zmq/senders.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "proto/port.h"

#define HEADING_SIZE 48
#define CLEARED_SLOTS 31
#define CLEARED_BYTES KIB /* Beside a larger payload, the look at its properties costs little. */

struct sender {
	/* The start of its announcement, which tells it from the next to get its descriptor. */
	char heading[HEADING_SIZE];
	struct announcement placement; /* Without fields. */
	enum fit fit;
	char *cause;
	bool reported;
};

struct senders {
	struct announcement ours;
	struct sender *by_descriptor;
	size_t count;
	/* A small message of each of some connections in which there is nothing to find. */
	zmq_msg_t cleared[CLEARED_SLOTS];
};

struct senders *senders_create(const struct layout *ours)
{
	struct senders *senders = memory_alloc(1, sizeof(*senders));
	announcement_init(&senders->ours, ours, SETTING_LAST_FRAME);
	for (size_t i = 0; i < CLEARED_SLOTS; i++)
		zmq_msg_init(&senders->cleared[i]);
	return senders;
}

void senders_destroy(struct senders *senders)
{
	if (senders == NULL)
		return;
	for (size_t i = 0; i < senders->count; i++)
		free(senders->by_descriptor[i].cause);
	for (size_t i = 0; i < CLEARED_SLOTS; i++)
		zmq_msg_close(&senders->cleared[i]);
	free(senders->by_descriptor);
	announcement_finish(&senders->ours);
	free(senders);
}

static struct sender *sender_of(struct senders *senders, const zmq_msg_t *frame)
{
	size_t index = (size_t)MAX(zmq_msg_get(frame, ZMQ_SRCFD), 0);
	if (index >= senders->count)
		senders->by_descriptor =
			memory_resize(senders->by_descriptor, index + 1, sizeof(struct sender));
	while (index >= senders->count)
		senders->by_descriptor[senders->count++] = (struct sender){0};
	return &senders->by_descriptor[index];
}

static void judge(struct sender *sender, const struct announcement *ours, const char *text)
{
	free(sender->cause);
	*sender = (struct sender){.fit = FIT_GOOD};
	snprintf(sender->heading, sizeof(sender->heading), "%.*s", HEADING_SIZE - 1, text);
	struct announcement theirs;
	struct error cause;
	if (announcement_parse(&theirs, text))
		sender->fit = fit_compare(ours, &theirs, FIT_WE_READ, &cause);
	if (sender->fit != FIT_GOOD)
		sender->cause = memory_strdup(cause.text);
	sender->placement.payload_frame = theirs.payload_frame;
	announcement_finish(&theirs);
}

/* zmq_msg_gets costs a tenth of a tiny message's way through the daemon. A zmq_msg_t starts with
 * the address of its connection's properties, which no other can get while a message holds them. */
static uintptr_t properties_of(const zmq_msg_t *frame)
{
	uintptr_t address = 0;
	memcpy(&address, frame, sizeof(address));
	return address;
}

struct finding senders_check(struct senders *senders, zmq_msg_t *payload, size_t index,
			     size_t frames)
{
	struct finding finding = {.fit = FIT_GOOD};
	zmq_msg_t *cleared = &senders->cleared[properties_of(payload) % CLEARED_SLOTS];
	if (properties_of(cleared) == properties_of(payload) || zmq_msg_size(payload) == 0)
		return finding;
	const char *text = zmq_msg_gets(payload, PORT_ANNOUNCEMENT);
	struct sender *sender = text != NULL ? sender_of(senders, payload) : NULL;
	if (sender != NULL && strncmp(sender->heading, text, HEADING_SIZE - 1) != 0)
		judge(sender, &senders->ours, text);
	if (sender == NULL || sender->fit == FIT_GOOD) {
		if (zmq_msg_size(payload) <= CLEARED_BYTES)
			zmq_msg_copy(cleared, payload);
		return finding;
	}
	if (announcement_payload(&sender->placement, frames) != index)
		return finding;
	finding = (struct finding){sender->fit, sender->cause, !sender->reported};
	sender->reported = true;
	return finding;
}
