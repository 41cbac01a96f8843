/* What the kernel knows of a connection. For a descriptor that is not one, the answer is no, or 0.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

size_t connection_unsent(int fd);
size_t connection_unread(int fd);

/* Whether a tcp connection that the peer has left had bytes that it did not read. */
bool connection_lost_bytes(int fd);

/* Whether a tcp peer's host has acknowledged nothing for ns, although it was asked several times.
 * The host of a peer that merely does not read still answers. */
bool connection_is_dead(int fd, uint64_t ns);
