/* A version is a transform as a back end has loaded it. A reload makes a new one, and so
 * does a change of parameters, which shares the code of the one before. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <uv.h>

#include "base/error.h"
#include "compile/transform.h"

struct backend;

struct version {
	struct transform *transform;
	void *program;        /* The back end's. */
	void *params;         /* The transform's own, unless it has a base. */
	struct version *base; /* Or NULL. It owns the transform, and has this as a user. */
	uint64_t serial;      /* Never 0, never used twice. */
	size_t users;         /* Jobs, and the engine while it is current. Loop thread only. */
};

/* Takes the transform on success, and starts with one user. Blocks; any thread. */
int version_load(struct backend *backend, struct transform *transform, struct version **version,
		 struct error *error);

/* The same for the code of base with other parameters, which are from malloc. */
int version_derive(struct backend *backend, struct version *base, void *params,
		   struct version **version, struct error *error);

/* Blocks. With a NULL backend the program stays loaded. */
void version_destroy(struct version *version, struct backend *backend);

/* Destroys it on one of libuv's threads. */
void version_retire(struct version *version, struct backend *backend, uv_loop_t *loop,
		    void (*retired)(void *context), void *context);
