#include "io/zmq/network.h"

#include <string.h>

#include "base/cores.h"
#include "base/handle.h"
#include "io/zmq/zmq_util.h"
#include "proto/port.h"

/* Beyond these, more threads stopped adding throughput. */
#define MAX_AUTO_INPUT_THREADS 8
#define MAX_AUTO_OUTPUT_THREADS 4

static unsigned thread_count(const struct socket_settings *settings, unsigned from_cores)
{
	if (settings->io_threads != SETTING_AUTO)
		return (unsigned)settings->io_threads;
	return MAX(MAX((unsigned)(settings->bind.count + settings->connect.count), from_cores), 1);
}

static void limit_frames(void *socket, int64_t bytes)
{
	zmq_util_set_bytes(socket, ZMQ_MAXMSGSIZE, &bytes, sizeof(bytes));
}

static void configure_input(void *socket, const struct input_settings *input)
{
	zmq_util_set(socket, ZMQ_HEARTBEAT_IVL, (int)handle_ms(input->heartbeat));
	/* An answer would wait behind the producer's messages, so none is expected. */
	zmq_util_set(socket, ZMQ_HEARTBEAT_TIMEOUT, 0);
	zmq_util_set(socket, ZMQ_RCVHWM, input->socket.queue);
	/* Only a backstop: libzmq enforces it by dropping the connection and all that it holds. */
	limit_frames(socket, (int64_t)MAX(4 * input->max_message, GIB));
	/* A limit would drop subscriptions, and a router bounds its replies in bytes instead. */
	zmq_util_set(socket, ZMQ_SNDHWM, 0);
	if (input->socket.kind == SOCKET_ROUTER) {
		zmq_util_set(socket, ZMQ_ROUTER_MANDATORY, 1);
		zmq_util_set(socket, ZMQ_ROUTER_HANDOVER, 1);
	}
	if (input->socket.kind == SOCKET_SUB && input->subscribe.count == 0)
		zmq_util_set_bytes(socket, ZMQ_SUBSCRIBE, "", 0);
	for (size_t i = 0; i < input->subscribe.count; i++) {
		const char *topic = input->subscribe.items[i].value;
		zmq_util_set_bytes(socket, ZMQ_SUBSCRIBE, topic, strlen(topic));
	}
}

static void configure_output(void *socket, const struct output_settings *output)
{
	/* A pub socket drops at its high-water mark, so one that blocks has only the byte bound. */
	bool lossless_pub =
		output->socket.kind == SOCKET_PUB && output->when_full == WHEN_FULL_BLOCK;
	zmq_util_set(socket, ZMQ_SNDHWM, lossless_pub ? 0 : output->socket.queue);
	/* Results are never queued for a connection that is not there. */
	zmq_util_set(socket, ZMQ_IMMEDIATE, 1);
	limit_frames(socket, MIB); /* Subscriptions are all that come this way. */
}

static int open_channel(struct network *network, struct channel *channel,
			const struct socket_settings *settings, struct io_threads threads,
			struct error *error)
{
	int rc = auth_protect(network->auth, channel->socket, channel->side, settings, error);
	if (rc != 0)
		return rc;
	return endpoint_open_all(channel->socket, channel->peers, channel->side, settings, threads,
				 error);
}

int network_init(struct network *network, uv_loop_t *loop, const struct settings *settings,
		 const struct announcements *announcements, struct error *error)
{
	const struct socket_settings *input = &settings->input.socket;
	const struct socket_settings *output = &settings->outputs[0].socket;
	bool router = input->kind == SOCKET_ROUTER;
	unsigned cores = cores_available();
	struct io_threads ins = {0, thread_count(input, MIN(cores / 2, MAX_AUTO_INPUT_THREADS))};
	struct io_threads outs = {
		ins.count,
		router ? 0 : thread_count(output, MIN(cores / 4, MAX_AUTO_OUTPUT_THREADS))};

	*network = (struct network){.context = zmq_ctx_new()};
	if (network->context == NULL)
		return error_errno(error, "cannot start ZeroMQ");
	REQUIRE(zmq_ctx_set(network->context, ZMQ_IO_THREADS, (int)(ins.count + outs.count)) == 0);
	network->auth = auth_create(loop, network->context);
	network->results = router ? &network->input : &network->output;

	/* The input comes last, so that nothing is accepted by a daemon that then cannot start. */
	if (!router) {
		channel_init(&network->output, loop, network->context, "output", output->kind);
		configure_output(network->output.socket, &settings->outputs[0]);
		REQUIRE(port_announce(network->output.socket, announcements->output) == 0);
		int rc = open_channel(network, &network->output, output, outs, error);
		if (rc != 0)
			return rc;
	}
	channel_init(&network->input, loop, network->context, "input", input->kind);
	configure_input(network->input.socket, &settings->input);
	REQUIRE(port_announce(network->input.socket, announcements->input) == 0);
	return open_channel(network, &network->input, input, ins, error);
}

void network_close(struct network *network)
{
	if (network->context == NULL)
		return;
	channel_close(&network->input);
	channel_close(&network->output);
	auth_destroy(network->auth);
	zmq_util_terminate(network->context);
	network->context = NULL;
}

void network_finish(struct network *network)
{
	network_close(network);
	channel_finish(&network->input);
	channel_finish(&network->output);
}
