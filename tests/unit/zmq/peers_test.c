#include <criterion/criterion.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/handle.h"
#include "io/zmq/channel.h"
#include "io/zmq/zmq_util.h"

#define PATIENCE_NS (100 * NS_PER_MS)
#define MESSAGES 8

struct subscriber {
	void *socket;
	int fd;
};

static struct subscriber subscribe(void *context, struct channel *output, const char *topic)
{
	char endpoint[64];
	size_t size = sizeof(endpoint);
	cr_assert_eq(zmq_getsockopt(output->socket, ZMQ_LAST_ENDPOINT, endpoint, &size), 0);
	struct subscriber subscriber = {.socket = zmq_util_socket(context, ZMQ_SUB)};
	zmq_util_set(subscriber.socket, ZMQ_RCVHWM, 1);
	zmq_util_set(subscriber.socket, ZMQ_RCVBUF, 64 * KIB);
	zmq_util_set_bytes(subscriber.socket, ZMQ_SUBSCRIBE, topic, 1);
	cr_assert_eq(zmq_connect(subscriber.socket, endpoint), 0);

	zmq_msg_t frame;
	zmq_msg_init(&frame);
	cr_assert_eq(zmq_msg_recv(&frame, output->socket, 0), 2);
	cr_assert_eq(zmq_send(output->socket, topic, 1, 0), 1);
	cr_assert_eq(zmq_msg_recv(&frame, subscriber.socket, 0), 1);
	subscriber.fd = zmq_msg_get(&frame, ZMQ_SRCFD);
	zmq_msg_close(&frame);
	return subscriber;
}

static void flood(struct channel *output, char topic)
{
	static char message[MIB];
	message[0] = topic;
	for (int i = 0; i < MESSAGES; i++)
		cr_assert_eq(zmq_send(output->socket, message, sizeof(message), 0), (int)MIB);
}

static void wait_until_stalled(struct subscriber subscriber)
{
	struct tcp_info info = {0};
	socklen_t size = sizeof(info);
	do {
		usleep(10000);
		cr_assert_eq(getsockopt(subscriber.fd, IPPROTO_TCP, TCP_INFO, &info, &size), 0);
	} while (info.tcpi_last_data_recv < 100 ||
		 !(zmq_util_get(subscriber.socket, ZMQ_EVENTS) & ZMQ_POLLIN));
}

/* From now on its kernel discards every packet, and so answers none. A socket filter would take
 * CAP_NET_ADMIN. */
static void vanish(struct subscriber subscriber)
{
	cr_assert_eq(setsockopt(subscriber.fd, IPPROTO_IP, IP_MINTTL, &(int){255}, sizeof(int)), 0);
}

Test(peers, a_host_that_vanishes_is_dropped_and_one_that_does_not_read_is_kept, .timeout = 120)
{
	uv_loop_t loop;
	cr_assert_eq(uv_loop_init(&loop), 0);
	void *context = zmq_ctx_new();
	struct channel output;
	const struct socket_settings settings = {.kind = SOCKET_PUB, .io_threads = 1};
	cr_assert_eq(channel_init(&output, &loop, "output", &settings, 1, &(struct error){0}), 0);
	cr_assert_eq(zmq_bind(output.socket, "tcp://127.0.0.1:*"), 0);
	struct subscriber idle = subscribe(context, &output, "i");
	struct subscriber stalled = subscribe(context, &output, "s");
	struct subscriber gone_stalled = subscribe(context, &output, "g");
	struct subscriber gone_reading = subscribe(context, &output, "r");

	flood(&output, 's');
	flood(&output, 'g');
	wait_until_stalled(stalled);
	wait_until_stalled(gone_stalled);
	vanish(gone_stalled);
	vanish(gone_reading);
	flood(&output, 'r');

	const struct peer_counts *counts = peers_counts(output.peers);
	do {
		usleep(10000);
		peers_drop_dead(output.peers, PATIENCE_NS);
	} while (counts->connected > 2);
	for (int i = 0; i < MESSAGES; i++)
		cr_assert_eq(zmq_recv(stalled.socket, &(char){0}, 1, 0), (int)MIB);
	cr_assert_eq(counts->connected, 2);
	cr_assert_eq(counts->dropped, 2);
	cr_assert_eq(counts->cut_off, 2);

	zmq_close(idle.socket);
	zmq_close(stalled.socket);
	zmq_close(gone_stalled.socket);
	zmq_close(gone_reading.socket);
	channel_finish(&output);
	zmq_util_terminate(context);
	handle_finish_loop(&loop);
}
