/* The UDP payloads of a .pcap or .pcapng capture that fit a framing. One thread at a time; calls
 * block. */
#pragma once

#include <stdio.h>

#include "flow/framing.h"
#include "io/capture/packet.h"

struct capture;

struct capture_config {
	const char *name; /* For messages. It outlives the capture. */
	struct framing framing;
	unsigned port; /* Or 0 for any. */
};

/* Takes the file, even on failure. */
int capture_open(FILE *file, const struct capture_config *config, struct capture **opened,
		 struct error *error);
void capture_close(struct capture *capture);

/* Returns 1 for a payload, valid until the next call, or 0 at the end, where it logs what it has
 * skipped. A capture that is cut short is -ENODATA, and one in which nothing fits -EINVAL. */
int capture_next(struct capture *capture, struct captured *payload, struct contents *contents,
		 struct error *error);
