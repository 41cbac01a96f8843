/* A daemon to measure: this program's `serve` in a child process, with the user's transform and
 * engine but its sockets moved to free loopback ports, pull in and push out, and without its named
 * outputs. One message is sent to it over and over, so its windows by time never close. These calls
 * block. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"
#include "settings/settings.h"

struct endpoints {
	char *addresses[SETTINGS_MAX_ENDPOINTS + 1]; /* Ends with NULL. */
	int reservations[SETTINGS_MAX_ENDPOINTS];
	size_t count;
};

/* Loopback tcp endpoints on free ports. It starts zeroed; finish it on failure too. */
int endpoints_pick(struct endpoints *endpoints, size_t count, struct error *error);
void endpoints_finish(struct endpoints *endpoints);

struct subject {
	pid_t pid;
	FILE *log;
	struct endpoints inputs, outputs;
	int metrics_port;
};

struct subject_plan {
	const struct settings_source *source;
	const struct settings *settings; /* As the source gives them. */
	size_t inputs, outputs;
	const char *const *overrides; /* More of them; ends with NULL. */
};

/* Returns once it is ready. Stop it on failure too. */
int subject_start(struct subject *subject, const struct subject_plan *plan, struct error *error);
void subject_stop(struct subject *subject);

/* The records that its first step has taken so far. False if it does not answer. */
bool subject_count(const struct subject *subject, uint64_t *records);
