#include "transform/compare.h"

#include <math.h>
#include <string.h>

static bool scalars_differ(layout_number left, layout_number right, struct difference *difference)
{
	if ((isnan(left) && isnan(right)) || (left == right && signbit(left) == signbit(right)))
		return false;
	bool finite = isfinite(left) && isfinite(right);
	layout_number gap = finite ? fabsl(left - right) : INFINITY;
	layout_number scale = finite && gap > 0 ? fmaxl(fabsl(left), fabsl(right)) : 1;
	difference->absolute = fmax(difference->absolute, (double)gap);
	difference->relative = fmax(difference->relative, (double)(gap / scale));
	return true;
}

static bool places_differ(const struct layout_field *place, const void *left, const void *right,
			  struct difference *difference)
{
	const struct layout *type = place->type;
	if (layout_is_scalar(type))
		return scalars_differ(layout_read(place, left), layout_read(place, right),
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
