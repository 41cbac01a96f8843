/* Both ends of the UDP benchmark, on loopback.
 *   udp-load send POOL BYTES RATE SECONDS PORT...   RATE datagrams a second from a thread for each
 *   udp-load receive PORTS                          a bare recvmmsg loop for each of so many
 * The sender prints how many it sent, and in how many seconds. The receiver prints its ports, and
 * then its count for each line that it reads. */
#include <netinet/in.h>
#include <netinet/udp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#define BATCH 64
#define MAX_THREADS 64
#define MAX_BYTES 65000
#define RECEIVE_BUFFER (16 << 20) /* The daemon's default. */

static struct blob pool; /* Whole datagrams. */
static size_t bytes;
static double rate, seconds;
static _Atomic uint64_t total;

static struct sockaddr_in loopback(long port)
{
	return (struct sockaddr_in){AF_INET, htons((uint16_t)port),
				    .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* The kernel cuts each send into datagrams, or no one thread could outrun a receiver. */
static void *send_to(void *port)
{
	struct sockaddr_in address = loopback(strtol(port, NULL, 10));
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	REQUIRE(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	bool cuts = setsockopt(fd, SOL_UDP, UDP_SEGMENT, &(int){(int)bytes}, sizeof(int)) == 0;
	size_t each = cuts ? MIN(MAX_BYTES / bytes, BATCH) : 1;
	size_t runs = pool.size / bytes / each;
	uint64_t start = clock_now(), sent = 0;
	for (double elapsed; (elapsed = clock_seconds(clock_now() - start)) < seconds;) {
		if ((double)sent > elapsed * rate) {
			usleep(20);
			continue;
		}
		REQUIRE(send(fd, pool.data + sent / each % runs * each * bytes, each * bytes, 0) >=
			0);
		sent += each;
	}
	total += sent;
	return NULL;
}

static void *receive(void *descriptor)
{
	struct mmsghdr messages[BATCH];
	struct iovec parts[BATCH];
	for (size_t i = 0; i < BATCH; i++) {
		parts[i] = (struct iovec){memory_alloc(1, MAX_BYTES), MAX_BYTES};
		messages[i].msg_hdr = (struct msghdr){.msg_iov = &parts[i], .msg_iovlen = 1};
	}
	for (int got;
	     (got = recvmmsg(*(int *)descriptor, messages, BATCH, MSG_WAITFORONE, NULL)) > 0;)
		total += (uint64_t)got;
	return NULL;
}

static void run_senders(char **words, int count)
{
	struct error error;
	REQUIRE(count > 4 && count - 4 <= MAX_THREADS &&
		file_read(words[0], GIB, &pool, &error) == 0);
	bytes = strtoul(words[1], NULL, 10);
	rate = strtod(words[2], NULL);
	seconds = strtod(words[3], NULL);
	pthread_t threads[MAX_THREADS];
	uint64_t start = clock_now();
	for (int i = 4; i < count; i++)
		REQUIRE(pthread_create(&threads[i - 4], NULL, send_to, words[i]) == 0);
	for (int i = 4; i < count; i++)
		pthread_join(threads[i - 4], NULL);
	printf("%llu %f\n", (unsigned long long)total, clock_seconds(clock_now() - start));
}

static void run_receivers(long ports)
{
	static int fds[MAX_THREADS];
	REQUIRE(ports <= MAX_THREADS);
	for (int *fd = fds; fd < fds + ports; fd++) {
		struct sockaddr_in address = loopback(0);
		*fd = socket(AF_INET, SOCK_DGRAM, 0);
		const int size = RECEIVE_BUFFER;
		if (setsockopt(*fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) != 0)
			setsockopt(*fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
		REQUIRE(bind(*fd, (struct sockaddr *)&address, sizeof(address)) == 0);
		getsockname(*fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
		REQUIRE(pthread_create(&(pthread_t){0}, NULL, receive, fd) == 0);
		printf("%d ", ntohs(address.sin_port));
	}
	for (putchar('\n'); fflush(stdout) == 0 && getchar() != EOF;)
		printf("%llu\n", (unsigned long long)total);
}

int main(int argc, char **argv)
{
	REQUIRE(argc >= 3);
	if (strcmp(argv[1], "send") == 0)
		run_senders(argv + 2, argc - 2);
	else
		run_receivers(strtol(argv[2], NULL, 10));
	return 0;
}
