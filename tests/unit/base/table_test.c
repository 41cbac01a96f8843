#include <criterion/criterion.h>

#include "base/table.h"
#include "base/util.h"

struct item {
	struct table_entry entry;
	size_t key;
	int releases;
};

static void release(void *entry)
{
	((struct item *)entry)->releases++;
}

Test(table, entries_outlast_growth_and_their_neighbours_removal)
{
	static struct item items[3000];
	struct table table = {0};
	cr_assert_null(table_find(&table, "", 0));
	for (size_t i = 0; i < ARRAY_LENGTH(items); i++) {
		items[i] = (struct item){{.key = &items[i].key, .key_size = sizeof(i)}, .key = i};
		table_insert(&table, &items[i].entry);
	}
	for (size_t i = 0; i < ARRAY_LENGTH(items); i += 3)
		table_remove(&table, &items[i].entry);
	cr_assert_eq(table.count, 2000);
	for (size_t i = 0; i < ARRAY_LENGTH(items); i++)
		cr_assert_eq(table_find(&table, &i, sizeof(i)),
			     i % 3 == 0 ? NULL : &items[i].entry);

	table_finish(&table, release);
	for (size_t i = 0; i < ARRAY_LENGTH(items); i++)
		cr_assert_eq(items[i].releases, i % 3 != 0);
	cr_assert_null(table_find(&table, &items[1].key, sizeof(size_t)));
}

Test(table, a_prefix_of_a_key_is_another_key)
{
	static const char zeros[200];
	static struct item items[sizeof(zeros)];
	struct table table = {0};
	for (size_t size = 0; size < sizeof(zeros); size += 2) {
		items[size].entry = (struct table_entry){.key = zeros, .key_size = size};
		table_insert(&table, &items[size].entry);
	}
	for (size_t size = 0; size < sizeof(zeros); size++)
		cr_assert_eq(table_find(&table, zeros, size),
			     size % 2 == 0 ? &items[size].entry : NULL);
	table_finish(&table, release);
}
