#include "io/zmq/subscriptions.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "io/zmq/zmq_util.h"

#define MAX_CHANGES_PER_READ 4096

struct prefix {
	struct table_entry entry;
	uint64_t number;
};

/* A set rather than a count, because libzmq also passes on cancellations of unknown prefixes. */
static void apply(struct subscriptions *subscriptions, const unsigned char *change, size_t size)
{
	if (size == 0 || change[0] > 1)
		return;
	struct table_entry *entry = table_find(&subscriptions->prefixes, change + 1, size - 1);
	if (change[0] == 1 && entry == NULL) {
		struct prefix *prefix = memory_alloc(1, sizeof(*prefix) + size);
		prefix->number = subscriptions->added++;
		entry = &prefix->entry;
		entry->key = memcpy(prefix + 1, change + 1, size - 1);
		entry->key_size = size - 1;
		table_insert(&subscriptions->prefixes, entry);
		subscriptions->longest = MAX(subscriptions->longest, entry->key_size);
	} else if (change[0] == 0 && entry != NULL) {
		table_remove(&subscriptions->prefixes, entry);
		free(entry);
	}
}

void subscriptions_read(struct subscriptions *subscriptions, struct channel *channel)
{
	zmq_msg_t frame;
	zmq_msg_init(&frame);
	for (int i = 0; i < MAX_CHANGES_PER_READ && (channel_events(channel) & ZMQ_POLLIN); i++) {
		channel->stale = true;
		if (zmq_util_receive(channel->socket, &frame))
			apply(subscriptions, zmq_msg_data(&frame), zmq_msg_size(&frame));
	}
	zmq_msg_close(&frame);
}

static bool is_older(const struct table_entry *entry, void *since)
{
	return CONTAINER_OF(entry, struct prefix, entry)->number < *(const uint64_t *)since;
}

bool subscriptions_match(const struct subscriptions *subscriptions, const void *topic, size_t size,
			 uint64_t since)
{
	return table_find_prefix(&subscriptions->prefixes, topic, MIN(size, subscriptions->longest),
				 is_older, &since) != NULL;
}

void subscriptions_finish(struct subscriptions *subscriptions)
{
	table_finish(&subscriptions->prefixes, free);
}
