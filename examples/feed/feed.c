/* Picks the trades out of a made-up exchange's feed, whose messages have several types and sizes.
 */
#include <endian.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#pragma pack(push, 1)
struct head {
	char type;
	__be32 number;
	__be64 time_ns;
};

/* A message that is shorter than the union arrives filled with zeros. */
union message {
	struct head head; /* 'H', a heartbeat, has no more. */
	struct {
		struct head head;
		char symbol[8];
		__be32 bid, ask, bid_size, ask_size;
	} quote; /* 'Q' */
	struct {
		struct head head;
		char symbol[8];
		__be32 price, size; /* Prices are in ten-thousandths. */
	} trade;                    /* 'T' */
};
#pragma pack(pop)

struct trade {
	char symbol[8];
	int64_t time_ns;
	double price;
	uint64_t size;
};

bool transform(const union message *in, struct trade *out)
{
	memcpy(out->symbol, in->trade.symbol, sizeof(out->symbol));
	out->time_ns = (int64_t)be64toh(in->head.time_ns);
	out->price = be32toh(in->trade.price) / 1e4;
	out->size = be32toh(in->trade.size);
	return in->head.type == 'T';
}
