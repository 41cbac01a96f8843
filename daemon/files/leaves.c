#include "files/leaves.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static bool is_leaf(const struct layout *type)
{
	return layout_is_scalar(type) || (type->kind == LAYOUT_ARRAY && type->element->is_char);
}

bool leaves_list_member(const struct layout *parent, size_t index)
{
	if (parent->kind != LAYOUT_UNION)
		return true;
	size_t largest = 0;
	for (size_t i = 1; i < parent->field_count; i++)
		if (layout_field_end(&parent->fields[i]) >
		    layout_field_end(&parent->fields[largest]))
			largest = i;
	return index == largest;
}

size_t leaves_count(const struct layout *layout)
{
	if (is_leaf(layout))
		return 1;
	if (layout->kind == LAYOUT_ARRAY)
		return layout->length * leaves_count(layout->element);
	size_t count = 0;
	for (size_t i = 0; i < layout->field_count; i++)
		count += leaves_list_member(layout, i) ? leaves_count(layout->fields[i].type) : 0;
	return count;
}

/* Takes name. */
static void add(struct leaves *leaves, struct layout_field place, char *name, char axis)
{
	const struct layout *type = place.type;
	if (is_leaf(type)) {
		leaves->items[leaves->count++] = (struct leaf){name, place, axis};
		return;
	}
	for (size_t i = 0; type->kind == LAYOUT_ARRAY && i < type->length; i++)
		add(leaves, layout_item(&place, i), memory_printf("%s[%zu]", name, i),
		    (char)(type->length == 2 || type->length == 3 ? 'x' + i : 0));
	for (size_t i = 0; i < type->field_count; i++) {
		struct layout_field member = layout_member(&place, i);
		const char *own = member.name != NULL ? member.name : "";
		if (leaves_list_member(type, i))
			add(leaves, member,
			    memory_printf("%s%s%s", name, name[0] && own[0] ? "." : "", own), 0);
	}
	free(name);
}

int leaves_init(struct leaves *leaves, const struct layout *layout, struct error *error)
{
	*leaves = (struct leaves){0};
	size_t count = leaves_count(layout);
	if (count == 0 || count > LEAVES_MAX)
		return error_set(
			error, EINVAL,
			"a record of %zu values cannot be taken apart into columns; use raw "
			"records, or .npy with the record's own dtype",
			count);
	leaves->items = memory_alloc(count, sizeof(*leaves->items));
	add(leaves, layout_whole(layout), memory_strdup(layout->field_count > 0 ? "" : "value"), 0);
	return 0;
}

void leaves_finish(struct leaves *leaves)
{
	for (size_t i = 0; i < leaves->count; i++)
		free(leaves->items[i].name);
	free(leaves->items);
}

int leaf_store_number(const struct leaf *leaf, void *record, layout_number value,
		      struct error *error)
{
	if (layout_write(&leaf->place, record, value))
		return 0;
	layout_number least;
	layout_number greatest;
	layout_range(&leaf->place, &least, &greatest);
	if (leaf->place.type->kind == LAYOUT_FLOAT)
		return error_set(error, EINVAL, "%s holds numbers up to %Lg", leaf->name, greatest);
	return error_set(error, EINVAL, "%s holds whole numbers from %.0Lf to %.0Lf", leaf->name,
			 least, greatest);
}

int leaf_store_text(const struct leaf *leaf, void *record, const char *text, size_t length,
		    struct error *error)
{
	if (length > leaf->place.type->size)
		return error_set(error, EINVAL, "%s holds %zu bytes of text, not %zu", leaf->name,
				 leaf->place.type->size, length);
	memcpy((char *)record + leaf->place.offset, text, length);
	return 0;
}
