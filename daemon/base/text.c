#include "base/text.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/clock.h"
#include "base/util.h"

#define MAX_WORD 64

static bool is_visible(wchar_t c)
{
	if (c < 0x80)
		return c >= ' ' && c < 0x7f && c != '\\';
	/* The C library counts spaces that do not break, and the soft hyphen, as graphic. */
	bool is_blank = c == 0xa0 || c == 0xad || c == 0x2007 || c == 0x202f;
	return iswgraph(c) && !is_blank && (wcwidth(c) > 0 || iswctype(c, wctype("combining")));
}

/* Shows the characters of the thread's locale. */
static struct short_text escape(const char *in, size_t size)
{
	struct short_text out = {{0}};
	size_t used = 0;
	size_t done = 0;
	while (done < size && used + sizeof("\\xNN...") <= sizeof(out.text)) {
		wchar_t c = 0;
		size_t length = mbrtowc(&c, in + done, size - done, &(mbstate_t){0});
		if (length <= size - done && is_visible(c)) {
			memcpy(out.text + used, in + done, length);
			used += length;
			done += length;
		} else {
			used += (size_t)sprintf(out.text + used, "\\x%02x", (uint8_t)in[done++]);
		}
	}
	if (done < size)
		memcpy(out.text + used, "...", sizeof("..."));
	return out;
}

static locale_t utf8;

static void load_utf8(void)
{
	utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

struct short_text text_escape(const void *bytes, size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load_utf8);
	locale_t before = uselocale(utf8);
	struct short_text out = escape(bytes, size);
	uselocale(before);
	return out;
}

struct short_text text_escape_ascii(const void *bytes, size_t size)
{
	return escape(bytes, size);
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

struct short_text text_date(uint64_t ns)
{
	struct short_text date;
	struct tm utc;
	time_t seconds = (time_t)(ns / NS_PER_S);
	strftime(date.text, sizeof(date.text), "%F %T UTC", gmtime_r(&seconds, &utc));
	return date;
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

bool text_is_identifier(const char *text)
{
	const char *at = text;
	while (isalnum((unsigned char)*at) || *at == '_')
		at++;
	return *at == '\0' && at > text && !isdigit((unsigned char)*text);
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
