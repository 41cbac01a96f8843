/* Jansson, for text that is not ours. */
#pragma once

#include <jansson.h>

/* Any C string, or null for NULL. In one that is not UTF-8, each byte above 127 becomes '?'. */
json_t *json_text(const char *text);

/* A member's value; "" or 0 if it is missing or of another type. */
const char *json_get_text(const json_t *object, const char *key);
double json_get_number(const json_t *object, const char *key);

/* Prints a value as one line of standard output, and releases it. */
void json_print(json_t *value);
