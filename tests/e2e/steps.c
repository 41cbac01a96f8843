/* The functions that the tests of steps put together. */
#include <stdbool.h>
#include <stdint.h>

enum {
	PARTS = 3,
	TAPS = 2,
	NONE = 0
};
#define MACRO 4

struct part {
	int32_t whole, index;
};

struct quad {
	int32_t value[4];
};

struct params {
	int32_t gain;
};

void defaults(struct params *p)
{
	p->gain = 1;
}

void split(const int32_t *in, uint32_t i, struct part *out)
{
	*out = (struct part){*in, (int32_t)i};
}

bool odd(const struct part *in, int32_t *out)
{
	*out = in->whole + in->index;
	return *out % 2 != 0;
}

bool positive(const int32_t *in, int32_t *out)
{
	*out = *in;
	return *in > 0;
}

void halve(const int32_t *in, double *out)
{
	*out = *in / 2.0;
}

void copy(const int32_t *in, int32_t *out)
{
	*out = *in;
}

void total(const struct quad *in, int64_t *out)
{
	for (int k = 0; k < 4; k++)
		*out += in->value[k];
}

void lag(const int32_t *in, int32_t *out, const struct params *p, uint64_t n)
{
	*out = p->gain * in[-TAPS] + 1000 * (int32_t)n;
}

void ahead(const int32_t *in, int32_t *out)
{
	*out = in[1];
}

void look_back(const int32_t *in, int32_t *out)
{
	*out = in[-*in];
}

void spread(const float _Complex *in, uint32_t i, float _Complex *out)
{
	out[i] = *in;
}

/* It divides by zero at 13, and never returns from 14. */
void fragile(const int32_t *in, int32_t *out)
{
	for (volatile int32_t value = *in; value == 14;)
		continue;
	*out = 100 / (*in - 13);
}

void count_flags(const bool *in, int32_t *out)
{
	*out = in[0] + in[-1] + in[-2];
}

void to_float(const double _Complex *in, float _Complex *out)
{
	*out = (float _Complex) * in;
}

void as_double(const double _Complex *in, double _Complex *out)
{
	*out = *in;
}
