#include <criterion/criterion.h>
#include <string.h>

#include "engine/params_slot.h"

static char lower[] = "abcdefgh", upper[] = "ABCDEFGH";
static struct transform transform = {.params_size = 8};
static struct version first = {&transform, .params = lower, .serial = 1};
static struct version second = {&transform, .params = upper, .serial = 2};

static char bytes[9];
static struct params_slot slot = {.bytes = (unsigned char *)bytes};

/* Two bytes at offset 4. */
static const uint8_t patch[] = {4, 0, 0, 0, 2, 0, 0, 0, '+', '+'};

static void check(struct version *version, const char *prefix, bool patched, const char *expected,
		  size_t changed)
{
	const struct job job = {
		.version = version,
		.params = prefix,
		.params_size = strlen(prefix),
		.patches = {patch, patched ? sizeof(patch) : 0},
	};
	cr_assert_eq(params_slot_load(&slot, &job), changed, "for %s", expected);
	cr_assert_str_eq(bytes, expected);
}

Test(params_slot, only_what_a_job_overwrote_is_restored)
{
	check(&first, "123", false, "123defgh", 8);
	check(&first, "9", false, "9bcdefgh", 3);
	check(&first, "", false, "abcdefgh", 1);
	check(&first, "", false, "abcdefgh", 0);
}

Test(params_slot, a_patch_goes_over_the_prefix_and_lasts_for_one_job)
{
	check(&first, "12345", true, "1234++gh", 8);
	check(&first, "", true, "abcd++gh", 6);
	check(&first, "1", false, "1bcdefgh", 6);
}

Test(params_slot, another_version_replaces_everything)
{
	check(&first, "1", false, "1bcdefgh", 8);
	check(&second, "2", false, "2BCDEFGH", 8);
	check(&first, "", false, "abcdefgh", 8);
}
