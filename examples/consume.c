/* Reads results until a daemon with output.sequence = true stops: consume ENDPOINT */
#include <inttypes.h>
#include <stdio.h>
#include <structpipe.h>

#include "particle.h"

static int add_up(struct structpipe_consumer *consumer, struct structpipe_error *error)
{
	double sum = 0;
	const struct structpipe_message *message;
	do {
		int rc = structpipe_consumer_receive(consumer, &message, STRUCTPIPE_FOREVER, error);
		if (rc < 0)
			return rc;
		const struct point *points = message->records;
		for (size_t i = 0; i < message->count; i++)
			sum += points[i].position[0];
	} while (!message->ended);

	const struct structpipe_consumer_totals *totals = structpipe_consumer_totals(consumer);
	printf("%" PRIu64 " records, %" PRIu64 " missing; x adds up to %.1f\n", totals->records,
	       totals->missing_records, sum);
	return 0;
}

int main(int argc, char **argv)
{
	struct structpipe_error error;
	struct structpipe_consumer *consumer;
	struct structpipe_consumer_options options = {
		.connect = STRUCTPIPE_LIST(argc > 1 ? argv[1] : "tcp://127.0.0.1:5556"),
		.record_size = sizeof(struct point),
	};
	int rc = structpipe_consumer_create(&consumer, &options, &error);
	if (rc == 0)
		rc = add_up(consumer, &error);
	structpipe_consumer_destroy(consumer);
	if (rc < 0)
		fprintf(stderr, "%s\n", error.message);
	return rc < 0;
}
