/* Moves three particles through a daemon with input.socket = router: client ENDPOINT... */
#include <stdio.h>
#include <structpipe.h>

#include "particle.h"

int main(int argc, char **argv)
{
	struct particle in[3];
	struct point out[3] = {0};
	for (int i = 0; i < 3; i++)
		in[i] = (struct particle){.velocity = {i, 0, 0}, .id = i, .dt_us = 500000};

	struct structpipe_error error;
	struct structpipe_client *client;
	struct structpipe_client_options options = {
		.connect = argc > 1 ? (const char *const *)argv + 1 : NULL,
		.in_fingerprint = particle_fingerprint(),
		.out_size = sizeof(struct point),
	};
	int rc = structpipe_client_create(&client, &options, &error);
	if (rc == 0)
		rc = structpipe_client_transform(client, in, 3, out, NULL, &error);
	structpipe_client_destroy(client);
	if (rc < 0) {
		fprintf(stderr, "%s\n", error.message);
		return 1;
	}
	for (int i = 0; i < 3; i++)
		printf("particle %d is at x = %g\n", i, out[i].position[0]);
	return 0;
}
