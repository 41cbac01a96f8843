/* Has a router daemon on this host work in our own memory: shared_memory ENDPOINT */
#include <inttypes.h>
#include <stdio.h>
#include <structpipe.h>

#include "particle.h"

#define COUNT 500000

static int move_particles(struct structpipe_client *client, struct structpipe_error *error)
{
	void *memory;
	size_t size = COUNT * (sizeof(struct particle) + sizeof(struct point));
	int rc = structpipe_client_alloc(client, &memory, size, error);
	if (rc < 0)
		return rc;
	struct particle *in = memory;
	struct point *out = (struct point *)(in + COUNT);
	for (int i = 0; i < COUNT; i++)
		in[i] = (struct particle){.velocity = {i, 0, 0}, .id = i, .dt_us = 500000};

	rc = structpipe_client_transform(client, in, COUNT, out, NULL, error);
	if (rc < 0)
		return rc;
	const struct structpipe_endpoint_status *status = structpipe_client_status(client, 0);
	printf("the last particle is at x = %.1f\n", out[COUNT - 1].position[0]);
	printf("%" PRIu64 " of %" PRIu64 " requests went by reference\n", status->by_reference,
	       status->answered);
	return 0;
}

int main(int argc, char **argv)
{
	struct structpipe_error error;
	struct structpipe_client *client;
	struct structpipe_client_options options = {
		.connect = STRUCTPIPE_LIST(argc > 1 ? argv[1] : "tcp://127.0.0.1:5555"),
		.in_fingerprint = particle_fingerprint(),
		.out_size = sizeof(struct point),
	};
	int rc = structpipe_client_create(&client, &options, &error);
	if (rc == 0)
		rc = move_particles(client, &error);
	structpipe_client_destroy(client);
	if (rc < 0)
		fprintf(stderr, "%s\n", error.message);
	return rc < 0;
}
