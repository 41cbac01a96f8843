#include "io/zmq/zmq_util.h"

#include <errno.h>
#include <string.h>

#include "base/util.h"

void *zmq_util_socket(void *context, int type)
{
	void *socket = zmq_socket(context, type);
	REQUIRE(socket != NULL);
	zmq_util_set(socket, ZMQ_LINGER, 0);
	return socket;
}

int zmq_util_get(void *socket, int option)
{
	int value = 0;
	size_t size = sizeof(value);
	while (zmq_getsockopt(socket, option, &value, &size) != 0)
		REQUIRE(errno == EINTR);
	return value;
}

void zmq_util_set(void *socket, int option, int value)
{
	zmq_util_set_bytes(socket, option, &value, sizeof(value));
}

void zmq_util_set_bytes(void *socket, int option, const void *value, size_t size)
{
	REQUIRE(zmq_setsockopt(socket, option, value, size) == 0);
}

bool zmq_util_receive(void *socket, zmq_msg_t *frame)
{
	while (zmq_msg_recv(frame, socket, ZMQ_DONTWAIT) < 0) {
		if (errno != EINTR)
			return false;
	}
	return true;
}

int zmq_util_send(void *socket, zmq_msg_t *frame, bool more)
{
	while (zmq_msg_send(frame, socket, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0)) < 0) {
		int code = errno;
		if (code == EINTR)
			continue;
		zmq_msg_close(frame);
		zmq_msg_init(frame);
		return -code;
	}
	return 0;
}

int zmq_util_send_bytes(void *socket, const void *bytes, size_t size, bool more)
{
	zmq_msg_t frame;
	REQUIRE(zmq_msg_init_size(&frame, size) == 0);
	memcpy(zmq_msg_data(&frame), bytes, size);
	return zmq_util_send(socket, &frame, more);
}

void zmq_util_terminate(void *context)
{
	while (zmq_ctx_term(context) != 0)
		REQUIRE(errno == EINTR);
}
