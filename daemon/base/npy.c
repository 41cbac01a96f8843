#include "base/npy.h"

#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define MAGIC_SIZE (sizeof(NPY_MAGIC) - 1)
#define MAX_DEPTH 32 /* Of structs within structs. */
#define MAX_ITEM GIB

/* The unread part of the header, which is a Python dictionary. */
struct cursor {
	const char *at, *end;
};

/* The next character that is not blank, or NUL at the end. */
static char peek(struct cursor *cursor)
{
	for (; cursor->at < cursor->end; cursor->at++)
		if (*cursor->at != ' ' && *cursor->at != '\t' && *cursor->at != '\n')
			return *cursor->at;
	return '\0';
}

static bool take(struct cursor *cursor, const char *text)
{
	peek(cursor);
	size_t length = strlen(text);
	if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, text, length) != 0)
		return false;
	cursor->at += length;
	return true;
}

static bool is_quote(char c)
{
	return c == '\'' || c == '"';
}

static bool take_string(struct cursor *cursor, struct cursor *content)
{
	char quote = peek(cursor);
	if (!is_quote(quote))
		return false;
	content->at = ++cursor->at;
	for (bool escaped = false; cursor->at < cursor->end; cursor->at++) {
		if (*cursor->at == quote && !escaped) {
			content->end = cursor->at++;
			return true;
		}
		escaped = !escaped && *cursor->at == '\\';
	}
	return false;
}

static bool take_descr(struct cursor *cursor, struct npy_header *header)
{
	char next = peek(cursor);
	if (next != '[' && !is_quote(next))
		return false;
	header->descr = cursor->at;
	size_t depth = 0;
	do {
		struct cursor ignored;
		next = peek(cursor);
		if (next == '\0' || (is_quote(next) && !take_string(cursor, &ignored)))
			return false;
		if (!is_quote(next))
			cursor->at++;
		depth += next == '[';
		depth -= next == ']';
	} while (depth > 0);
	header->descr_length = (size_t)(cursor->at - header->descr);
	return true;
}

