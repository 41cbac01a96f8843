/* The Yahoo Streaming Benchmark: the views of each campaign's ads. */
#include <stdbool.h>
#include <stdint.h>

enum {
	ADS = 1000,
	VIEW = 0
};

struct event {
	uint64_t user, page, ad;
	uint32_t ad_type, event_type, ip;
	uint64_t time_us;
};

struct view {
	uint64_t campaign, time_us;
};

struct tally {
	uint64_t window_start, campaign, count;
};

struct params {
	uint32_t campaign[ADS];
};

bool views(const struct event *in, struct view *out, const struct params *p)
{
	if (in->event_type != VIEW || in->ad >= ADS)
		return false;
	*out = (struct view){p->campaign[in->ad], in->time_us};
	return true;
}

void count(const struct view *in, struct tally *out)
{
	out->campaign = in->campaign;
	out->count++;
}

void merge_counts(struct tally *into, const struct tally *later)
{
	into->count += later->count;
}
