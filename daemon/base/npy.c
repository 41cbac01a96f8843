#include "base/npy.h"

#include <errno.h>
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

	header->is_latin1 = version < 3;
	size_t start = length_offset + (version == 1 ? 2 : 4);
	const struct npy_scalar length = {'u', start - length_offset, false};
	if (size >= start)
		header->data_offset =
			start + (size_t)npy_read_scalar(&length, file + length_offset);
	if (size < start || size < header->data_offset)
		return error_set(error, EINVAL, "the .npy header is cut short");
	struct cursor cursor = {(const char *)file + start,
				(const char *)file + header->data_offset};
	return parse_dictionary(&cursor, header, error);
}

struct lister {
	struct npy_columns *columns;
	size_t capacity, budget;
	unsigned depth;
	bool is_latin1;
};

static void add_column(struct lister *lister, struct npy_column column)
{
	struct npy_columns *columns = lister->columns;
	if (columns->count == lister->capacity) {
		lister->capacity = 2 * lister->capacity + 16;
		columns->items =
			memory_resize(columns->items, lister->capacity, sizeof(*columns->items));
	}
	columns->items[columns->count++] = column;
}

static char *decode_name(const struct lister *lister, const char *name)
{
	if (!lister->is_latin1)
		return memory_strdup(name);
	/* Latin-1 is the first 256 code points. */
	size_t length = strlen(name);
	uint32_t *points = memory_alloc(length + 1, sizeof(*points));
	for (size_t i = 0; i < length; i++)
		points[i] = (unsigned char)name[i];
	char *text =
		npy_read_text(&(struct npy_scalar){'U', length * sizeof(*points), false}, points);
	free(points);
	return text;
}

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
	if (type.kind != 'V')
		add_column(lister, (struct npy_column){decode_name(lister, name),
						       columns->item_size, type});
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

static void list_parts(struct lister *lister, struct npy_column whole)
{
	static const char *const parts[] = {".re", ".im", ".real", ".imag", "[0]", "[1]"};
	struct npy_scalar type = {'f', whole.type.size / 2, whole.type.big_endian};
	for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
		const char *part = parts[i] + (whole.name[0] == '\0' && parts[i][0] == '.');
		add_column(lister, (struct npy_column){memory_printf("%s%s", whole.name, part),
						       whole.offset + i % 2 * type.size, type});
	}
}

int npy_list_columns(const struct npy_header *header, size_t limit, struct npy_columns *columns,
		     struct error *error)
{
	*columns = (struct npy_columns){0};
	/* The arrays that hold the values take steps too. */
	struct lister lister = {columns, .budget = 2 * limit, .is_latin1 = header->is_latin1};
	struct cursor cursor = {header->descr, header->descr + header->descr_length};
	if (!list_type(&lister, &cursor, "") || columns->item_size == 0 || columns->count == 0)
		return error_set(
			error, EINVAL,
			"the dtype holds Python objects or too many values, or is damaged");
	for (size_t i = 0, count = columns->count; i < count; i++)
		if (columns->items[i].type.kind == 'c')
			list_parts(&lister, columns->items[i]);
	return 0;
}

void npy_finish_columns(struct npy_columns *columns)
{
	for (size_t i = 0; i < columns->count; i++)
		free(columns->items[i].name);
	free(columns->items);
}
