#include "io/file/npy_shape.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/writer.h"
#include "io/file/leaves.h"

/* Without axes of length 1. */
struct shape {
	size_t rank;
	size_t lengths[NPY_MAX_RANK];
};

static void add_axis(struct shape *shape, size_t length)
{
	if (length != 1 && shape->rank < NPY_MAX_RANK)
		shape->lengths[shape->rank++] = length;
}

/* An array is an axis, and so is a struct whose members have equally many values. */
static void add_axes(struct shape *shape, const struct layout *layout)
{
	size_t values = leaves_count(layout);
	if (layout->kind == LAYOUT_ARRAY && values > 1) {
		add_axis(shape, layout->length);
		add_axes(shape, layout->element);
		return;
	}
	bool even = layout->kind == LAYOUT_STRUCT && values > 1;
	for (size_t i = 0; even && i < layout->field_count; i++)
		even = leaves_count(layout->fields[i].type) * layout->field_count == values;
	add_axis(shape, even ? layout->field_count : values);
	if (even)
		add_axes(shape, layout->fields[0].type);
}

bool npy_shape_is_complex(const struct layout *layout)
{
	if (layout->kind == LAYOUT_ARRAY)
		return layout->element->kind == LAYOUT_FLOAT
			       ? layout->length == 2
			       : npy_shape_is_complex(layout->element);
	if (layout->kind != LAYOUT_STRUCT || layout->field_count == 0)
		return layout_is_complex(layout);
	const struct layout_field *fields = layout->fields;
	if (layout->field_count == 2 && fields[0].type->kind == LAYOUT_FLOAT)
		return fields[1].type->kind == LAYOUT_FLOAT &&
		       strncasecmp(fields[0].name, "im", 2) != 0;
	for (size_t i = 0; i < layout->field_count; i++)
		if (!npy_shape_is_complex(fields[i].type))
			return false;
	return true;
}

/* The first of the last axes that hold so many items, or SIZE_MAX. */
static size_t find_row(const struct npy_header *header, size_t items)
{
	size_t width = 1;
	size_t axis = header->rank;
	while (axis > 0 && width < items && header->shape[axis - 1] <= items)
		width *= header->shape[--axis];
	return width == items ? axis : SIZE_MAX;
}

size_t npy_shape_row(const struct npy_header *header, size_t items)
{
	if (find_row(header, items) != SIZE_MAX)
		return items;
	return header->rank > 1 ? header->shape[header->rank - 1] : 1;
}

static void print_shape(const struct shape *shape, FILE *out)
{
	for (size_t i = 0; i < shape->rank; i++)
		fprintf(out, "%s%zu", i > 0 ? ", " : "(", shape->lengths[i]);
	fputc(')', out);
}

/* Axes may be merged or split, but as many of other lengths are in another order. */
static int check_order(const struct shape *row, const struct shape *record, struct error *error)
{
	if (row->rank != record->rank ||
	    memcmp(row->lengths, record->lengths, row->rank * sizeof(size_t)) == 0)
		return 0;
	struct writer writer;
	FILE *out = writer_open(&writer);
	print_shape(row, out);
	fputs(", but a record has the shape ", out);
	print_shape(record, out);
	char *shapes = writer_close(&writer);
	error_format(error, "the array's last axes are %s; transpose or reshape it", shapes);
	free(shapes);
	return -EINVAL;
}

int npy_shape_check(const struct npy_header *header, const struct layout *layout, size_t parts,
		    size_t *items, struct error *error)
{
	*items = leaves_count(layout) / parts;
	size_t axis = find_row(header, *items);
	if (axis == SIZE_MAX)
		return error_set(
			error, EINVAL,
			"a record has %zu values, but a row of the array has %zu; reshape it "
			"to (-1, %zu), or pick columns with --column FIELD=NUMBER",
			*items, npy_shape_row(header, *items), *items);
	struct shape row = {0};
	struct shape record = {0};
	for (; axis < header->rank; axis++)
		add_axis(&row, header->shape[axis]);
	add_axis(&row, parts);
	add_axes(&record, layout);
	return check_order(&row, &record, error);
}
