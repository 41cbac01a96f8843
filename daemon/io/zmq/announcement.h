/* What a socket tells its peers of its records, in the ZMTP handshake. docs/protocol.md defines the
 * text. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "layout/fingerprint.h"
#include "settings/settings.h"

struct announcement {
	int payload_frame;  /* Or SETTING_LAST_FRAME. */
	size_t max_message; /* 0 from a sender. */
	size_t size;        /* Of a record. */
	struct structpipe_field *fields;
	size_t field_count;
	char *text; /* Holds the fields' names. */
};

/* The caller frees the text. For a CURVE server's handshake it has fewer fields. */
char *announcement_write(const struct layout *layout, int payload_frame, size_t max_message,
			 bool curve);

/* False for a text that is malformed, or of a later release. Finish it either way. */
bool announcement_parse(struct announcement *announcement, const char *text);

/* As if it had been written and parsed. */
void announcement_init(struct announcement *announcement, const struct layout *layout,
		       int payload_frame);
void announcement_finish(struct announcement *announcement);

/* Which of a message's frames the peer takes for the records. It may lie past the last. */
size_t announcement_payload(const struct announcement *announcement, size_t frames);
