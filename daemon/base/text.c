#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

#define MAX_WORD 64

struct short_text text_escape_ascii(const void *bytes, size_t size)
{
	struct short_text out = {{0}};
	const unsigned char *in = bytes;
	size_t used = 0;
	size_t done = 0;
	for (; done < size && used + sizeof("\\xNN...") <= sizeof(out.text); done++) {
		if (in[done] >= ' ' && in[done] < 0x7f && in[done] != '\\')
			out.text[used++] = (char)in[done];
		else
			used += (size_t)sprintf(out.text + used, "\\x%02x", in[done]);
	}
	if (done < size)
		memcpy(out.text + used, "...", sizeof("..."));
	return out;
}

struct short_text text_escape(const void *bytes, size_t size)
{
	return text_escape_ascii(bytes, size);
}

struct short_text text_size(uint64_t bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
	double value = (double)bytes;
	size_t unit = 0;
	for (; value >= 1024 && unit + 1 < ARRAY_LENGTH(units); unit++)
		value /= 1024;
	struct short_text out;
	int decimals = value == (double)(uint64_t)value ? 0 : 1;
	snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, units[unit]);
	return out;
}

struct short_text text_count(double count)
{
	static const char *const prefixes[] = {"", " k", " M", " G", " T"};
	size_t prefix = 0;
	for (; count >= 999.5 && prefix + 1 < ARRAY_LENGTH(prefixes); prefix++)
		count /= 1000;
	struct short_text out;
	snprintf(out.text, sizeof(out.text), "%.3g%s", count, prefixes[prefix]);
	return out;
}

size_t text_distance(const char *left, const char *right)
{
	size_t rows = strnlen(left, MAX_WORD);
	size_t columns = strnlen(right, MAX_WORD);
	size_t cost[MAX_WORD + 1];
	for (size_t j = 0; j <= columns; j++)
		cost[j] = j;
	for (size_t i = 0; i < rows; i++) {
		size_t diagonal = cost[0]++;
		for (size_t j = 0; j < columns; j++) {
			size_t replace = diagonal + (tolower((unsigned char)left[i]) !=
						     tolower((unsigned char)right[j]));
			diagonal = cost[j + 1];
			cost[j + 1] = MIN(replace, MIN(cost[j], diagonal) + 1);
		}
	}
	return cost[columns];
}

char *text_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	size_t length = strlen(text);
	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text;
}

char *text_unquote(char *text)
{
	size_t length = strlen(text);
	if (length < 2 || text[0] != '"' || text[length - 1] != '"')
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

uint64_t text_hash(const void *bytes, size_t size)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
	return hash;
}
