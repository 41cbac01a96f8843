/* libzmq's calls without their traps: none blocks, a signal fails none, and a failure that only a
 * bug of ours could cause aborts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <zmq.h>

/* With no linger. */
void *zmq_util_socket(void *context, int type);

int zmq_util_get(void *socket, int option);
void zmq_util_set(void *socket, int option, int value);
void zmq_util_set_bytes(void *socket, int option, const void *value, size_t size);

/* False when nothing is waiting. frame must be initialised. */
bool zmq_util_receive(void *socket, zmq_msg_t *frame);

/* 0 or a negative errno. frame is left empty either way. */
int zmq_util_send(void *socket, zmq_msg_t *frame, bool more);
int zmq_util_send_bytes(void *socket, const void *bytes, size_t size, bool more);

/* Waits for the I/O threads; every socket must have been closed. */
void zmq_util_terminate(void *context);
