/* Admission turns a message that has just been read into a job, or says why it cannot be one. */
#pragma once

#include "base/log.h"
#include "flow/intake.h"
#include "io/io.h"
#include "io/zmq/request.h"
#include "io/zmq/senders.h"

struct admission {
	struct io_config config;
	const struct input_settings *settings;
	struct engine *engine;
	struct intake intake;
	uint64_t in_fingerprint, out_fingerprint;
	struct senders *senders; /* NULL unless their layouts are checked. */
	struct log_limit doubts;
	/* The last reply to a layout request. It serves others while that request's job keeps the
	 * transform alive, so that a flood of them costs one description for each burst. */
	char *description;
	const struct transform *described; /* NULL once that may have gone. */
};

void admission_init(struct admission *admission, const struct io_config *config);
void admission_finish(struct admission *admission);

/* Fills in the request's chunk: a job, a notice or a rejection. */
void admission_prepare(struct admission *admission, struct request *request);

/* Once the engine has finished with it. */
void admission_conclude(struct admission *admission, struct request *request);
