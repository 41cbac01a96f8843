#include "layout/place.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/writer.h"

static void list_members(const struct layout *layout, const char *wanted, const char **nearest,
			 FILE *out)
{
	for (size_t i = 0; i < layout->field_count; i++) {
		const char *name = layout->fields[i].name;
		if (name == NULL) {
			list_members(layout->fields[i].type, wanted, nearest, out);
			continue;
		}
		fprintf(out, "%s%s", *nearest != NULL ? ", " : "", name);
		if (*nearest == NULL ||
		    text_distance(wanted, name) < text_distance(wanted, *nearest))
			*nearest = name;
	}
}

static int refuse_member(const struct layout_field *parent, const char *name, size_t length,
			 struct error *error)
{
	const char *owner = parent->name;
	if (parent->type->kind == LAYOUT_ARRAY)
		return error_set(error, EINVAL, "%s is an array; choose an element, as in %s[0]",
				 owner, owner);
	struct short_text wanted = text_escape(name, length);
	const char *nearest = NULL;
	struct writer members;
	list_members(parent->type, wanted.text, &nearest, writer_open(&members));
	char *list = writer_close(&members);
	if (nearest == NULL)
		error_format(error, "%s is not a struct, so it has no fields", owner);
	else
		error_format(error, "%s has no field \"%s\"; did you mean %s? It has: %s", owner,
			     wanted.text, nearest, list);
	free(list);
	return -EINVAL;
}

/* Follows "[2]" and moves past it. */
static int take_index(const char **path, struct layout_field *place, struct error *error)
{
	if (place->type->kind != LAYOUT_ARRAY)
		return error_set(error, EINVAL, "%s has no such dimension", place->name);
	char *end;
	size_t index = strtoul(*path + 1, &end, 10);
	if (!isdigit((unsigned char)(*path)[1]) || *end != ']' || index >= place->type->length)
		return error_set(error, EINVAL, "the index of %s must be from [0] to [%zu]",
				 place->name, place->type->length - 1);
	*place = layout_item(place, index);
	*path = end + 1;
	return 0;
}

int layout_find_place(const struct layout *layout, const char *whole, const char *path,
		      struct layout_field *place, struct error *error)
{
	*place = layout_whole(layout);
	for (;; path++) {
		size_t length = strcspn(path, ".[");
		struct layout_field parent = *place;
		parent.name = parent.name != NULL ? parent.name : (char *)whole;
		if (!layout_find_member(&parent, path, length, place))
			return refuse_member(&parent, path, length, error);
		for (path += length; *path == '[';) {
			int rc = take_index(&path, place, error);
			if (rc < 0)
				return rc;
		}
		if (*path == '\0')
			return 0;
		if (*path != '.')
			return error_set(error, EINVAL, "write a field as a, a.b or a[2].b");
	}
}
