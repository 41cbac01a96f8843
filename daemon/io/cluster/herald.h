/* The thread that sets a group up at the broker, and then carries its members' beats. */
#pragma once

#include <uv.h>

#include "io/broker.h"

struct herald;

/* Tries first on the caller's thread, for some seconds if a server is there. The handle is woken
 * when there is something to hear, or a failure. */
int herald_start(struct broker *broker, const struct input_settings *settings, uv_async_t *wake,
		 struct herald **herald, struct error *error);

/* Sends what it was last given, interrupts the broker and waits for the thread. Accepts NULL. */
void herald_destroy(struct herald *herald);

/* Takes the text. */
void herald_announce(struct herald *herald, char *text);

/* The oldest beat that has come, for the caller to free; or NULL. */
char *herald_next(struct herald *herald);

/* 0, or why it has given up. */
int herald_failure(const struct herald *herald, struct error *error);
