#include <complex.h>

#include "fixture.h"
#include "layout/compare.h"

FIXTURE_SUITE(compare);

/* clang-format off */
SHARED(types, struct sample { float _Complex z; float after; };);
/* clang-format on */

static const struct layout *load(void)
{
	return fixture_load(types, "void transform(const struct sample *in, int *out) {}")
		->in_layout;
}

Test(compare, a_complex_number_is_measured_against_its_magnitude)
{
	const struct layout *layout = load();
	const struct sample left = {1024, 1};
	const struct sample near = {1024 + 0.5F * I, 1};
	const struct sample far = {1024 + 2 * I, 1};
	const struct sample after = {left.z, 1.5F};
	struct mismatch mismatch;
	cr_assert_not(layout_find_mismatch(layout, &left, &near, 1, false, &mismatch));
	cr_assert(layout_find_mismatch(layout, &left, &near, 1, true, &mismatch));
	cr_assert(layout_find_mismatch(layout, &left, &far, 1, false, &mismatch));
	cr_assert_str_eq(mismatch.field, ".z.im");
	cr_assert(layout_find_mismatch(layout, &left, &after, 1, false, &mismatch));
	cr_assert_str_eq(mismatch.field, ".after");

	struct difference difference = layout_compare(layout, &left, &near, 1);
	cr_assert_eq(difference.records, 1);
	cr_assert_eq(difference.absolute, 0.5);
	cr_assert_float_eq(difference.relative, 0.5 / 1024, 1e-9);
}
