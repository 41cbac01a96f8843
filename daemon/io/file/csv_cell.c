#include "io/file/csv_cell.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "layout/record.h"
#include "settings/settings_value.h"

#define DIGITS "0123456789"
#define MAX_NUMBER 512 /* Characters: "%f" of the largest double fits. */
#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_SPACE "\xe2\x80\xaf"
#define MINUS_SIGN "\xe2\x88\x92"

/* Text that a spreadsheet would run gets an apostrophe in front. So does text that would look like
 * such a result, which lets a reader undo it. */
static bool needs_guard(const char *text, size_t length)
{
	size_t at = 0;
	while (at < length && (text[at] == '\'' || text[at] == ' '))
		at++;
	return at < length && strchr("=+-@\t\r\n", text[at]) != NULL;
}

void csv_cell_write(const struct leaf *leaf, const void *record, FILE *out)
{
	if (!leaf_is_text(leaf)) {
		layout_print_value(&leaf->place, record, out);
		return;
	}
	const char *text = (const char *)record + leaf->place.offset;
	size_t length = strnlen(text, leaf->place.type->size);
	fputs(needs_guard(text, length) ? "\"'" : "\"", out);
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '"')
			fputc('"', out);
		fputc(text[i], out);
	}
	fputc('"', out);
}

/* Copies a cell with the typographer's spaces and minus sign as ASCII, and trims it. */
static char *simplify(const char *cell, size_t length, char copy[MAX_NUMBER])
{
	static const struct {
		const char *from;
		char to;
	} signs[] = {{NO_BREAK_SPACE, ' '}, {NARROW_SPACE, ' '}, {MINUS_SIGN, '-'}};
	size_t used = 0;
	for (size_t at = 0; at < length; at++) {
		copy[used++] = cell[at];
		for (size_t i = 0; (unsigned char)cell[at] >= 0xc2 && i < ARRAY_LENGTH(signs);
		     i++) {
			size_t size = strlen(signs[i].from);
			if (size <= length - at && memcmp(cell + at, signs[i].from, size) == 0) {
				copy[used - 1] = signs[i].to;
				at += size - 1;
			}
		}
	}
	copy[used] = '\0';
	return text_trim(copy);
}

/* What follows "1,234,567", if the number starts with such groups; else NULL. */
static const char *after_groups(const char *number, char separator)
{
	const char *at = number + (number[0] == '-' || number[0] == '+');
	size_t leading = strspn(at, DIGITS);
	if (leading < 1 || leading > 3 || at[0] == '0' || at[leading] != separator)
		return NULL;
	for (at += leading; *at == separator; at += 4)
		if (strspn(at + 1, DIGITS) != 3)
			return NULL;
	return at;
}

/* The last point or comma, if it is the only one of its kind; else 0. */
static char last_mark(const char *number)
{
	const char *last = NULL;
	for (const char *at = number; *at != '\0'; at++)
		if (*at == '.' || *at == ',')
			last = at;
	return (char)(last != NULL && strchr(number, *last) == last ? *last : 0);
}

/* "1.234" and "1,234" are either a fraction or a thousand and more. */
static bool is_ambiguous(const char *number, char mark)
{
	const char *rest = after_groups(number, mark);
	return rest != NULL && *rest == '\0';
}

/* The decimal mark of the clear numbers in the text at hand: 0 for none, '?' for both. */
static char mark_in_sight(const struct csv_notation *notation)
{
	const char *text = notation->lines->text;
	char seen = 0;
	bool quoted = false;
	for (size_t start = notation->lines->start, at = start; at < notation->lines->end; at++) {
		quoted ^= text[at] == '"';
		if (strchr("\"\r\n", text[at]) == NULL &&
		    (quoted || text[at] != notation->delimiter))
			continue;
		char copy[MAX_NUMBER];
		const char *cell =
			at - start < MAX_NUMBER ? simplify(text + start, at - start, copy) : "";
		char mark = last_mark(cell);
		start = at + 1;
		if (mark == 0 || cell[strspn(cell, DIGITS "+-.,eE")] != '\0' ||
		    strpbrk(cell, DIGITS) == NULL || is_ambiguous(cell, mark))
			continue;
		if (seen != 0 && seen != mark)
			return '?';
		seen = mark;
	}
	return seen;
}

static int settle_mark(struct csv_notation *notation, const char *number, char mark,
		       struct error *error)
{
	if (notation->certain && notation->decimal == mark)
		return 0;
	bool ambiguous = is_ambiguous(number, mark);
	if (!ambiguous && (notation->decimal == 0 || notation->decimal == mark)) {
		notation->decimal = mark;
		notation->certain = true;
	} else if (notation->decimal == 0) {
		char seen = mark_in_sight(notation);
		/* Semicolons are the sign of a country where a point may group thousands. */
		if (seen == mark || (seen == 0 && mark == '.' && notation->delimiter != ';'))
			notation->decimal = mark;
	}
	if (notation->decimal == mark || (notation->certain && ambiguous))
		return 0;
	if (ambiguous)
		return error_set(error, EINVAL,
				 "the '%c' may be a decimal mark or may group thousands; say which "
				 "mark is decimal with --decimal point or --decimal comma",
				 mark);
	return error_set(error, EINVAL, "the decimal mark of this file is '%c'", notation->decimal);
}

