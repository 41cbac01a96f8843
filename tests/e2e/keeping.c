/* Functions for the tests of state and windows. */
#include <stdbool.h>
#include <stdint.h>

struct event {
	int64_t time;
	double seconds;
	int32_t key, value;
	char name[8];
};

struct tally {
	int64_t window_start, window_end;
	int32_t key, count, first, last;
};

struct float_tally {
	double window_start, window_end;
	int64_t count;
};

struct narrow_tally {
	uint32_t window_start, count;
};

struct recent {
	int32_t count, values[3];
};

enum {
	BINS = 65536
};

struct histogram {
	int64_t window_start, window_end;
	uint64_t outside, bins[BINS];
};

struct megabyte {
	char bytes[1 << 20];
};

void running(const struct event *in, int64_t *sum, int64_t *out)
{
	*out = *sum += in->value;
}

void scaled(const struct event *in, uint32_t i, int64_t *sum, int64_t *out)
{
	*out = *sum += in->value * (int64_t)(i + 1);
}

bool rises(const struct event *in, int32_t *highest, struct event *out)
{
	if (in->value <= *highest)
		return false;
	*highest = in->value;
	*out = *in;
	return true;
}

void divides(const struct event *in, int64_t *sum, int64_t *out)
{
	*out = *sum += 60 / in->value;
}

void collects(const struct event *in, struct recent *recent, int32_t *out)
{
	int32_t *values = recent->values;
	values[ *out = recent->count++] = in->value;
}

void hoards(const struct event *in, struct megabyte *hoard, int32_t *out)
{
	*out = ++hoard->bytes[in->value & 0xfffff];
}

void tally(const struct event *in, struct tally *out)
{
	if (out->count++ == 0)
		out->first = in->value;
	out->key = in->key;
	out->last = in->value;
}

void join(struct tally *into, const struct tally *later)
{
	into->key = later->key;
	into->count += later->count;
	into->last = later->last;
}

void join_forgetfully(struct tally *into, const struct tally *later)
{
	into->last = later->last;
}

void count_floats(const struct event *in, struct float_tally *out)
{
	out->count++;
}

void count_narrowly(const struct event *in, struct narrow_tally *out)
{
	out->count++;
}

void add_seconds(const struct event *in, float *out)
{
	*out += (float)in->seconds;
}

void add_floats(float *into, const float *later)
{
	*into += *later;
}

void gathers(const struct event *in, struct recent *out)
{
	int32_t *values = out->values;
	values[out->count++] = in->value;
}

bool busy(const struct tally *in, struct tally *out)
{
	*out = *in;
	return in->count > 1;
}

void shares(const struct event *in, int32_t *out)
{
	*out += 60 / in->value;
}

void per_last(const struct tally *in, int32_t *out)
{
	*out = 60 / in->last;
}

void longest(const struct tally *in, int32_t *out)
{
	*out = in->count > *out ? in->count : *out;
}

void peeks(const struct tally *in, int32_t *out)
{
	*out = in[1].count;
}

int32_t bin(const struct event *in)
{
	return in->key;
}

int32_t weigh(const struct event *in, int64_t *weight)
{
	*weight = in->value;
	return in->key;
}

void ends(const struct histogram *in, uint64_t *out)
{
	*out = in->bins[in->window_start] + in->bins[in->window_end - 1];
}
