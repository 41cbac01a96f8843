#include "layout/params_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/content.h"
#include "base/file.h"
#include "base/npy.h"
#include "layout/params_npy.h"

static bool has_suffix(const char *path, const char *suffix)
{
	const char *dot = strrchr(path, '.');
	return dot != NULL && strcasecmp(dot, suffix) == 0;
}

/* Any file may be meant for a table of bytes, but one that is named as CSV is hardly so. */
static int check_is_raw(const struct layout *type, const char *path, const struct blob *file,
			struct error *error)
{
	const struct layout *element = layout_innermost(type);
	bool named_table = has_suffix(path, ".csv") || has_suffix(path, ".tsv");
	if (has_suffix(path, ".raw") || element->is_char || (element->size == 1 && !named_table))
		return 0;
	struct content content;
	int rc = content_identify(file->data, file->size, &content, error);
	bool named_text = named_table || has_suffix(path, ".txt");
	if (rc != 0 || (content.format == NULL &&
			content.text < (named_text ? CONTENT_TEXT : CONTENT_NUMBERS)))
		return rc;
	return error_set(
		error, EINVAL,
		"the file is %s; save the values with numpy.save, or write them after the =. "
		"If it holds the field's own bytes, name it .raw",
		content.format != NULL ? content.format : "text");
}

static int load_raw(const struct layout_field *place, void *params, const char *path,
		    const struct blob *file, struct error *error)
{
	if (place->bit_width != 0)
		return error_set(error, EINVAL, "a bit-field cannot come from a raw file");
	int rc = check_is_raw(place->type, path, file, error);
	if (rc != 0)
		return rc;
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
	if (npy_has_magic(file.data, file.size) || has_suffix(path, ".npy"))
		rc = params_npy_load(place, params, &file, error);
	else
		rc = load_raw(place, params, path, &file, error);
	if (rc < 0)
		error_prefix(error, "%s", path);
	free(file.data);
	return rc;
}
