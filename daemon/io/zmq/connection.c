#include "io/zmq/connection.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "base/clock.h"

#define UNANSWERED_TRIES 3
#define ANSWER_MS 500

static size_t queued(int fd, unsigned long queue)
{
	int bytes = 0;
	return ioctl(fd, queue, &bytes) == 0 ? (size_t)bytes : 0;
}

size_t connection_unsent(int fd)
{
	return queued(fd, SIOCOUTQ);
}

size_t connection_unread(int fd)
{
	return queued(fd, SIOCINQ);
}

static bool read_tcp_info(int fd, struct tcp_info *info)
{
	socklen_t size = sizeof(*info);
	return getsockopt(fd, IPPROTO_TCP, TCP_INFO, info, &size) == 0;
}

bool connection_lost_bytes(int fd)
{
	struct tcp_info info;
	return read_tcp_info(fd, &info) &&
	       (info.tcpi_state == TCP_CLOSE || connection_unsent(fd) > 0);
}

/* Keepalive rests while there are bytes to send, and TCP_USER_TIMEOUT (ZMQ_TCP_MAXRT) also ends a
 * connection whose window stays closed. */
bool connection_is_dead(int fd, uint64_t ns)
{
	struct tcp_info info;
	if (!read_tcp_info(fd, &info) || info.tcpi_last_ack_recv * NS_PER_MS < ns)
		return false;
	/* Any answer resets the count of probes, but only progress resets that of resends. */
	bool resend_unanswered = info.tcpi_last_data_sent >= ANSWER_MS &&
				 info.tcpi_last_data_sent + ANSWER_MS <= info.tcpi_last_ack_recv;
	return info.tcpi_probes >= UNANSWERED_TRIES ||
	       (info.tcpi_retransmits >= UNANSWERED_TRIES && resend_unanswered);
}
