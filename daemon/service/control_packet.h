/* A packet on the control socket, which may bring a descriptor. Neither call blocks. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

/* Takes the reply; passed may be -1. A client that does not read its replies loses them. */
void control_packet_send(int fd, json_t *reply, int passed);

/* *passed is the one descriptor that there is room for, or -1; the kernel closes any others. */
ssize_t control_packet_receive(int fd, void *packet, size_t size, int *passed);
