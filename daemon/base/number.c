#include "base/number.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

int number_parse(const char *text, size_t float_size, long double *value)
{
	char *end = NULL;
	errno = 0;
	/* Each type's own function, because rounding twice can miss the nearest value. */
	if (float_size == sizeof(float))
		*value = strtof(text, &end);
	else if (float_size == sizeof(double))
		*value = strtod(text, &end);
	else
		*value = strtold(text, &end);
	if (end == text || *end != '\0')
		return -EINVAL;
	return errno == ERANGE && (isinf(*value) || float_size == 0) ? -ERANGE : 0;
}
