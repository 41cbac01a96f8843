/* One connection to a NATS cluster, and JetStream's requests over it. Any thread. Calls fail as a
 * broker's do. */
#pragma once

#include <jansson.h>
#include <nats/nats.h>

#include "io/broker.h"

#define JS_NO_MESSAGE 10037 /* Of the server's error codes, the one that becomes -ENOENT. */

struct connection {
	natsOptions *options;
	const char *first_server;
	pthread_mutex_t connecting;
	natsConnection
		*_Atomic nats; /* NULL until the first success; libnats reconnects by itself. */
	jsCtx *jetstream;
	atomic_bool interrupted;
	pthread_mutex_t retiring;
	struct retired *retired; /* Under that lock. */
};

/* Finish it on failure too. */
int connection_init(struct connection *self, const struct broker_config *config,
		    struct error *error);
void connection_finish(struct connection *self);

/* Fails unless there is a connection at present. */
int connection_require(struct connection *self, struct error *error);
void connection_interrupt(struct connection *self);

/* In place of natsSubscription_Destroy. Accepts NULL. */
void connection_unsubscribe(struct connection *self, natsSubscription *subscription);

/* Turns what libnats said about an action on a name into a code and a cause. */
int connection_check(struct connection *self, natsStatus status, const char *name,
		     struct error *error);

/* The same for JetStream's reply, which it frees. reply may be NULL. */
int connection_read_reply(natsMsg *message, const char *name, json_t **reply, struct error *error);

/* Asks $JS.API.VERB.NAME, or $JS.API.VERB if name is NULL. Takes the request, which may be NULL. */
int connection_ask(struct connection *self, const char *verb, const char *name, json_t *request,
		   json_t **reply, struct error *error);