/* Rewrites a number as C spells it. One with misplaced marks is left for the parser to refuse. */
static int normalise(struct csv_notation *notation, char *number, struct error *error)
{
	char mark = last_mark(number);
	int rc = mark != 0 ? settle_mark(notation, number, mark, error) : 0;
	if (rc != 0)
		return rc;
	for (const char *separator = ",. '"; *separator != '\0'; separator++) {
		const char *rest =
			*separator == notation->decimal ? NULL : after_groups(number, *separator);
		if (rest == NULL)
			continue;
		char *to = number;
		for (const char *from = number; *from != '\0'; from++)
			if (from >= rest || *from != *separator)
				*to++ = *from;
		*to = '\0';
		break;
	}
	char *comma = notation->decimal == ',' ? strchr(number, ',') : NULL;
	if (comma != NULL)
		*comma = '.';
	return 0;
}

static bool find_name(const struct layout *type, const char *name, layout_number *value)
{
	size_t matches = 0;
	for (size_t i = 0; i < type->enumerator_count; i++) {
		if (strcasecmp(type->enumerators[i].name, name) != 0)
			continue;
		*value = type->enumerators[i].value;
		if (strcmp(type->enumerators[i].name, name) == 0)
			return true;
		matches++;
	}
	bool truth = false;
	struct error ignored;
	if (type->kind != LAYOUT_BOOL || value_parse_bool(name, &truth, &ignored) != 0)
		return matches == 1;
	*value = truth;
	return true;
}

static int read_number(struct csv_notation *notation, char *number, const struct layout *type,
		       layout_number *value, struct error *error)
{
	int rc = normalise(notation, number, error);
	if (rc != 0)
		return rc;
	rc = number_parse(number, type->kind == LAYOUT_FLOAT ? type->size : 0, value);
	if (rc == 0)
		return 0;
	if (rc == -ERANGE)
		return error_set(error, EINVAL, "too %s for a %zu-byte field",
				 isinf(*value) ? "large" : "small", type->size);
	if (type->enumerator_count > 0)
		return error_set(error, EINVAL, "expected a number or a name such as %s",
				 type->enumerators[0].name);
	return error_set(error, EINVAL, "expected %s",
			 type->kind == LAYOUT_BOOL ? "true or false" : "a number");
}

/* As pandas, R, polars, spreadsheets and databases write it. */
static bool is_missing(const char *text)
{
	static const char *const words[] = {"", "NA", "N/A", "#N/A", "<NA>", "null", "None", "\\N"};
	for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
		if (strcasecmp(text, words[i]) == 0)
			return true;
	return false;
}

static int refuse_missing(const char *text, const struct layout *type, struct error *error)
{
	return error_set(error, EINVAL, "the %s%s",
			 text[0] == '\0' ? "cell is empty" : "value is missing",
			 type->kind == LAYOUT_FLOAT ? "; give --missing nan to read it as NaN"
						    : ", and only a float field can hold NaN");
}

/* A column of lone chars holds characters if its first cell is one and is no digit. */
static int settle_chars(const char *text, enum csv_chars *chars, struct error *error)
{
	bool is_letter = strlen(text) == 1 && !isdigit((unsigned char)text[0]);
	if (*chars == CSV_CHARS_UNKNOWN)
		*chars = is_letter ? CSV_CHARS_LETTERS : CSV_CHARS_NUMBERS;
	if (*chars == CSV_CHARS_NUMBERS && is_letter)
		return error_set(error, EINVAL,
				 "the rows above were read as numbers; if they are characters too, "
				 "declare the field as an array, char[1]");
	return 0;
}

static int read_value(struct csv_notation *notation, char *text, const struct layout *type,
		      layout_number *value, struct error *error)
{
	if (find_name(type, text, value))
		return 0;
	int rc = read_number(notation, text, type, value, error);
	if (rc == 0 || !is_missing(text))
		return rc;
	*value = NAN;
	return type->kind == LAYOUT_FLOAT && notation->missing_is_nan
		       ? 0
		       : refuse_missing(text, type, error);
}

int csv_cell_read(struct csv_notation *notation, const char *cell, const struct leaf *leaf,
		  enum csv_chars *chars, void *record, struct error *error)
{
	size_t length = strlen(cell);
	if (leaf_is_text(leaf)) {
		size_t guard = cell[0] == '\'' && needs_guard(cell, length);
		return leaf_store_text(leaf, record, cell + guard, length - guard, error);
	}
	if (length >= MAX_NUMBER)
		return error_set(error, EINVAL, "too long for a number");
	const struct layout *type = leaf->place.type;
	char copy[MAX_NUMBER];
	char *text = simplify(cell, length, copy);
	const char *letter = length == 1 ? cell : text; /* A space is a character too. */
	int rc = 0;
	if (type->is_char && leaf->place.bit_width == 0)
		rc = settle_chars(letter, chars, error);
	if (rc == 0 && *chars == CSV_CHARS_LETTERS)
		return leaf_store_text(leaf, record, letter, strlen(letter), error);
	layout_number value = 0;
	if (rc == 0)
		rc = read_value(notation, text, type, &value, error);
	return rc != 0 ? rc : leaf_store_number(leaf, record, value, error);
}
