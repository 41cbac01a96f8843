#include "tests/simulated_gpu/scenario.h"

#include <err.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/memory.h"

#define VARIABLE "STRUCTPIPE_SIMULATE"

struct scenario scenario = {.memory = SIZE_MAX, .largest_pin = SIZE_MAX};

static size_t parse_number(const char *text)
{
	char *end = NULL;
	size_t number = strtoull(text, &end, 10);
	if (end == text || *end != '\0')
		errx(2, VARIABLE ": expected a number, not '%s'", text);
	return number;
}

__attribute__((constructor)) static void read_scenario(void)
{
	static char *const keys[] = {"fault",       "hang",  "wrong", "memory",
				     "largest_pin", "until", NULL};
	size_t *const numbers[] = {&scenario.fault, &scenario.hang, &scenario.wrong,
				   &scenario.memory, &scenario.largest_pin};
	const char *text = getenv(VARIABLE);
	char *copy = memory_strdup(text != NULL ? text : "");
	for (char *rest = copy; *rest != '\0';) {
		const char *item = rest;
		char *value = NULL;
		int key = getsubopt(&rest, keys, &value);
		if (key < 0 || value == NULL)
			errx(2, VARIABLE ": expected a known KEY=VALUE, not '%s'", item);
		if ((size_t)key < ARRAY_LENGTH(numbers))
			*numbers[key] = parse_number(value);
		else
			scenario.until = memory_strdup(value);
	}
	free(copy);
}
