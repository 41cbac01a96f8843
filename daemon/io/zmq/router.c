#include "io/zmq/router.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/table.h"
#include "io/zmq/outlet.h"

#define MAX_ID_SIZE 255

/* A client that takes over an id must not inherit the backlog of the connection that had it. */
struct client_key {
	int connection;
	unsigned char id[MAX_ID_SIZE];
};

/* Exists while libzmq holds replies for it. */
struct client {
	struct table_entry entry;
	struct client *next_spare;
	size_t unsent_bytes;
	struct client_key key;
};

struct router {
	struct outlet outlet;
	struct buffer_pool *buffers;
	size_t client_buffer;
	struct table clients;
	struct client *spares;
};

static struct client *find_client(struct router *router, struct message *message)
{
	zmq_msg_t *id = &message->frames[0];
	struct client_key key;
	key.connection = message->connection;
	size_t id_size = MIN(zmq_msg_size(id), MAX_ID_SIZE);
	memcpy(key.id, zmq_msg_data(id), id_size);
	size_t size = offsetof(struct client_key, id) + id_size;
	struct table_entry *entry = table_find(&router->clients, &key, size);
	if (entry != NULL)
		return CONTAINER_OF(entry, struct client, entry);
	struct client *client = router->spares ? router->spares : memory_alloc(1, sizeof(*client));
	router->spares = client->next_spare;
	memcpy(&client->key, &key, size);
	client->entry = (struct table_entry){.key = &client->key, .key_size = size};
	table_insert(&router->clients, &client->entry);
	return client;
}

static void forget_if_idle(struct router *router, struct client *client)
{
	if (client->unsent_bytes > 0)
		return;
	table_remove(&router->clients, &client->entry);
	client->next_spare = router->spares;
	router->spares = client;
}

static void on_returned(void *context, void *account, size_t bytes)
{
	struct client *client = account;
	client->unsent_bytes -= bytes;
	forget_if_idle(context, client);
}

static struct router *router_of(struct output *self)
{
	return CONTAINER_OF(self, struct router, outlet.output);
}

static enum outcome reply(struct router *router, const struct payload *payload, const char *status)
{
	struct message *message = payload->envelope;
	struct client *client = find_client(router, message);
	if (client->unsent_bytes >= router->client_buffer) {
		loans_collect(router->outlet.loans, false);
		client = find_client(router, message);
	}
	if (client->unsent_bytes >= router->client_buffer)
		return OUTCOME_CLIENT_STALLED;

	const struct parcel parcel = {
		.envelope = message,
		.emptied = MESSAGE_NO_FRAME,
		.buffer = payload->buffer,
		.size = message->by_reference ? 0 : payload->buffer->size,
		.records = payload->records,
		.extra = {status, strlen(status),
			  message->payload != MESSAGE_NO_FRAME ? message->payload : message->count},
	};
	if (!outlet_send(&router->outlet, &parcel, client)) {
		forget_if_idle(router, client);
		return OUTCOME_CLIENT_GONE;
	}
	client->unsent_bytes += parcel_footprint(&parcel);
	return OUTCOME_SENT;
}

static enum outcome router_write(struct output *self, const struct chunk *chunk, size_t *count)
{
	*count = 1;
	return reply(router_of(self), &chunk->payloads[SOURCE_RESULTS], "OK");
}

static void router_skip(struct output *self, const struct chunk *chunk)
{
	char status[512];
	snprintf(status, sizeof(status), "ERROR: %.500s", chunk->rejection);
	struct payload empty = {buffer_get(router_of(self)->buffers, 0),
				.envelope = chunk->payloads[SOURCE_RESULTS].envelope};
	REQUIRE(empty.buffer != NULL);
	reply(router_of(self), &empty, status);
	buffer_put(empty.buffer);
}

static bool router_ready(struct output *self, bool waiting UNUSED)
{
	loans_collect(router_of(self)->outlet.loans, false);
	return true;
}

/* The input reports the peers that were refused or dropped. */
static void router_state(struct output *self, struct output_state *state)
{
	struct outlet *outlet = &router_of(self)->outlet;
	state->peers.connected = peers_counts(outlet->channel->peers)->connected;
	state->unsent = loans_collect(outlet->loans, false);
}

static void router_destroy(struct output *self)
{
	struct router *router = router_of(self);
	channel_close(router->outlet.channel);
	loans_destroy(router->outlet.loans);
	table_finish(&router->clients, free);
	for (struct client *client; (client = router->spares) != NULL;) {
		router->spares = client->next_spare;
		free(client);
	}
	free(router);
}

struct output *router_create(struct flow *flow, struct channel *channel)
{
	static const struct output_ops ops = {
		.write = router_write,
		.skip = router_skip,
		.ready = router_ready,
		.begin_drain = outlet_begin_drain,
		.finish = outlet_finish,
		.give_up = outlet_give_up,
		.state = router_state,
		.destroy = router_destroy,
	};
	const struct flow_config *config = flow_config(flow);
	struct router *router = memory_alloc(1, sizeof(*router));
	router->outlet = (struct outlet){.output = {&ops, .takes_references = true},
					 .channel = channel,
					 .loans = loans_create(config->loop, on_returned, router)};
	router->buffers = flow_buffers(flow);
	router->client_buffer = config->settings->input.client_buffer;
	return &router->outlet.output;
}
