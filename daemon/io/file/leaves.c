#include "io/file/leaves.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/writer.h"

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

struct bit_field_run leaves_bit_field_run(const struct layout_field *parent, size_t first)
{
	struct layout_field member = layout_member(parent, first);
	struct bit_field_run run = {.last = first, .offset = member.offset};
	size_t end = layout_field_end(&member);
	struct writer name;
	fputs(member.name, writer_open(&name));
	for (; run.last + 1 < parent->type->field_count; run.last++) {
		member = layout_member(parent, run.last + 1);
		if (member.bit_width == 0 || member.offset >= end)
			break;
		fprintf(name.out, "+%s", member.name);
		end = MAX(end, layout_field_end(&member));
	}
	run.name = writer_close(&name);
	run.size = end - run.offset;
	return run;
}

struct lister {
	struct leaves *leaves;
	size_t capacity;
	const struct leaves_file *file;
};

/* How well the file suits one way of listing some bytes. Earlier members count for more. */
struct fit {
	size_t mapping;
	size_t columns; /* SIZE_MAX if every leaf has one. */
	size_t end;
};

static bool fits_better(struct fit one, struct fit other)
{
	if (one.mapping != other.mapping)
		return one.mapping > other.mapping;
	return one.columns != other.columns ? one.columns > other.columns : one.end > other.end;
}

/* Judges the leaves from first on, and takes them off the list. */
static struct fit take_back(struct lister *lister, size_t first)
{
	struct leaves *leaves = lister->leaves;
	struct fit fit = {0};
	for (size_t i = first; i < leaves->count; i++) {
		struct leaf_offer offer =
			lister->file->offer(lister->file->context, &leaves->items[i]);
		fit.mapping = MAX(fit.mapping, offer.mapping);
		fit.columns += offer.has_column;
		free(leaves->items[i].name);
	}
	if (fit.columns > 0 && fit.columns == leaves->count - first)
		fit.columns = SIZE_MAX;
	leaves->count = first;
	return fit;
}

static void add(struct lister *lister, struct layout_field place, char *name, char axis);

static void add_member(struct lister *lister, struct layout_field member, const char *parent)
{
	const char *own = member.name != NULL ? member.name : "";
	add(lister, member, memory_printf("%s%s%s", parent, parent[0] && own[0] ? "." : "", own),
	    0);
}

static void add_union(struct lister *lister, const struct layout_field *place, const char *name)
{
	size_t first = lister->leaves->count;
	struct layout_field best = layout_member(place, 0);
	struct fit best_fit = {0};
	for (size_t i = 0; i < place->type->field_count; i++) {
		struct layout_field member = layout_member(place, i);
		struct fit fit = {0};
		if (lister->file != NULL && leaves_count(member.type) <= LEAVES_MAX) {
			add_member(lister, member, name);
			fit = take_back(lister, first);
		}
		fit.end = layout_field_end(&member);
		if (fits_better(fit, best_fit)) {
			best = member;
			best_fit = fit;
		}
	}
	add_member(lister, best, name);
}

/* As in the dtype: one unsigned integer if there is one of that size, or else an array of bytes. */
static void add_whole_run(struct lister *lister, const struct bit_field_run *run, const char *name)
{
	static struct layout integers[] = {
		[1] = {.kind = LAYOUT_UNSIGNED, .size = 1},
		[2] = {.kind = LAYOUT_UNSIGNED, .size = 2},
		[4] = {.kind = LAYOUT_UNSIGNED, .size = 4},
		[8] = {.kind = LAYOUT_UNSIGNED, .size = 8},
	};
	struct layout bytes = {.kind = LAYOUT_ARRAY,
			       .size = run->size,
			       .element = &integers[1],
			       .length = run->size};
	bool is_integer = run->size <= sizeof(uint64_t) && powerof2(run->size);
	struct layout_field whole = {
		.name = run->name,
		.type = is_integer ? &integers[run->size] : &bytes,
		.offset = run->offset,
	};
	add_member(lister, whole, name);
}

/* Adds the run that starts at index, and returns the index of its last member. */
static size_t add_bit_fields(struct lister *lister, const struct layout_field *place, size_t index,
			     const char *name)
{
	struct bit_field_run run = leaves_bit_field_run(place, index);
	size_t first = lister->leaves->count;
	bool whole = false;
	if (lister->file != NULL && run.last > index) {
		for (size_t i = index; i <= run.last; i++)
			add_member(lister, layout_member(place, i), name);
		struct fit apart = take_back(lister, first);
		add_whole_run(lister, &run, name);
		whole = fits_better(take_back(lister, first), apart);
	}
	if (whole)
		add_whole_run(lister, &run, name);
	for (size_t i = index; !whole && i <= run.last; i++)
		add_member(lister, layout_member(place, i), name);
	free(run.name);
	return run.last;
}

/* Takes name. */
static void add(struct lister *lister, struct layout_field place, char *name, char axis)
{
	const struct layout *type = place.type;
	struct leaves *leaves = lister->leaves;
	if (is_leaf(type)) {
		if (leaves->count == lister->capacity) {
			lister->capacity *= 2;
			leaves->items =
				memory_resize(leaves->items, lister->capacity, sizeof(struct leaf));
		}
		leaves->items[leaves->count++] = (struct leaf){name, place, axis};
		return;
	}
	for (size_t i = 0; type->kind == LAYOUT_ARRAY && i < type->length; i++)
		add(lister, layout_item(&place, i), memory_printf("%s[%zu]", name, i),
		    (char)(type->length == 2 || type->length == 3 ? 'x' + i : 0));
	for (size_t i = 0; type->kind != LAYOUT_UNION && i < type->field_count; i++) {
		if (type->fields[i].bit_width != 0)
			i = add_bit_fields(lister, &place, i, name);
		else
			add_member(lister, layout_member(&place, i), name);
	}
	if (type->kind == LAYOUT_UNION && type->field_count > 0)
		add_union(lister, &place, name);
	free(name);
}

int leaves_init(struct leaves *leaves, const struct layout *layout, const struct leaves_file *file,
		struct error *error)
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
	struct lister lister = {leaves, count, file};
	add(&lister, layout_whole(layout), memory_strdup(layout->field_count > 0 ? "" : "value"),
	    0);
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
