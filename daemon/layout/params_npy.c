#include "layout/params_npy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/npy.h"
#include "base/text.h"
#include "base/writer.h"

#define MAX_COLUMNS MIB

/* A .npy array on its way into Params. */
struct table {
	struct npy_header header;
	struct npy_columns columns;
	size_t next_column; /* Where the search for a name starts, since most come in order. */
	const char *data;
	char *params;
	size_t stride; /* From one element of the field to the next. */
};

static int check_shape(const struct layout *type, const struct npy_header *header,
		       struct error *error)
{
	const struct layout *level = type;
	size_t matched = 0;
	for (; matched < header->rank && level->kind == LAYOUT_ARRAY &&
	       level->length == header->shape[matched];
	     matched++)
		level = level->element;
	if (matched == header->rank && level->kind != LAYOUT_ARRAY)
		return 0;

	struct writer writer;
	FILE *out = writer_open(&writer);
	for (size_t i = 0; i < header->rank; i++)
		fprintf(out, "%s%zu", i > 0 ? ", " : "", header->shape[i]);
	char *shape = writer_close(&writer);
	char *spelling = layout_spell(type);
	error_format(error, "the array has shape (%s%s), but the field is %s", shape,
		     header->rank == 1 ? "," : "", spelling);
	free(spelling);
	free(shape);
	return -EINVAL;
}

/* Where the file keeps the element that comes index-th in row order. */
static size_t position_in_file(const struct npy_header *header, size_t index)
{
	if (!header->fortran_order)
		return index;
	size_t position = 0;
	for (size_t axis = header->rank; axis-- > 0; index /= header->shape[axis])
		position = position * header->shape[axis] + index % header->shape[axis];
	return position;
}

static const char *value_at(const struct table *table, const struct npy_column *column,
			    size_t index)
{
	return table->data + position_in_file(&table->header, index) * table->columns.item_size +
	       column->offset;
}

static int fill_numbers(const struct table *table, struct layout_field item,
			const struct npy_column *column, struct error *error)
{
	const struct npy_header *header = &table->header;
	const struct npy_scalar *scalar = &column->type;
	char kind = layout_numpy_kind(item.type);
	if (scalar->kind == kind && scalar->size == item.type->size && kind != 'b' &&
	    scalar->size == table->stride && scalar->size == table->columns.item_size &&
	    scalar->big_endian == item.type->is_big_endian && !header->fortran_order &&
	    item.bit_width == 0) {
		memcpy(table->params + item.offset, table->data, header->count * scalar->size);
		return 0;
	}
	bool may_round = scalar->kind == 'f' && kind == 'f';
	for (size_t i = 0; i < header->count; i++, item.offset += table->stride) {
		layout_number value = npy_read_scalar(scalar, value_at(table, column, i));
		if (!layout_write(&item, table->params, value) ||
		    (!may_round && layout_read(&item, table->params) != value))
			return error_set(error, EINVAL,
					 "element %zu is %.*Lg, which does not fit %s %s", i,
					 scalar->kind == 'f' ? 17 : 20, value,
					 item.bit_width != 0 ? "a bit-field of" : "the type",
					 item.type->name != NULL ? item.type->name : "enum");
	}
	return 0;
}

static int fill_texts(const struct table *table, struct layout_field item,
		      const struct npy_column *column, struct error *error)
{
	size_t size = item.type->size;
	for (size_t i = 0; i < table->header.count; i++, item.offset += table->stride) {
		char *text = npy_read_text(&column->type, value_at(table, column, i));
		size_t length = strlen(text);
		strncpy(table->params + item.offset, text, size);
		free(text);
		if (length > size)
			return error_set(error, EINVAL,
					 "element %zu takes %zu bytes, and the field has %zu", i,
					 length, size);
	}
	return 0;
}

static const struct npy_column *find_column(struct table *table, const char *name)
{
	for (size_t tried = 0; tried < table->columns.count; tried++) {
		const struct npy_column *column =
			&table->columns.items[table->next_column++ % table->columns.count];
		if (strcmp(column->name, name) == 0)
			return column;
	}
	return NULL;
}

