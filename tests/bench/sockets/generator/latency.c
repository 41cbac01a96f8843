/* Times round trips with one message in flight. */
#include <stdio.h>
#include <stdlib.h>

#include "load.h"

#define MAX_SAMPLES ((size_t)1 << 20)

struct connection {
	const struct workload *workload;
	void *producer, *sink;
	size_t sequence;
};

static double round_trip(struct connection *connection)
{
	const struct workload *workload = connection->workload;
	zmq_msg_t result;
	zmq_msg_init(&result);

	double start = seconds_now();
	check_zmq(workload_send(workload, connection->producer, connection->sequence++), "send");
	check_zmq(zmq_msg_recv(&result, connection->sink, 0), "a message got no result");
	double seconds = seconds_now() - start;

	if (workload_count(workload, &result) != 1)
		fail("more records came out than went in");
	workload_check(workload, &result);
	zmq_msg_close(&result);
	return seconds;
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;
	return (a > b) - (a < b);
}

void load_measure_latency(const struct load *load)
{
	double *samples = malloc(MAX_SAMPLES * sizeof(*samples));
	if (samples == NULL)
		fail("no memory for the samples");

	struct network network;
	network_init(&network, 2);
	struct connection connection = {
		.workload = &load->workload,
		.producer = network_socket(&network, ZMQ_PUSH, 1000),
		.sink = network_socket(&network, ZMQ_PULL, 1000),
	};
	int timeout = STALL_SECONDS * 1000;
	check_zmq(zmq_setsockopt(connection.sink, ZMQ_RCVTIMEO, &timeout, sizeof(timeout)),
		  "ZMQ_RCVTIMEO");
	network_connect(&network, connection.sink, load->from.address[0]);
	network_connect(&network, connection.producer, load->to.address[0]);

	round_trip(&connection);
	for (double end = seconds_now() + load->warm_up; seconds_now() < end;)
		round_trip(&connection);

	size_t count = 0;
	double end = seconds_now() + load->seconds;
	do
		samples[count++] = round_trip(&connection);
	while (count < MAX_SAMPLES && seconds_now() < end);

	qsort(samples, count, sizeof(*samples), compare_doubles);
	printf("{\"median_us\": %.2f, \"p99_us\": %.2f, \"round_trips\": %zu}\n",
	       samples[count / 2] * 1e6, samples[count * 99 / 100] * 1e6, count);

	free(samples);
	zmq_close(connection.producer);
	zmq_close(connection.sink);
	check_zmq(zmq_ctx_term(network.context), "zmq_ctx_term");
}
