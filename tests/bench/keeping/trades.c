/* A moving average of every trade's price, for each symbol. */
#include "../../../examples/market/market.c" /* NOLINT(bugprone-suspicious-include) */

struct tick {
	int64_t time_ns;
	double average;
};

void smooth(const struct trade *in, double *average, struct tick *out)
{
	*average = *average != 0 ? *average + 0.125 * (in->price - *average) : in->price;
	*out = (struct tick){in->time_ns, *average};
}
