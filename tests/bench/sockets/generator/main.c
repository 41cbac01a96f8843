/* The load generator and sink. It uses stock libzmq and nothing of the daemon's. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "load.h"

static const char usage[] =
	"usage: load --to ENDPOINT[,...] --from ENDPOINT[,...] [OPTION...]\n"
	"Pushes random records, pulls and checks the results, and prints the figures as JSON.\n"
	"  --workload NAME  kinematics (default), kepler or relay\n"
	"  --records N      in each message (16384)\n"
	"  --producers N    spread over the --to endpoints (1)\n"
	"  --warm-up S      seconds from the first result to the measurement (0.15)\n"
	"  --seconds S      length of the measurement (0.5)\n"
	"  --messages N     time N messages instead\n"
	"  --latency        time one message at a time instead\n"
	"  --contender PID  also report the cores that this process uses, and its busiest thread\n"
	"  --version        print libzmq's version";

static const struct option options[] = {
	{"to", required_argument, NULL, 't'},
	{"from", required_argument, NULL, 'f'},
	{"workload", required_argument, NULL, 'k'},
	{"records", required_argument, NULL, 'r'},
	{"producers", required_argument, NULL, 'p'},
	{"warm-up", required_argument, NULL, 'w'},
	{"seconds", required_argument, NULL, 's'},
	{"messages", required_argument, NULL, 'm'},
	{"latency", no_argument, NULL, 'l'},
	{"contender", required_argument, NULL, 'c'},
	{"version", no_argument, NULL, 'v'},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static enum workload_kind parse_workload(const char *name)
{
	if (strcmp(name, "kinematics") == 0)
		return WORKLOAD_KINEMATICS;
	if (strcmp(name, "kepler") == 0)
		return WORKLOAD_KEPLER;
	if (strcmp(name, "relay") == 0)
		return WORKLOAD_RELAY;
	fail("--workload must be kinematics, kepler or relay, not '%s'", name);
}

static void print_version(void)
{
	int major, minor, patch;
	zmq_version(&major, &minor, &patch);
	printf("%d.%d.%d\n", major, minor, patch);
}

int main(int argc, char **argv)
{
	struct load load = {.producers = 1, .warm_up = 0.15, .seconds = 0.5};
	enum workload_kind kind = WORKLOAD_KINEMATICS;
	size_t records = 16384;
	bool latency = false;

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		switch (option) {
		case 't':
			parse_endpoints(&load.to, optarg);
			break;
		case 'f':
			parse_endpoints(&load.from, optarg);
			break;
		case 'k':
			kind = parse_workload(optarg);
			break;
		case 'r':
			records = (size_t)parse_number("--records", optarg, 1, 1e7);
			break;
		case 'p':
			load.producers = (int)parse_number("--producers", optarg, 1, MAX_ENDPOINTS);
			break;
		case 'w':
			load.warm_up = parse_number("--warm-up", optarg, 0, 600);
			break;
		case 's':
			load.seconds = parse_number("--seconds", optarg, 0.01, 600);
			break;
		case 'm':
			load.messages = (int64_t)parse_number("--messages", optarg, 1, 1e9);
			break;
		case 'l':
			latency = true;
			break;
		case 'c':
			load.contender = (pid_t)parse_number("--contender", optarg, 1, INT32_MAX);
			break;
		case 'v':
			print_version();
			return EXIT_SUCCESS;
		case 'h':
			puts(usage);
			return EXIT_SUCCESS;
		default:
			fail("%s", usage);
		}
	}
	if (optind != argc || load.to.count == 0 || load.from.count == 0)
		fail("%s", usage);

	workload_init(&load.workload, kind, records);
	if (latency)
		load_measure_latency(&load);
	else
		load_measure_throughput(&load);
	workload_finish(&load.workload);
	return EXIT_SUCCESS;
}
