/* Admission turns a message that has just been read into a job, or says why it cannot be one. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/log.h"
#include "io/zmq/network.h"
#include "io/zmq/senders.h"
#include "service/counters.h"
#include "service/regions.h"
#include "service/request.h"
#include "settings/settings.h"

struct admission {
	const struct input_settings *settings;
	struct engine *engine;
	struct buffer_pool *buffers;
	struct regions *regions;
	void *landing; /* The landing area, if it is pinned. */
	uint64_t in_fingerprint, out_fingerprint;
	struct announcements announcements;
	json_t *sockets;         /* The same for the control socket, with their endpoints. */
	struct senders *senders; /* NULL unless their layouts are checked. */
	struct log_limit doubts;
	char instance[17];        /* Names this run of the daemon. */
	const char *control_path; /* Or NULL. */
	/* The last reply to a layout request. It serves others while that request's job keeps the
	 * transform alive, so that a flood of them costs one description for each burst. */
	char *description;
	const struct transform *described; /* NULL once that may have gone. */
};

/* Whether messages may bring parameters, which costs the engine buffers. */
bool admission_takes_params(const struct input_settings *settings);

/* Fails if the settings would let no record in. */
int admission_check_settings(const struct input_settings *settings,
			     const struct transform *transform, struct error *error);

/* Fills in the rest, once the caller has set the pointers. */
void admission_init(struct admission *admission, const struct settings *settings);
void admission_finish(struct admission *admission);

/* Gives the request a job and a result buffer. On failure the job is empty. */
int admission_prepare(struct admission *admission, struct request *request,
		      enum reject_reason *reason, struct error *error);

/* Once the job is done: sizes the result and lets go of the input. */
void admission_settle(struct admission *admission, struct request *request);
