#include "io/capture/packet.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <pcap/dlt.h>
#include <string.h>

#include "base/util.h"

#define IPV4_HEADER 20
#define IPV6_HEADER 40
#define UDP_HEADER 8
#define NO_TYPE (-1) /* The IP header's own version tells. */

static const struct link {
	int number;
	int type_at; /* Where its Ethernet type is. */
	size_t size;
} links[] = {
	{DLT_EN10MB, 12, 14},   {DLT_LINUX_SLL, 14, 16}, {DLT_LINUX_SLL2, 0, 20},
	{DLT_NULL, NO_TYPE, 4}, {DLT_LOOP, NO_TYPE, 4},  {DLT_RAW, NO_TYPE, 0},
	{DLT_IPV4, NO_TYPE, 0}, {DLT_IPV6, NO_TYPE, 0},
};

static const struct link *find_link(int number)
{
	for (size_t i = 0; i < ARRAY_LENGTH(links); i++) {
		if (links[i].number == number)
			return &links[i];
	}
	return NULL;
}

bool packet_knows_link(int link)
{
	return find_link(link) != NULL;
}

static size_t be16(const uint8_t *bytes)
{
	return (size_t)bytes[0] << 8 | bytes[1];
}

static bool skip(struct captured *packet, size_t size)
{
	if (size > packet->size)
		return false;
	packet->bytes += size;
	packet->size -= size;
	return true;
}

static bool skip_link(const struct link *link, struct captured *packet)
{
	const uint8_t *start = packet->bytes;
	if (!skip(packet, link->size))
		return false;
	size_t type = link->type_at == NO_TYPE ? ETHERTYPE_IP : be16(start + link->type_at);
	while (type == ETH_P_8021Q || type == ETH_P_8021AD || type == ETH_P_QINQ1) {
		if (!skip(packet, 4))
			return false;
		type = be16(packet->bytes - 2);
	}
	return type == ETHERTYPE_IP || type == ETHERTYPE_IPV6;
}

/* size is that of the IP packet's payload, by its header. The link may have padded it. */
static enum packet_kind unwrap_udp(struct captured *packet, size_t size)
{
	const uint8_t *header = packet->bytes;
	if (size < UDP_HEADER)
		return PACKET_MALFORMED;
	if (packet->size >= 4)
		packet->port = (unsigned)be16(header + 2);
	if (!skip(packet, UDP_HEADER))
		return PACKET_TRUNCATED;
	size_t length = be16(header + 4);
	if (length < UDP_HEADER || length > size)
		return PACKET_MALFORMED;
	if (length - UDP_HEADER > packet->size)
		return PACKET_TRUNCATED;
	packet->size = length - UDP_HEADER;
	return PACKET_UDP;
}

static enum packet_kind reassemble(struct fragments *fragments, struct captured *packet,
				   struct fragment *fragment)
{
	if (fragment->offset == 0 && fragment->is_last)
		return unwrap_udp(packet, fragment->size);
	/* The first fragment stands for the datagram. */
	if (fragment->size > packet->size) {
		if (fragment->offset == 0)
			unwrap_udp(packet, fragment->size);
		return fragment->offset == 0 ? PACKET_TRUNCATED : PACKET_OTHER;
	}
	fragment->bytes = packet->bytes;
	fragment->time = packet->time;
	packet->bytes = fragments_add(fragments, fragment, &packet->size);
	return packet->bytes != NULL ? unwrap_udp(packet, packet->size) : PACKET_OTHER;
}

static enum packet_kind unwrap_ipv4(struct fragments *fragments, struct captured *packet)
{
	const uint8_t *header = packet->bytes;
	if (packet->size < 10 || header[9] != IPPROTO_UDP)
		return PACKET_OTHER;
	size_t header_size = 4 * (size_t)(header[0] & 15), total = be16(header + 2);
	if (header_size < IPV4_HEADER || total < header_size)
		return PACKET_MALFORMED;
	if (!skip(packet, header_size))
		return PACKET_TRUNCATED;
	struct fragment fragment = {.key.id = (uint32_t)be16(header + 4),
				    .offset = 8 * (be16(header + 6) & 0x1fff),
				    .size = total - header_size,
				    .is_last = !(header[6] & 0x20)};
	memcpy(fragment.key.addresses, header + 12, 2 * sizeof(struct in_addr));
	return reassemble(fragments, packet, &fragment);
}

static enum packet_kind unwrap_ipv6(struct fragments *fragments, struct captured *packet)
{
	const uint8_t *header = packet->bytes;
	if (!skip(packet, IPV6_HEADER))
		return packet->size > 6 && header[6] == IPPROTO_UDP ? PACKET_TRUNCATED
								    : PACKET_OTHER;
	struct fragment fragment = {.is_last = true};
	memcpy(fragment.key.addresses, header + 8, 2 * sizeof(struct in6_addr));
	int next = header[6];
	while (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS) {
		const uint8_t *extension = packet->bytes;
		if (packet->size < 2 || !skip(packet, 8 + 8 * (size_t)extension[1]))
			return PACKET_OTHER;
		next = extension[0];
	}
	const uint8_t *extension = packet->bytes;
	if (next == IPPROTO_FRAGMENT && skip(packet, 8)) {
		next = extension[0];
		fragment.offset = be16(extension + 2) & 0xfff8;
		fragment.is_last = !(extension[3] & 1);
		memcpy(&fragment.key.id, extension + 4, sizeof(fragment.key.id));
	}
	if (next != IPPROTO_UDP)
		return PACKET_OTHER;
	size_t total = IPV6_HEADER + be16(header + 4), used = (size_t)(packet->bytes - header);
	if (total < used)
		return PACKET_MALFORMED;
	fragment.size = total - used;
	return reassemble(fragments, packet, &fragment);
}

enum packet_kind packet_unwrap(int link, struct fragments *fragments, struct captured *packet)
{
	packet->port = 0;
	if (!skip_link(find_link(link), packet) || packet->size == 0)
		return PACKET_OTHER;
	if (packet->bytes[0] >> 4 == 4)
		return unwrap_ipv4(fragments, packet);
	return packet->bytes[0] >> 4 == 6 ? unwrap_ipv6(fragments, packet) : PACKET_OTHER;
}
