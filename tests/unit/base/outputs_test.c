#include <stdlib.h>
#include <sys/stat.h>

#include "../transform/fixture.h"
#include "base/memory.h"
#include "settings/settings.h"

#define OVERRIDES(...) ((const char *[]){__VA_ARGS__, NULL})

FIXTURE_SUITE(outputs);

static struct settings load(const char *file, const char *text, const char **overrides)
{
	struct settings_source source = {.file = file, .overrides = overrides};
	while (overrides != NULL && overrides[source.override_count] != NULL)
		source.override_count++;
	fixture_write_text(file, text);
	struct settings settings;
	cr_assert_eq(settings_load(&settings, &source, &fixture_error), 0, "%s",
		     fixture_error.text);
	return settings;
}

Test(outputs, each_has_its_own_values_and_the_defaults)
{
	struct settings settings =
		load("a.conf",
		     "[output]\nqueue = 5\n"
		     "[OUTPUT.View]\nbind = ipc://@a\nbind = ipc://@b\nconsumers = 3\n"
		     "[output.raw-1]\nfrom = input\nfile = /data/a.raw\nwhen_full = drop\n",
		     OVERRIDES("output.view.bind=ipc://@c", "output.third.connect=ipc://@d",
			       "params.a.b=1"));
	cr_assert_eq(settings.output_count, 4);
	const struct output_settings *outputs = settings.outputs;
	cr_assert_null(outputs[0].name);
	cr_assert_str_eq(outputs[0].socket.bind.items[0].value, "tcp://127.0.0.1:5556");
	cr_assert(outputs[0].socket.queue == 5 && outputs[0].consumers == 1);

	cr_assert_str_eq(outputs[1].name, "View");
	cr_assert_str_eq(outputs[1].section, "output.View");
	cr_assert_eq(outputs[1].socket.bind.count, 1);
	cr_assert_str_eq(outputs[1].socket.bind.items[0].value, "ipc://@c");
	cr_assert(outputs[1].socket.queue == 1000 && outputs[1].consumers == 3);
	cr_assert(outputs[1].from == SOURCE_RESULTS && outputs[1].when_full == WHEN_FULL_BLOCK);

	cr_assert(outputs[2].from == SOURCE_INPUT && outputs[2].when_full == WHEN_FULL_DROP);
	cr_assert_str_eq(outputs[2].file.value, "/data/a.raw");
	cr_assert_str_eq(outputs[3].socket.connect.items[0].value, "ipc://@d");
	cr_assert_eq(outputs[3].socket.bind.count, 0);
	cr_assert_str_eq(settings.transform.params[0].name, "a.b");
	settings_finish(&settings);
}

Test(outputs, a_percent_sign_in_the_folder_is_no_field)
{
	cr_assert_eq(mkdir("100%d", 0700), 0);
	struct settings settings = load("100%d/a.conf", "[output]\nfile = %Y.raw\n", NULL);
	cr_assert_null(settings_first_endpoint(&settings.outputs[0].socket));

	char *folder = realpath(".", NULL);
	char *expected = memory_printf("%s/100%%%%d/%%Y.raw", folder);
	cr_assert_str_eq(settings.outputs[0].file.value, expected);
	free(expected);
	free(folder);
	settings_finish(&settings);
}

#define A "[output.a]\nbind = ipc://@a\n"
#define B "[output.b]\nfile = b.raw\n"

Test(outputs, a_reload_names_what_has_changed)
{
	static const struct {
		const char *text, *refusal;
	} cases[] = {
		{B A, NULL},
		{A "queue = 1000\n" B, NULL},
		{A "queue = 7\n" B, "output.a.queue has changed"},
		{B "from = input\n" A, "output.b.from has changed"},
		{A "[output.b]\nfile = c.raw\n", "output.b.file has changed"},
		{A B "[output]\nconsumers = 2\n", "output.consumers has changed"},
		{A, "[output.b] is gone"},
		{A B "[output.c]\nfile = c.raw\n", "[output.c] is new"},
	};
	struct settings running = load("a.conf", A B, NULL);
	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		struct settings fresh = load("a.conf", cases[i].text, NULL);
		int rc = settings_check_reload(&running, &fresh, &fixture_error);
		cr_assert_eq(rc == 0, cases[i].refusal == NULL, "%s", cases[i].text);
		if (rc != 0)
			assert_contains(fixture_error.text, cases[i].refusal);
		settings_finish(&fresh);
	}
	settings_finish(&running);
}
