#include "base/npy_value.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

static uint64_t read_integer(const uint8_t *bytes, size_t size, bool big_endian)
{
	uint64_t value = 0;
	for (size_t i = 0; i < size; i++)
		value = value << 8 | bytes[big_endian ? i : size - 1 - i];
	return value;
}

bool npy_is_number(const struct npy_scalar *scalar)
{
	bool is_wide = scalar->size == 2 || scalar->size == 4 || scalar->size == 8;
	switch (scalar->kind) {
	case 'b':
		return scalar->size == 1;
	case 'i':
	case 'u':
		return scalar->size == 1 || is_wide;
	default:
		return scalar->kind == 'f' && is_wide;
	}
}

static double decode_half(uint64_t bits)
{
	int exponent = (int)(bits >> 10 & 0x1f);
	double fraction = (double)(bits & 0x3ff);
	double magnitude =
		exponent == 0 ? ldexp(fraction, -24) : ldexp(1024 + fraction, exponent - 25);
	if (exponent == 0x1f)
		magnitude = fraction == 0 ? INFINITY : NAN;
	return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

long double npy_read_scalar(const struct npy_scalar *scalar, const void *bytes)
{
	REQUIRE(scalar->size >= 1 && scalar->size <= sizeof(uint64_t));
	uint64_t bits = read_integer(bytes, scalar->size, scalar->big_endian);
	if (scalar->kind == 'b')
		return bits != 0;
	if (scalar->kind == 'u')
		return bits;
	if (scalar->kind == 'i') {
		uint64_t sign = UINT64_C(1) << (8 * scalar->size - 1);
		return (int64_t)((bits ^ sign) - sign);
	}
	if (scalar->size == 2)
		return decode_half(bits);
	union {
		uint32_t bits;
		float value;
	} narrow = {(uint32_t)bits};
	union {
		uint64_t bits;
		double value;
	} wide = {bits};
	return scalar->size == sizeof(float) ? narrow.value : wide.value;
}

/* Returns the end of what it wrote, which is at most four bytes. */
static char *put_utf8(char *text, uint32_t point)
{
	static const unsigned char first[] = {0, 0xc0, 0xe0, 0xf0};
	unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	*text++ = (char)(first[more] | point >> 6 * more);
	while (more-- > 0)
		*text++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	return text;
}

char *npy_read_text(const struct npy_scalar *scalar, const void *bytes)
{
	char *text = memory_alloc(scalar->size + 1, 1);
	if (scalar->kind == 'S')
		return memcpy(text, bytes, scalar->size);
	char *end = text;
	for (size_t at = 0; at < scalar->size; at += sizeof(uint32_t))
		end = put_utf8(end, (uint32_t)read_integer((const uint8_t *)bytes + at,
							   sizeof(uint32_t), scalar->big_endian));
	return text;
}
