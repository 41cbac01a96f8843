#include "transform/params_file.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/npy.h"
#include "base/text.h"
#include "transform/writer.h"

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

static int convert(struct layout_field item, void *params, const struct npy_header *header,
		   const struct npy_scalar *scalar, const char *data, struct error *error)
{
	char kind = layout_numpy_kind(item.type);
	if (scalar->kind == kind && scalar->size == item.type->size && kind != 'b' &&
	    !scalar->big_endian && !header->fortran_order && item.bit_width == 0) {
		memcpy((char *)params + item.offset, data, header->count * scalar->size);
		return 0;
	}
	for (size_t i = 0; i < header->count; i++, item.offset += item.type->size) {
		layout_number value =
			npy_read_scalar(scalar, data + position_in_file(header, i) * scalar->size);
		if (!layout_write(&item, params, value) ||
		    (layout_read(&item, params) != value && !isnan(value)))
			return error_set(
				error, EINVAL,
				"element %zu of this %.*s array is %.17Lg, which would change as "
				"%s; save the array with .astype('%c%zu')",
				i, (int)header->descr_length, header->descr, value,
				item.type->name != NULL ? item.type->name : "an enum", kind,
				item.type->size);
	}
	return 0;
}

static int load_npy(const struct layout_field *place, void *params, const struct blob *file,
		    struct error *error)
{
	struct npy_header header;
	int rc = npy_parse_header(file->data, file->size, &header, error);
	if (rc < 0)
		return rc;
	struct layout_field first = *place;
	while (first.type->kind == LAYOUT_ARRAY)
		first = layout_item(&first, 0);
	if (!layout_is_scalar(first.type))
		return error_set(error, EINVAL,
				 "a .npy file fills an array of numbers; for structs, save the raw "
				 "bytes with .tofile()");
	struct npy_scalar scalar;
	if (!npy_parse_scalar(header.descr, header.descr_length, &scalar))
		return error_set(error, EINVAL, "the dtype %s is not a bool, an integer or a float",
				 text_escape(header.descr, header.descr_length).text);
	rc = check_shape(place->type, &header, error);
	if (rc < 0)
		return rc;
	size_t size = file->size - header.data_offset;
	if (size != header.count * scalar.size)
		return error_set(error, EINVAL,
				 "the header promises %zu bytes of data, but %zu follow",
				 header.count * scalar.size, size);
	return convert(first, params, &header, &scalar, file->data + header.data_offset, error);
}

static int load_raw(const struct layout_field *place, void *params, const struct blob *file,
		    struct error *error)
{
	if (place->bit_width != 0)
		return error_set(error, EINVAL, "a bit-field cannot come from a raw file");
	if (file->size != place->type->size)
		return error_set(error, EINVAL, "the file has %zu bytes, but the field takes %zu",
				 file->size, place->type->size);
	memcpy((char *)params + place->offset, file->data, file->size);
	return 0;
}

int params_file_load(const struct layout_field *place, void *params, const char *path,
		     struct error *error)
{
	/* Enough for bytes that were saved as doubles, and for a wrong shape to be named. */
	size_t limit = 8 * place->type->size + 64 * MIB;
	struct blob file;
	int rc = file_read(path, limit, &file, error);
	if (rc < 0)
		return rc;
	const char *suffix = strrchr(path, '.');
	if (npy_has_magic(file.data, file.size) || (suffix != NULL && strcmp(suffix, ".npy") == 0))
		rc = load_npy(place, params, &file, error);
	else
		rc = load_raw(place, params, &file, error);
	if (rc < 0)
		error_prefix(error, "%s", path);
	free(file.data);
	return rc;
}
