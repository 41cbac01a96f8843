/* What a test wants to go wrong, from STRUCTPIPE_SIMULATE. docs/contributing.md lists the keys. */
#pragma once

#include <stddef.h>

struct scenario {
	size_t fault, hang, wrong; /* A kernel launch, counted from 1 over all streams; or 0. */
	const char *until;         /* The hang ends once this file exists; or NULL. */
	size_t memory;             /* Bytes on each device. */
	size_t largest_pin;        /* Bytes. */
};

/* Set before main. */
extern struct scenario scenario;