static int fill_from(const struct table *table, const struct layout_field *place,
		     const struct npy_column *column, struct error *error)
{
	const struct npy_scalar *type = &column->type;
	bool is_chars = place->type->kind == LAYOUT_ARRAY ||
			(place->type->is_char && place->bit_width == 0);
	int rc;
	if (is_chars && (type->kind == 'S' || type->kind == 'U'))
		rc = fill_texts(table, *place, column, error);
	else if (layout_is_scalar(place->type) && npy_is_number(type))
		rc = fill_numbers(table, *place, column, error);
	else
		rc = error_set(
			error, EINVAL, "values of dtype %c%zu are not %s", type->kind, type->size,
			layout_is_scalar(place->type) ? "bools, integers or floats" : "text");
	if (rc != 0 && column->name[0] != '\0')
		error_prefix(error, "%s", text_escape(column->name, strlen(column->name)).text);
	return rc;
}

static int fill_real_parts(const struct table *table, const struct layout_field *place,
			   const struct npy_column *column, struct error *error)
{
	struct layout_field re = layout_member(place, 0);
	struct layout_field im = layout_member(place, 1);
	for (size_t i = 0; i < table->header.count; i++, im.offset += table->stride)
		layout_write(&im, table->params, 0);
	return fill_from(table, &re, column, error);
}

/* Fills a place of the first element, and the same place of all the others. -ENOENT means that the
 * array has nothing of that name. A union takes the first member that the array has. */
static int fill(struct table *table, const struct layout_field *place, const char *name,
		struct error *error)
{
	const struct layout *type = place->type;
	bool is_array = type->kind == LAYOUT_ARRAY;
	if (layout_is_scalar(type) || (is_array && type->element->is_char)) {
		const struct npy_column *column = find_column(table, name);
		if (column != NULL)
			return fill_from(table, place, column, error);
		return name[0] != '\0' ? error_set(error, ENOENT, "the array has no field %s", name)
				       : error_set(error, ENOENT,
						   "the array is structured, but the field is not");
	}
	int rc = 0;
	for (size_t i = 0; i < (is_array ? type->length : type->field_count); i++) {
		struct layout_field part =
			is_array ? layout_item(place, i) : layout_member(place, i);
		const char *own = part.name != NULL ? part.name : "";
		char *path =
			is_array ? memory_printf("%s[%zu]", name, i)
				 : memory_printf("%s%s%s", name, name[0] && own[0] ? "." : "", own);
		rc = fill(table, &part, path, error);
		free(path);
		if (rc != (type->kind == LAYOUT_UNION ? -ENOENT : 0))
			break;
	}
	const struct npy_column *real =
		rc == -ENOENT && layout_is_complex(type) ? find_column(table, name) : NULL;
	return real != NULL ? fill_real_parts(table, place, real, error) : rc;
}

static int load_table(struct table *table, const struct layout_field *place, size_t size,
		      struct error *error)
{
	size_t promised = table->header.count * table->columns.item_size;
	if (size != promised)
		return error_set(error, EINVAL,
				 "the header promises %zu bytes of data, but %zu follow", promised,
				 size);
	struct layout_field first = *place;
	while (first.type->kind == LAYOUT_ARRAY)
		first = layout_item(&first, 0);
	table->stride = first.type->size;
	return fill(table, &first, "", error) == 0 ? 0 : -EINVAL;
}

int params_npy_load(const struct layout_field *place, void *params, const struct blob *file,
		    struct error *error)
{
	struct table table = {.params = params};
	int rc = npy_parse_header(file->data, file->size, &table.header, error);
	if (rc == 0)
		rc = npy_list_columns(&table.header, MAX_COLUMNS, &table.columns, error);
	if (rc == 0 && layout_has_members(layout_innermost(place->type)) &&
	    table.columns.count == 1 && table.columns.items[0].name[0] == '\0')
		rc = error_set(error, EINVAL,
			       "for structs, save a structured array with their fields");
	if (rc == 0)
		rc = check_shape(place->type, &table.header, error);
	if (rc == 0) {
		table.data = file->data + table.header.data_offset;
		rc = load_table(&table, place, file->size - table.header.data_offset, error);
	}
	npy_finish_columns(&table.columns);
	return rc;
}
