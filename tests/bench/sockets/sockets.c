#include "sockets.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

void fail(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	/* Other threads are still running, so exit handlers must not. */
	_Exit(EXIT_FAILURE);
}

void check_zmq(int result, const char *action)
{
	if (result < 0)
		fail("%s: %s", action, zmq_strerror(errno));
}

double parse_number(const char *name, const char *text, double min, double max)
{
	char *end;
	double value = strtod(text, &end);
	if (end == text || *end != '\0' || !(value >= min && value <= max))
		fail("%s must be a number from %g to %g, not '%s'", name, min, max, text);
	return value;
}

void parse_endpoints(struct endpoints *endpoints, char *list)
{
	endpoints->count = 0;
	while (list != NULL) {
		if (endpoints->count == MAX_ENDPOINTS)
			fail("more than %d endpoints", MAX_ENDPOINTS);
		endpoints->address[endpoints->count++] = strsep(&list, ",");
	}
}

void parse_peer_arguments(struct peer_arguments *arguments, int argc, char **argv)
{
	if (argc != 4)
		fail("usage: %s QUEUE INPUT[,INPUT...] OUTPUT[,OUTPUT...]", argv[0]);
	arguments->queue = (int)parse_number("QUEUE", argv[1], 1, 1e6);
	parse_endpoints(&arguments->inputs, argv[2]);
	parse_endpoints(&arguments->outputs, argv[3]);
}

void network_init(struct network *network, int threads)
{
	*network = (struct network){.context = zmq_ctx_new(), .threads = threads};
	if (network->context == NULL)
		fail("zmq_ctx_new: %s", zmq_strerror(errno));
	check_zmq(zmq_ctx_set(network->context, ZMQ_IO_THREADS, threads), "ZMQ_IO_THREADS");
}

void *network_socket(struct network *network, int type, int queue)
{
	void *socket = zmq_socket(network->context, type);
	if (socket == NULL)
		fail("zmq_socket: %s", zmq_strerror(errno));
	int linger = 0;
	check_zmq(zmq_setsockopt(socket, ZMQ_LINGER, &linger, sizeof(linger)), "ZMQ_LINGER");
	check_zmq(zmq_setsockopt(socket, ZMQ_SNDHWM, &queue, sizeof(queue)), "ZMQ_SNDHWM");
	check_zmq(zmq_setsockopt(socket, ZMQ_RCVHWM, &queue, sizeof(queue)), "ZMQ_RCVHWM");
	return socket;
}

static void take_next_thread(struct network *network, void *socket)
{
	uint64_t mask = UINT64_C(1) << (network->threads_used++ % network->threads);
	check_zmq(zmq_setsockopt(socket, ZMQ_AFFINITY, &mask, sizeof(mask)), "ZMQ_AFFINITY");
}

void network_bind(struct network *network, void *socket, const char *address)
{
	take_next_thread(network, socket);
	check_zmq(zmq_bind(socket, address), address);
}

void network_connect(struct network *network, void *socket, const char *address)
{
	take_next_thread(network, socket);
	check_zmq(zmq_connect(socket, address), address);
}
