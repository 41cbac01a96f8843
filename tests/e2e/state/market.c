/* A step of every kind that remembers. The macros are for the tests to change it with. */
#include <stdint.h>

#ifndef ACCOUNT
#define ACCOUNT                                                                                    \
	int32_t sum;                                                                               \
	uint16_t count;
#endif
#ifndef BAR
#define BAR int64_t window_start, sum;
#endif
#ifndef VENUE
#define VENUE int16_t
#endif

struct trade {
	int64_t time;
	char symbol[6];
	VENUE venue;
	int64_t price;
};

struct account {
	ACCOUNT
};

struct bar {
	BAR
};

struct four {
	struct bar bars[4];
};

void total(const struct trade *in, struct account *state, struct trade *out)
{
	state->sum += (int32_t)in->price;
	state->count++;
	*out = *in;
	out->price = state->sum + state->count;
}

void lag(const struct trade *in, struct trade *out, uint64_t n)
{
	*out = *in;
	out->price += (int64_t)n - in[-2].price;
}

void bars(const struct trade *in, struct bar *out)
{
	out->sum += in->price;
}

void merge(struct bar *into, const struct bar *later)
{
	into->sum += later->sum;
}

void group(const struct four *in, int64_t *out)
{
	for (int i = 0; i < 4; i++)
		*out += in->bars[i].sum;
}

int32_t spread(const int64_t *in)
{
	return *in & 3;
}
