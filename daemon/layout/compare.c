#include "layout/compare.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define TOLERANCE 1e-3

/* A real number has no imaginary part. */
struct number {
	layout_number re, im;
};

static struct number read_number(const struct layout_field *place, const void *record)
{
	if (!layout_is_complex(place->type))
		return (struct number){layout_read(place, record), 0};
	struct layout_field re = layout_member(place, 0);
	struct layout_field im = layout_member(place, 1);
	return (struct number){layout_read(&re, record), layout_read(&im, record)};
}

static layout_number magnitude(struct number number)
{
	return number.im == 0 ? fabsl(number.re) : hypotl(number.re, number.im);
}

static bool is_same(layout_number left, layout_number right)
{
	return (isnan(left) && isnan(right)) || (left == right && signbit(left) == signbit(right));
}

static bool numbers_differ(struct number left, struct number right, struct difference *difference)
{
	if (is_same(left.re, right.re) && is_same(left.im, right.im))
		return false;
	layout_number gap = magnitude((struct number){left.re - right.re, left.im - right.im});
	bool finite = isfinite(gap);
	gap = finite ? gap : INFINITY;
	layout_number scale = finite && gap > 0 ? fmaxl(magnitude(left), magnitude(right)) : 1;
	difference->absolute = fmax(difference->absolute, (double)gap);
	difference->relative = fmax(difference->relative, (double)(gap / scale));
	return true;
}

static bool places_differ(const struct layout_field *place, const void *left, const void *right,
			  struct difference *difference)
{
	const struct layout *type = place->type;
	if (layout_is_number(type))
		return numbers_differ(read_number(place, left), read_number(place, right),
				      difference);
	bool array = type->kind == LAYOUT_ARRAY;
	bool differ = false;
	for (size_t i = 0; i < (array ? type->length : type->field_count); i++) {
		struct layout_field part = array ? layout_item(place, i) : layout_member(place, i);
		differ |= places_differ(&part, left, right, difference);
	}
	return differ;
}

struct difference layout_compare(const struct layout *layout, const void *left, const void *right,
				 size_t count)
{
	struct difference difference = {0};
	struct layout_field whole = layout_whole(layout);
	for (size_t i = 0; i < count; i++) {
		const char *ours = (const char *)left + i * layout->size;
		const char *theirs = (const char *)right + i * layout->size;
		if (memcmp(ours, theirs, layout->size) != 0)
			difference.records += places_differ(&whole, ours, theirs, &difference);
	}
	return difference;
}

struct search {
	const char *left, *right; /* The records at hand. */
	bool exact;
	layout_number *scales; /* For each scalar of the type, with an array counted once. */
	struct mismatch *mismatch;
};

static size_t count_scalars(const struct layout *layout)
{
	layout = layout_innermost(layout);
	size_t count = layout_is_scalar(layout);
	for (size_t i = 0; i < layout->field_count; i++)
		count += count_scalars(layout->fields[i].type);
	return count;
}

static void measure(const struct layout_field *place, const void *record, layout_number *scales)
{
	const struct layout *type = place->type;
	if (layout_is_number(type)) {
		layout_number size = magnitude(read_number(place, record));
		for (size_t i = 0; i < count_scalars(type); i++)
			if (isfinite(size) && size > scales[i])
				scales[i] = size;
		return;
	}
	for (size_t i = 0; type->kind == LAYOUT_ARRAY && i < type->length; i++) {
		struct layout_field item = layout_item(place, i);
		measure(&item, record, scales);
	}
	for (size_t i = 0; i < type->field_count; i++) {
		struct layout_field member = layout_member(place, i);
		measure(&member, record, scales);
		scales += count_scalars(member.type);
	}
}

static bool scalar_mismatches(const struct search *search, const struct layout_field *place,
			      layout_number scale)
{
	layout_number left = layout_read(place, search->left);
	layout_number right = layout_read(place, search->right);
	bool is_float = place->type->kind == LAYOUT_FLOAT;
	layout_number allowed = search->exact ? 0 : MAX(TOLERANCE * scale, !is_float);
	if (place->type->kind == LAYOUT_BOOL)
		allowed = 0;
	if (left == right || (isnan(left) && isnan(right)) || fabsl(left - right) <= allowed)
		return false;
	struct mismatch *mismatch = search->mismatch;
	int digits = !is_float ? 20 : place->type->size == sizeof(float) ? 9 : 17;
	snprintf(mismatch->left, sizeof(mismatch->left), "%.*Lg", digits, left);
	snprintf(mismatch->right, sizeof(mismatch->right), "%.*Lg", digits, right);
	mismatch->field[0] = '\0';
	return true;
}

/* Takes step. */
static bool found_in(struct mismatch *mismatch, char *step)
{
	char *path = memory_printf("%s%s", step, mismatch->field);
	snprintf(mismatch->field, sizeof(mismatch->field), "%s", path);
	free(path);
	free(step);
	return true;
}

static bool place_mismatches(const struct search *search, const struct layout_field *place,
			     const layout_number *scales)
{
	const struct layout *type = place->type;
	if (layout_is_scalar(type))
		return scalar_mismatches(search, place, *scales);
	for (size_t i = 0; type->kind == LAYOUT_ARRAY && i < type->length; i++) {
		struct layout_field item = layout_item(place, i);
		if (place_mismatches(search, &item, scales))
			return found_in(search->mismatch, memory_printf("[%zu]", i));
	}
	/* A rounding in one member of a union is anything at all in another. */
	bool any_may_agree = type->kind == LAYOUT_UNION && !search->exact;
	for (size_t i = 0; i < type->field_count; i++) {
		struct layout_field member = layout_member(place, i);
		bool differs = place_mismatches(search, &member, scales);
		if (!differs && any_may_agree)
			return false;
		if (differs && (!any_may_agree || i + 1 == type->field_count))
			return member.name == NULL ||
			       found_in(search->mismatch, memory_printf(".%s", member.name));
		scales += count_scalars(member.type);
	}
	return false;
}

bool layout_find_mismatch(const struct layout *layout, const void *left, const void *right,
			  size_t count, bool exact, struct mismatch *mismatch)
{
	if (memcmp(left, right, count * layout->size) == 0)
		return false;
	struct layout_field whole = layout_whole(layout);
	layout_number *scales = memory_alloc(count_scalars(layout), sizeof(*scales));
	for (size_t i = 0; i < count && !exact; i++)
		measure(&whole, (const char *)left + i * layout->size, scales);
	bool found = false;
	for (size_t i = 0; i < count && !found; i++) {
		struct search search = {(const char *)left + i * layout->size,
					(const char *)right + i * layout->size, exact, scales,
					mismatch};
		mismatch->record = i;
		found = place_mismatches(&search, &whole, scales);
	}
	free(scales);
	return found;
}
