/* Stock libzmq, set up the way that the load generator and every C peer want it. These are
 * short-lived tools, so any failure ends the process with its cause on stderr. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MAX_ENDPOINTS 30 /* Each way: a ZeroMQ affinity mask has 64 bits. */

struct endpoints {
	const char *address[MAX_ENDPOINTS];
	int count;
};

/* A ZeroMQ context that gives each bind and connect an I/O thread of its own. Left to itself,
 * libzmq puts connections that arrive together on one thread, which then is the limit. */
struct network {
	void *context;
	int threads, threads_used;
};

/* Every peer is started as `PEER QUEUE INPUT[,INPUT...] OUTPUT[,OUTPUT...]`. */
struct peer_arguments {
	int queue; /* The high-water mark each way, in messages. */
	struct endpoints inputs, outputs;
};

/* Any thread. */
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

/* Fails if result, from a libzmq call, is negative. */
void check_zmq(int result, const char *action);

double parse_number(const char *name, const char *text, double min, double max);

/* Cuts list at its commas, in place; endpoints points into it. */
void parse_endpoints(struct endpoints *endpoints, char *list);
void parse_peer_arguments(struct peer_arguments *arguments, int argc, char **argv);

void network_init(struct network *network, int threads);
void *network_socket(struct network *network, int type, int queue);
void network_bind(struct network *network, void *socket, const char *address);
void network_connect(struct network *network, void *socket, const char *address);

#ifdef __cplusplus
}
#endif
