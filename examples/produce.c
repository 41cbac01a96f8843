/* Feeds a daemon one record at a time, which the producer packs: produce ENDPOINT */
#include <stdio.h>
#include <structpipe.h>

#include "particle.h"

int main(int argc, char **argv)
{
	struct structpipe_error error;
	struct structpipe_producer *producer;
	struct structpipe_producer_options options = {
		.connect = STRUCTPIPE_LIST(argc > 1 ? argv[1] : "tcp://127.0.0.1:5555"),
		.record_size = sizeof(struct particle),
		.fingerprint = particle_fingerprint(),
	};
	int rc = structpipe_producer_create(&producer, &options, &error);
	for (int i = 0; i < 100000 && rc == 0; i++) {
		struct particle particle = {.velocity = {i, 0, 0}, .id = i, .dt_us = 500000};
		rc = structpipe_producer_write(producer, &particle, 1, &error);
	}
	if (rc == 0)
		rc = structpipe_producer_close(producer, &error);
	else
		structpipe_producer_destroy(producer);
	if (rc < 0)
		fprintf(stderr, "%s\n", error.message);
	return rc < 0;
}
