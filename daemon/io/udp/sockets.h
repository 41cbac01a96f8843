/* UDP sockets for udp:// endpoints, unicast or multicast. These calls may block to look up a name.
 */
#pragma once

#include "settings/settings.h"

/* Returns a descriptor that does not block, or a negative errno. Logs where it listens. */
int udp_listen(const struct setting_text *endpoint, const struct input_settings *settings,
	       struct error *error);

/* The same for sending to what listens at endpoint, which blocks. interface may be NULL. */
int udp_connect(const char *endpoint, const char *interface, struct error *error);

/* How many datagrams the kernel has dropped on a socket, modulo 2^32. */
uint32_t udp_drops(int fd);