static bool take_length(struct cursor *cursor, size_t *length)
{
	peek(cursor);
	const char *start = cursor->at;
	*length = 0;
	for (; cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9'; cursor->at++)
		if (__builtin_mul_overflow(*length, 10, length) ||
		    __builtin_add_overflow(*length, *cursor->at - '0', length))
			return false;
	if (cursor->at == start)
		return false;
	take(cursor, "L"); /* Python 2 wrote this. */
	return true;
}

static bool take_shape(struct cursor *cursor, struct npy_header *header)
{
	if (!take(cursor, "("))
		return false;
	header->count = 1;
	for (header->rank = 0; !take(cursor, ")"); header->rank++) {
		if (header->rank == NPY_MAX_RANK ||
		    !take_length(cursor, &header->shape[header->rank]) ||
		    __builtin_mul_overflow(header->count, header->shape[header->rank],
					   &header->count) ||
		    (!take(cursor, ",") && peek(cursor) != ')'))
			return false;
	}
	return true;
}

static bool take_order(struct cursor *cursor, struct npy_header *header)
{
	header->fortran_order = take(cursor, "True");
	return header->fortran_order || take(cursor, "False");
}

static int parse_dictionary(struct cursor *cursor, struct npy_header *header, struct error *error)
{
	struct {
		const char *name;
		bool (*take)(struct cursor *, struct npy_header *);
		bool seen;
	} keys[] = {
		{"descr", take_descr, false},
		{"fortran_order", take_order, false},
		{"shape", take_shape, false},
	};
	if (!take(cursor, "{"))
		return error_set(error, EINVAL, "the .npy header is not a dictionary");
	while (!take(cursor, "}")) {
		struct cursor name;
		if (!take_string(cursor, &name) || !take(cursor, ":"))
			return error_set(error, EINVAL, "the .npy header is not a dictionary");
		size_t length = (size_t)(name.end - name.at);
		size_t k = 0;
		while (k < ARRAY_LENGTH(keys) && (strlen(keys[k].name) != length ||
						  memcmp(keys[k].name, name.at, length) != 0))
			k++;
		if (k == ARRAY_LENGTH(keys) || keys[k].seen)
			return error_set(error, EINVAL,
					 "the .npy header has an unknown or repeated key");
		keys[k].seen = true;
		if (!keys[k].take(cursor, header) || (!take(cursor, ",") && peek(cursor) != '}'))
			return error_set(error, EINVAL, "the .npy header has a bad %s",
					 keys[k].name);
	}
	for (size_t k = 0; k < ARRAY_LENGTH(keys); k++)
		if (!keys[k].seen)
			return error_set(error, EINVAL, "the .npy header has no %s", keys[k].name);
	return 0;
}

bool npy_has_magic(const void *bytes, size_t size)
{
	return size >= MAGIC_SIZE && memcmp(bytes, NPY_MAGIC, MAGIC_SIZE) == 0;
}

static uint64_t read_integer(const uint8_t *bytes, size_t size, bool big_endian)
{
	uint64_t value = 0;
	for (size_t i = 0; i < size; i++)
		value = value << 8 | bytes[big_endian ? i : size - 1 - i];
	return value;
}

int npy_parse_header(const void *bytes, size_t size, struct npy_header *header, struct error *error)
{
	*header = (struct npy_header){0};
	const uint8_t *file = bytes;
	const size_t length_offset = MAGIC_SIZE + 2;
	if (!npy_has_magic(bytes, size) || size < length_offset)
		return error_set(error, EINVAL, "not a .npy file");
	unsigned version = file[MAGIC_SIZE];
	if (version < 1 || version > 3)
		return error_set(error, EINVAL, ".npy version %u is not supported", version);

	size_t start = length_offset + (version == 1 ? 2 : 4);
	if (size >= start)
		header->data_offset =
			start + read_integer(file + length_offset, start - length_offset, false);
	if (size < start || size < header->data_offset)
		return error_set(error, EINVAL, "the .npy header is cut short");
	struct cursor cursor = {(const char *)file + start,
				(const char *)file + header->data_offset};
	return parse_dictionary(&cursor, header, error);
}

bool npy_parse_scalar(const char *descr, size_t length, struct npy_scalar *scalar)
{
	if (length != sizeof("'<f4'") - 1 || !is_quote(descr[0]) || descr[4] != descr[0] ||
	    descr[1] == '\0' || strchr("<>|=", descr[1]) == NULL)
		return false;
	*scalar = (struct npy_scalar){
		.kind = descr[2],
		.size = (size_t)(descr[3] - '0'),
		.big_endian = descr[1] == '>',
	};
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

struct lister {
	struct npy_columns *columns;
	size_t capacity, budget;
	unsigned depth;
};

static bool list_type(struct lister *lister, struct cursor *cursor, const char *name);

/* Such as '<f8', '|S16' or '<M8[ns]'. Objects are pickled, and have no size. */
static bool list_simple(struct lister *lister, struct cursor *cursor, const char *name)
{
	struct npy_columns *columns = lister->columns;
	struct cursor code;
	if (!take_string(cursor, &code) || code.end - code.at < 3 || code.at[1] == 'O')
		return false;
	struct npy_scalar type = {.kind = code.at[1], .big_endian = code.at[0] == '>'};
	code.at += 2;
	if (!take_length(&code, &type.size) || type.size > MAX_ITEM)
		return false;
	type.size *= type.kind == 'U' ? sizeof(uint32_t) : 1;
	if (columns->count == lister->capacity) {
		lister->capacity = 2 * lister->capacity + 16;
		columns->items =
			memory_resize(columns->items, lister->capacity, sizeof(*columns->items));
	}
	if (type.kind != 'V')
		columns->items[columns->count++] =
			(struct npy_column){memory_strdup(name), columns->item_size, type};
	columns->item_size += type.size;
	return columns->item_size <= MAX_ITEM;
}

static bool list_elements(struct lister *lister, struct cursor type, const char *name,
			  const size_t *shape, size_t rank)
{
	if (lister->budget == 0)
		return false;
	lister->budget--;
	if (rank == 0)
		return list_type(lister, &type, name);
	bool ok = true;
	for (size_t i = 0; ok && i < shape[0]; i++) {
		char *element = memory_printf("%s[%zu]", name, i);
		ok = list_elements(lister, type, element, shape + 1, rank - 1);
		free(element);
	}
	return ok;
}

/* (name, type) or (name, type, shape), where the name may be (title, name). */
static bool list_field(struct lister *lister, struct cursor *cursor, const char *parent)
{
	struct cursor name;
	struct npy_header field = {0};
	if (!take(cursor, "("))
		return false;
	bool titled = take(cursor, "(");
	if (!take_string(cursor, &name) ||
	    (titled && !(take(cursor, ",") && take_string(cursor, &name) && take(cursor, ")"))) ||
	    !take(cursor, ",") || !take_descr(cursor, &field) ||
	    (take(cursor, ",") && !take_shape(cursor, &field)) || !take(cursor, ")"))
		return false;
	char *path = memory_printf("%s%s%.*s", parent, parent[0] != '\0' ? "." : "",
				   (int)(name.end - name.at), name.at);
	struct cursor type = {field.descr, field.descr + field.descr_length};
	bool ok = list_elements(lister, type, path, field.shape, field.rank);
	free(path);
	return ok;
}

static bool list_type(struct lister *lister, struct cursor *cursor, const char *name)
{
	if (!take(cursor, "["))
		return list_simple(lister, cursor, name);
	bool ok = ++lister->depth <= MAX_DEPTH;
	while (ok && !take(cursor, "]"))
		ok = list_field(lister, cursor, name) && (take(cursor, ",") || peek(cursor) == ']');
	lister->depth--;
	return ok;
}

int npy_list_columns(const struct npy_header *header, size_t limit, struct npy_columns *columns,
		     struct error *error)
{
	*columns = (struct npy_columns){0};
	/* The arrays that hold the values take steps too. */
	struct lister lister = {columns, .budget = 2 * limit};
	struct cursor cursor = {header->descr, header->descr + header->descr_length};
	if (list_type(&lister, &cursor, "") && columns->item_size > 0 && columns->count > 0)
		return 0;
	return error_set(error, EINVAL,
			 "the dtype holds Python objects or too many values, or is damaged");
}

void npy_finish_columns(struct npy_columns *columns)
{
	for (size_t i = 0; i < columns->count; i++)
		free(columns->items[i].name);
	free(columns->items);
}
