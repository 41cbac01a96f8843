/* Replies to a router's clients. It never waits, so one client cannot stall the others. */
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
	struct channel *channel;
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

static void on_returned(void *context, const struct buffer *buffer)
{
	struct client *client = buffer->account;
	client->unsent_bytes -= buffer->charge;
	forget_if_idle(context, client);
}

static enum delivery reply(struct outlet *self, struct message *message, const char *text)
{
	struct router *router = CONTAINER_OF(self, struct router, outlet);
	struct client *client = find_client(router, message);
	if (client->unsent_bytes >= router->client_buffer) {
		buffer_pool_collect(router->buffers, false);
		client = find_client(router, message);
	}
	if (client->unsent_bytes >= router->client_buffer)
		return DELIVERY_CLIENT_STALLED;

	int index = message->payload != MESSAGE_NO_FRAME ? message->payload : message->count;
	struct extra_frame status = {text, strlen(text), index};
	struct buffer *result = message->result;
	result->account = client;
	if (message_send(message, router->channel, &status) != 0) {
		forget_if_idle(router, client);
		return DELIVERY_CLIENT_GONE;
	}
	client->unsent_bytes += result->charge;
	return DELIVERY_SENT;
}

static enum delivery router_send(struct outlet *self, struct message *message)
{
	return reply(self, message, "OK");
}

static void router_reject(struct outlet *self, struct message *message, size_t records UNUSED,
			  const char *cause)
{
	char text[512];
	snprintf(text, sizeof(text), "ERROR: %.500s", cause);
	reply(self, message, text);
}

static bool router_ready(struct outlet *self UNUSED, bool waiting UNUSED)
{
	return true;
}

static bool router_end(struct outlet *self UNUSED)
{
	return true;
}

static void router_destroy(struct outlet *self)
{
	struct router *router = CONTAINER_OF(self, struct router, outlet);
	buffer_pool_collect(router->buffers, false);
	table_finish(&router->clients, free);
	for (struct client *client; (client = router->spares) != NULL;) {
		router->spares = client->next_spare;
		free(client);
	}
	free(router);
}

struct outlet *outlet_router_create(struct channel *channel, struct buffer_pool *buffers,
				    const struct settings *settings)
{
	static const struct outlet_ops ops = {
		.send = router_send,
		.reject = router_reject,
		.ready = router_ready,
		.end = router_end,
		.destroy = router_destroy,
	};
	struct router *router = memory_alloc(1, sizeof(*router));
	router->outlet.ops = &ops;
	router->channel = channel;
	router->buffers = buffers;
	router->client_buffer = settings->input.client_buffer;
	buffer_pool_on_return(buffers, on_returned, router);
	return &router->outlet;
}
