/* A daemon's layout reply: what it serves, and how it wants to be asked. */
#pragma once

#include <jansson.h>

#include "proto/structpipe.h"

#define TERMS_NO_FRAME (-1)

/* It starts zeroed. The strings belong to it. */
struct terms {
	json_t *root;
	struct structpipe_layouts layouts;
	const char *instance;
	const char *control; /* Or NULL. */
	size_t max_message, client_buffer;
	int payload_frame; /* TERMS_NO_FRAME for the last. */
	int params_frame;
};

/* The bytes of out that one record may fill. */
static inline size_t terms_slot_size(const struct structpipe_layouts *layouts)
{
	return layouts->most_results * layouts->out_size;
}

/* Replaces what terms held, unless it fails. */
int terms_parse(struct terms *terms, struct structpipe_frame reply, struct structpipe_error *error);
void terms_finish(struct terms *terms);

/* Fails unless the sizes, fingerprints and number of results are those that options allows. */
int terms_check_wanted(const struct terms *terms, const struct structpipe_client_options *options,
		       struct structpipe_error *error);

/* Fails unless work made for first can go to terms as well. */
int terms_check_same(const struct terms *terms, const struct terms *first,
		     struct structpipe_error *error);

/* Finds a field of Params, which must be size bytes long, by its dotted name. */
int terms_find_param(const struct terms *terms, const char *name, size_t size, size_t *offset,
		     struct structpipe_error *error);
