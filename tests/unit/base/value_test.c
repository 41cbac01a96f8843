#include <errno.h>
#include <stdlib.h>

#include "../transform/fixture.h"
#include "settings/settings_value.h"

#define REFUSED UINT64_MAX

struct reading {
	const char *text;
	uint64_t value;
};

typedef int parse_fn(const char *text, struct value_range range, uint64_t *value,
		     struct error *error);

static struct error error;

static void check(parse_fn *parse, struct value_range range, const struct reading *readings)
{
	for (; readings->text != NULL; readings++) {
		uint64_t value = 0;
		int rc = parse(readings->text, range, &value, &error);
		cr_assert_eq(rc == 0 ? value : REFUSED, readings->value, "'%s'", readings->text);
	}
}

Test(value, counts)
{
	static const struct reading readings[] = {
		{"1", 1},
		{"010", 10},
		{"1000", 1000},
		{"0", REFUSED},
		{"1001", REFUSED},
		{"", REFUSED},
		{"-1", REFUSED},
		{"2.0", REFUSED},
		{"1e2", REFUSED},
		{"0x10", REFUSED},
		{"nan", REFUSED},
		{"18446744073709551617", REFUSED},
		{0},
	};
	check(value_parse_count, (struct value_range){1, 1000}, readings);
	assert_contains(error.text, "from 1 to 1000");
}

Test(value, sizes)
{
	static const struct reading readings[] = {
		{"0", 0},
		{"4096", 4096},
		{"64KiB", 65536},
		{"64k", 65536},
		{"64kB", 64000},
		{"1.5 MB", 1500000},
		{"8GiB", 8589934592},
		{"8.1GiB", REFUSED},
		{"1.5", REFUSED},
		{"MiB", REFUSED},
		{"1.2.3MiB", REFUSED},
		{"4 MiBs", REFUSED},
		{"17179869184GiB", REFUSED},
		{0},
	};
	check(value_parse_size, (struct value_range){0, 8 * GIB}, readings);
}

Test(value, durations)
{
	static const struct reading readings[] = {
		{"0", 0},
		{"200us", 200000},
		{"0.3ms", 300000},
		{"1.5 s", 1500000000},
		{"2min", 120000000000},
		{"1h", 3600000000000},
		{"61min", REFUSED},
		{"5", REFUSED},
		{"5m", REFUSED},
		{"-1s", REFUSED},
		{"infs", REFUSED},
		{0},
	};
	check(value_parse_duration, (struct value_range){0, 3600000000000}, readings);
}

Test(value, booleans)
{
	static const char *const pairs[][2] = {{"False", "TRUE"}, {"no", "yes"}, {"off", "on"},
					       {"0", "1"},        {"f", "t"},    {"N", "Y"}};
	bool value = true;
	for (size_t i = 0; i < ARRAY_LENGTH(pairs); i++) {
		cr_assert(value_parse_bool(pairs[i][0], &value, &error) == 0 && !value);
		cr_assert(value_parse_bool(pairs[i][1], &value, &error) == 0 && value);
	}
	cr_assert_eq(value_parse_bool("2", &value, &error), -EINVAL);
}

Test(value, a_choice_comes_from_its_range)
{
	static const char *const words[] = {"pull", "router", "pub", "push"};
	const struct value_range range = {1, 3};
	uint64_t index = 0;
	cr_assert(value_parse_choice("PUSH", words, range, &index, &error) == 0 && index == 3);
	cr_assert_eq(value_parse_choice("pull", words, range, &index, &error), -EINVAL);
	cr_assert_eq(value_parse_choice("ruter", words, range, &index, &error), -EINVAL);
	cr_assert_str_eq(error.text, "expected router, pub or push; did you mean router?");
}

Test(value, devices)
{
	struct device_list list;
	cr_assert_eq(value_parse_devices("2, 0 2", &list, &error), 0);
	cr_assert(list.count == 3 && list.ids[0] == 2 && list.ids[1] == 0 && list.ids[2] == 2);
	cr_assert(value_parse_devices("all", &list, &error) == 0 && list.count == 0);

	char many[2 * (SETTINGS_MAX_DEVICES + 1) + 1] = "";
	for (size_t i = 0; i + 1 < sizeof(many); i++)
		many[i] = "0 "[i % 2];
	cr_assert_eq(value_parse_devices(many + 2, &list, &error), 0);
	const char *const refused[] = {"", "-1", "0-3", "0,all", "4294967296", many};
	for (size_t i = 0; i < ARRAY_LENGTH(refused); i++)
		cr_assert_eq(value_parse_devices(refused[i], &list, &error), -EINVAL, "'%s'",
			     refused[i]);
}

Test(value, endpoints)
{
	static const char *const cases[][2] = {
		{"tcp://*:65535", "tcp://*:65535"},
		{"tcp://[::1]:*", "tcp://[::1]:*"},
		{"ipc://in", "ipc:///etc/sp/in"},
		{"ipc:///run/in", "ipc:///run/in"},
		{"ipc://@in", "ipc://@in"},
		{"tcp://*:65536"},
		{"tcp://*:80x"},
		{"tcp://:80"},
		{"tcp://localhost"},
		{"ipc://"},
		{"inproc://in"},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		char *endpoint = NULL;
		int rc = value_parse_endpoint(cases[i][0], "/etc/sp", &endpoint, &error);
		cr_assert_eq(rc, cases[i][1] != NULL ? 0 : -EINVAL, "%s", cases[i][0]);
		if (rc == 0)
			cr_assert_str_eq(endpoint, cases[i][1]);
		free(endpoint);
	}
}
