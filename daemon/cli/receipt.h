/* What recv does with records, whichever transport they come by. */
#pragma once

#include <stdatomic.h>

#include "cli/cli.h"
#include "flow/framing.h"
#include "io/file/recorder.h"

#define RECEIPT_UNLIMITED UINT64_MAX

struct receipt {
	const struct cli *cli;
	const struct output_settings *output;
	const struct layout *layout; /* Of the output's records. */
	struct framing framing;
	enum format format;
	struct recorder *recorder;
	uint64_t wanted, idle_limit;
	uint64_t records, bad_messages;
	bool has_failed;   /* And the log has said how. */
	bool keeps_former; /* With no record, an existing file is not replaced. */
	struct log_limit warnings;
};

/* Opens the file. From then on a signal only asks to stop. */
int receipt_open(struct receipt *receipt, struct error *error);
const atomic_bool *receipt_interruption(void);

int receipt_take_records(struct receipt *receipt, const void *records, size_t given,
			 struct error *error);
int receipt_take_payload(struct receipt *receipt, const void *payload, size_t size,
			 struct error *error);

/* Each opens the receipt, and goes on until it is time to stop. */
int receive_from_socket(struct receipt *receipt, struct error *error);
int receive_from_topics(struct receipt *receipt, struct error *error);
