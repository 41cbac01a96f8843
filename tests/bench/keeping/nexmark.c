/* Five of Nexmark's queries, on bids without their strings. */
#include <stdbool.h>
#include <stdint.h>

struct bid {
	uint64_t auction, bidder, price, time_us;
};

struct offer {
	uint64_t auction, price;
};

struct tally {
	uint64_t window_start, auction, count;
};

struct highest {
	uint64_t window_start, price;
};

struct summary {
	uint64_t window_start, auction, count, low, high, sum;
};

void q1(const struct bid *in, struct bid *out)
{
	*out = *in;
	out->price = in->price * 908 / 1000;
}

bool q2(const struct bid *in, struct offer *out)
{
	*out = (struct offer){in->auction, in->price};
	return in->auction % 123 == 0;
}

void q5(const struct bid *in, struct tally *out)
{
	out->auction = in->auction;
	out->count++;
}

void merge_q5(struct tally *into, const struct tally *later)
{
	into->count += later->count;
}

void q7(const struct bid *in, struct highest *out)
{
	out->price = in->price > out->price ? in->price : out->price;
}

void merge_q7(struct highest *into, const struct highest *later)
{
	into->price = later->price > into->price ? later->price : into->price;
}

void q17(const struct bid *in, struct summary *out)
{
	out->auction = in->auction;
	out->low = out->count == 0 || in->price < out->low ? in->price : out->low;
	out->high = in->price > out->high ? in->price : out->high;
	out->sum += in->price;
	out->count++;
}

void merge_q17(struct summary *into, const struct summary *later)
{
	into->low = later->low < into->low ? later->low : into->low;
	into->high = later->high > into->high ? later->high : into->high;
	into->sum += later->sum;
	into->count += later->count;
}
