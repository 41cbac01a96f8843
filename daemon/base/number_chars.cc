/* The part of number.h that is <charconv>. */
#include <algorithm>
#include <charconv>
#include <cmath>

extern "C" {
#include "base/number.h"
}

namespace
{

template <typename T>
const char *scan(const char *text, const char *end, T *value)
{
	auto result = std::from_chars(text, end, *value);
	return result.ec == std::errc() ? result.ptr : nullptr;
}

/* The notation is that of %g, with at least the digits that the type always keeps. */
template <typename T>
char *print_float(T value, char *text)
{
	char *const end = text + NUMBER_TEXT_SIZE;
	const T size = std::fabs(value);
	const T least_long = sizeof(T) == sizeof(float) ? T(1e6) : T(1e15);
	if (size == 0 || (size >= T(1e-4) && size < least_long))
		return std::to_chars(text, end, value, std::chars_format::fixed).ptr;
	char *last = std::to_chars(text, end, value, std::chars_format::scientific).ptr;
	const char *exponent = std::find(text, last, 'e');
	int power = 0;
	if (size < 1 || exponent == last || scan(exponent + 2, last, &power) == nullptr)
		return last;
	const long digits = exponent - text - (value < 0) - 1;
	return power < digits ? std::to_chars(text, end, value, std::chars_format::fixed).ptr
			      : last;
}

} // namespace

const char *number_scan_float(const char *text, const char *end, float *value)
{
	return scan(text, end, value);
}

const char *number_scan_double(const char *text, const char *end, double *value)
{
	return scan(text, end, value);
}

const char *number_scan_integer(const char *text, const char *end, int64_t *value)
{
	return scan(text, end, value);
}

size_t number_print(long double value, size_t float_size, char text[NUMBER_TEXT_SIZE])
{
	char *const end = text + NUMBER_TEXT_SIZE;
	if (float_size == sizeof(float))
		return print_float(static_cast<float>(value), text) - text;
	if (float_size == sizeof(double))
		return print_float(static_cast<double>(value), text) - text;
	return (value < 0 ? std::to_chars(text, end, static_cast<int64_t>(value))
			  : std::to_chars(text, end, static_cast<uint64_t>(value)))
		       .ptr -
	       text;
}
