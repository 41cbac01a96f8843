/* Trades become a bar a second for each symbol, with a moving average of its closing prices. */
#include <stdint.h>
#include <string.h>

struct trade {
	char symbol[8];
	int64_t time_ns;
	double price;
	uint64_t size;
};

struct bar {
	char symbol[8];
	int64_t window_start; /* Filled by structpipe. */
	double open, high, low, close;
	uint64_t volume;
};

struct trend {
	struct bar bar;
	double average;
};

struct params {
	double weight; /* Of the newest close in the average. */
};

/* Prices are positive, so a bar that opens at 0 has had no trade yet. */
void bars(const struct trade *in, struct bar *out)
{
	if (out->open == 0) {
		memcpy(out->symbol, in->symbol, sizeof(out->symbol));
		out->open = out->high = out->low = in->price;
	}
	out->high = in->price > out->high ? in->price : out->high;
	out->low = in->price < out->low ? in->price : out->low;
	out->close = in->price;
	out->volume += in->size;
}

void merge_bars(struct bar *into, const struct bar *later)
{
	into->high = later->high > into->high ? later->high : into->high;
	into->low = later->low < into->low ? later->low : into->low;
	into->close = later->close;
	into->volume += later->volume;
}

void trend(const struct bar *in, double *average, struct trend *out, const struct params *p)
{
	*average = *average != 0 ? *average + p->weight * (in->close - *average) : in->close;
	*out = (struct trend){*in, *average};
}
