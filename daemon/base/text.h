/* Text for people: escaping, sizes and spelling suggestions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Short text returned by value, so that a call can stand among printf's arguments. */
struct short_text {
	char text[160];
};

/* Any bytes as visible UTF-8, and the rest, such as control characters, as \xNN. What does not fit
 * becomes "...". */
struct short_text text_escape(const void *bytes, size_t size);

/* The same, but all ASCII, for programs that compare the result. */
struct short_text text_escape_ascii(const void *bytes, size_t size);

/* "512 B", "1.5 MiB". */
struct short_text text_size(uint64_t bytes);

/* "950", "12.3 k", "615 M". */
struct short_text text_count(double count);

/* Of nanoseconds since 1970: "2031-05-04 12:00:00 UTC". */
struct short_text text_date(uint64_t ns);

/* How many edits turn one word into the other, letter case aside; for "did you mean". */
size_t text_distance(const char *left, const char *right);

/* Whether it could name something in C. */
bool text_is_identifier(const char *text);

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);

/* Cuts one pair of enclosing double quotes, if there is one, in place. */
char *text_unquote(char *text);

/* FNV-1a: for tables and names, not for anything that must resist a forger. */
uint64_t text_hash(const void *bytes, size_t size);
