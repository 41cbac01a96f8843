/* The limit: what the sockets carry with no transform at all. Each lane receives a message, copies
 * it once, as any pipeline must to stage it, and sends as many bytes as the results would take. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "records.h"
#include "sockets.h"

struct lane {
	void *input, *output;
};

static void *relay(void *argument)
{
	const struct lane *lane = argument;
	char *staging = NULL;
	size_t capacity = 0;
	zmq_msg_t message;
	zmq_msg_init(&message);
	for (;;) {
		check_zmq(zmq_msg_recv(&message, lane->input, 0), "receive");
		size_t size = zmq_msg_size(&message);
		if (staging == NULL || size > capacity) {
			free(staging);
			capacity = size;
			staging = malloc(capacity);
			if (staging == NULL)
				fail("no memory for %zu bytes", capacity);
		}
		memcpy(staging, zmq_msg_data(&message), size);
		size_t result_size = size / sizeof(struct particle) * sizeof(struct point);
		check_zmq(zmq_send(lane->output, staging, result_size, 0), "send");
	}
	return NULL;
}

int main(int argc, char **argv)
{
	struct peer_arguments arguments;
	parse_peer_arguments(&arguments, argc, argv);
	int count = arguments.inputs.count;
	if (arguments.outputs.count != count)
		fail("each lane needs one input and one output");

	struct network network;
	network_init(&network, 2 * count);
	struct lane lanes[MAX_ENDPOINTS];
	for (int i = 0; i < count; i++) {
		lanes[i].input = network_socket(&network, ZMQ_PULL, arguments.queue);
		lanes[i].output = network_socket(&network, ZMQ_PUSH, arguments.queue);
		network_bind(&network, lanes[i].input, arguments.inputs.address[i]);
		network_bind(&network, lanes[i].output, arguments.outputs.address[i]);
		pthread_t thread;
		int result = pthread_create(&thread, NULL, relay, &lanes[i]);
		if (result != 0)
			fail("pthread_create: %s", strerror(result));
	}
	fputs("ready\n", stderr);
	for (;;)
		pause();
}
