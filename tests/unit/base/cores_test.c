#include <sched.h>
#include <sys/stat.h>

#include "../transform/fixture.h"
#include "base/cores.h"

FIXTURE_SUITE(cores);

static void make_groups(void)
{
	cr_assert(mkdir("fs", 0700) == 0 && mkdir("fs/slice", 0700) == 0 &&
		  mkdir("fs/slice/unit", 0700) == 0);
}

Test(cores, a_quota_is_rounded_up)
{
	static const struct {
		const char *text;
		unsigned cores;
	} cases[] = {
		{"200000 100000\n", 2}, {"200001 100000\n", 3}, {"1000 100000\n", 1},
		{"max 100000\n", 0},    {"100000 0\n", 0},      {"", 0},
	};
	make_groups();
	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		fixture_write_text("fs/slice/unit/cpu.max", cases[i].text);
		cr_assert_eq(cores_quota("fs", "/slice/unit"), cases[i].cores, "%s", cases[i].text);
	}
}

Test(cores, the_tightest_of_a_group_and_its_parents_holds)
{
	make_groups();
	fixture_write_text("cpu.max", "100000 100000\n"); /* Outside the mount. */
	cr_assert_eq(cores_quota("./fs", "/slice/unit"), 0);
	fixture_write_text("fs/slice/unit/cpu.max", "800000 100000\n");
	fixture_write_text("fs/slice/cpu.max", "max 100000\n");
	fixture_write_text("fs/cpu.max", "900000 100000\n");
	cr_assert_eq(cores_quota("./fs", "/slice/unit"), 8);
	fixture_write_text("fs/slice/cpu.max", "150000 50000\n");
	cr_assert_eq(cores_quota("./fs", "/slice/unit"), 3);
	cr_assert_eq(cores_quota("./fs", "/"), 9);
	/* A container may see its own group as the mount, under the host's name for it. */
	cr_assert_eq(cores_quota("./fs", "/docker/1234"), 9);
}

Test(cores, version_1_has_two_files)
{
	make_groups();
	fixture_write_text("fs/slice/cpu.cfs_period_us", "100000\n");
	fixture_write_text("fs/slice/cpu.cfs_quota_us", "-1\n");
	cr_assert_eq(cores_quota("fs", "/slice/unit"), 0);
	fixture_write_text("fs/slice/cpu.cfs_quota_us", "350000\n");
	cr_assert_eq(cores_quota("fs", "/slice/unit"), 4);
}

Test(cores, the_affinity_mask_is_a_limit)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	cr_assert_eq(sched_setaffinity(0, sizeof(one), &one), 0);
	cr_assert_eq(cores_available(), 1);
}
