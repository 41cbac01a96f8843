/* The input as a byte that chooses the link, and packets that each follow their length, in a byte.
 * Each is copied, so that a read beyond it shows. */
#include <pcap/dlt.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "fuzz.h"
#include "io/capture/packet.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const int links[] = {DLT_EN10MB, DLT_RAW, DLT_LINUX_SLL, DLT_LINUX_SLL2, DLT_NULL};
	static uint8_t payload[65536];
	struct fragments *fragments = fragments_create();
	for (size_t at = 1; at + 1 < size;) {
		size_t length = MIN(data[at], size - at - 1);
		uint8_t *bytes = memcpy(memory_alloc(1, MAX(length, 1)), data + at + 1, length);
		struct captured packet = {bytes, length, .time = at << 20};
		if (packet_unwrap(links[data[0] % ARRAY_LENGTH(links)], fragments, &packet) ==
		    PACKET_UDP) {
			REQUIRE(packet.size < size);
			memcpy(payload, packet.bytes, packet.size);
			REQUIRE(packet.size == 0 || payload[0] == packet.bytes[0]);
		}
		free(bytes);
		at += 1 + length;
	}
	fragments_destroy(fragments);
	return 0;
}
