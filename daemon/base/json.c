#include "base/json.h"

#include <stdlib.h>

#include "base/memory.h"

json_t *json_text(const char *text)
{
	json_t *string = text != NULL ? json_string(text) : json_null();
	if (string != NULL)
		return string;
	char *ascii = memory_strdup(text != NULL ? text : "");
	for (char *at = ascii; *at != '\0'; at++) {
		if ((unsigned char)*at > 127)
			*at = '?';
	}
	string = json_string(ascii);
	free(ascii);
	return string;
}

const char *json_get_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));
	return text != NULL ? text : "";
}

double json_get_number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

void json_print(json_t *value)
{
	json_dumpf(value, stdout, 0);
	putchar('\n');
	json_decref(value);
}
