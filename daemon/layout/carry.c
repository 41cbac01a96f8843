#include "layout/carry.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static bool is_same(const struct layout *before, const struct layout *after)
{
	struct error ignored;
	return layout_check_same(before, after, "", &ignored) == 0;
}

/* Whether every value of one is a value of the other. */
static bool holds(const struct layout_field *after, const struct layout_field *before)
{
	layout_number least, greatest, new_least, new_greatest;
	layout_range(before, &least, &greatest);
	layout_range(after, &new_least, &new_greatest);
	if (after->type->kind == LAYOUT_FLOAT && before->type->kind != LAYOUT_FLOAT)
		return greatest <= (after->type->size == sizeof(float) ? 0x1p24L : 0x1p53L);
	return (after->type->kind == LAYOUT_FLOAT) == (before->type->kind == LAYOUT_FLOAT) &&
	       new_least <= least && greatest <= new_greatest;
}

static int check_field(const struct layout_field *before, const struct layout_field *after,
		       const char *path, struct error *error);

static int check_members(const struct layout_field *before, const struct layout_field *after,
			 const char *path, struct error *error)
{
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < before->type->field_count; i++) {
		struct layout_field old = layout_member(before, i), fresh;
		if (old.name == NULL) {
			rc = check_members(&old, after, path, error);
			continue;
		}
		char *inner = memory_printf("%s.%s", path, old.name);
		rc = layout_find_member(after, old.name, strlen(old.name), &fresh)
			     ? check_field(&old, &fresh, inner, error)
			     : error_set(error, EINVAL, "%s is gone, and its values would be lost",
					 inner);
		free(inner);
	}
	return rc;
}

static int check_field(const struct layout_field *before, const struct layout_field *after,
		       const char *path, struct error *error)
{
	const struct layout *old = before->type, *fresh = after->type;
	if (layout_is_scalar(old) && layout_is_scalar(fresh) ? holds(after, before)
							     : is_same(old, fresh))
		return 0;
	if (old->kind == LAYOUT_ARRAY && fresh->kind == LAYOUT_ARRAY &&
	    old->length <= fresh->length) {
		struct layout_field item = layout_item(before, 0), new_item = layout_item(after, 0);
		return check_field(&item, &new_item, path, error);
	}
	if (old->kind == fresh->kind && (old->kind == LAYOUT_STRUCT || old->kind == LAYOUT_COMPLEX))
		return check_members(before, after, path, error);
	char *was = layout_spell(old), *is = layout_spell(fresh);
	error_format(error, "%s was a %s, and a %s%s cannot hold all its values", path, was,
		     strcmp(was, is) == 0 ? "changed " : "", is);
	free(is);
	free(was);
	return -EINVAL;
}

int layout_check_carry(const struct layout *before, const struct layout *after, const char *path,
		       struct error *error)
{
	struct layout_field old = layout_whole(before), fresh = layout_whole(after);
	return check_field(&old, &fresh, path, error);
}

struct records {
	const unsigned char *from;
	unsigned char *to;
	size_t from_size, to_size, count;
};

static void carry_field(const struct records *records, const struct layout_field *before,
			const struct layout_field *after)
{
	const struct layout *old = before->type;
	bool as_bytes = before->bit_width + after->bit_width == 0 && is_same(old, after->type);
	for (size_t i = 0; (as_bytes || layout_is_scalar(old)) && i < records->count; i++) {
		const unsigned char *from = records->from + i * records->from_size;
		unsigned char *to = records->to + i * records->to_size;
		if (as_bytes)
			memcpy(to + after->offset, from + before->offset, old->size);
		else
			layout_write(after, to, layout_read(before, from));
	}
	for (size_t i = 0; !as_bytes && i < old->length; i++) {
		struct layout_field item = layout_item(before, i), new_item = layout_item(after, i);
		carry_field(records, &item, &new_item);
	}
	for (size_t i = 0; !as_bytes && i < old->field_count; i++) {
		struct layout_field member = layout_member(before, i), new_member = *after;
		if (member.name != NULL)
			REQUIRE(layout_find_member(after, member.name, strlen(member.name),
						   &new_member));
		carry_field(records, &member, &new_member);
	}
}

void layout_carry(const struct layout *before, const void *from, const struct layout *after,
		  void *to, size_t count)
{
	struct layout_field old = layout_whole(before), fresh = layout_whole(after);
	memset(to, 0, count * after->size);
	carry_field(&(struct records){from, to, before->size, after->size, count}, &old, &fresh);
}
