/* Finds the UDP payload in a captured packet, whose bytes may be anything. */
#pragma once

#include "io/capture/fragments.h"

enum packet_kind {
	PACKET_OTHER, /* Not UDP, or a fragment that completes nothing. */
	PACKET_UDP,
	PACKET_TRUNCATED, /* UDP, of which the capture has only the start. */
	PACKET_MALFORMED, /* UDP, with lengths that contradict each other. */
};

struct captured {
	const uint8_t *bytes;
	size_t size;
	uint64_t time; /* In ns. */
	unsigned port; /* The destination; 0 if it is not known. */
};

/* link is one of libpcap's DLT_ numbers. */
bool packet_knows_link(int link);

/* Takes a whole packet and leaves its payload, which may lie in the fragments' memory. */
enum packet_kind packet_unwrap(int link, struct fragments *fragments, struct captured *packet);
