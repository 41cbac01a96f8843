#include "fixture.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "compile/command.h"
#include "compile/gpu/nvrtc.h"

struct transform_settings fixture_settings;
struct error fixture_error;

static char *folder;
static struct transform *loaded[32];
static size_t loaded_count;

void fixture_init(void)
{
	const char *parent = getenv("TMPDIR");
	folder = memory_printf("%s/structpipe-test-XXXXXX", parent != NULL ? parent : "/tmp");
	cr_assert(mkdtemp(folder) != NULL && chdir(folder) == 0);
	fixture_settings = (struct transform_settings){
		.file = {"user.c", "test.conf:1"},
		.cache = {"cache", "test.conf:2"},
		.compiler = {getenv("TEST_COMPILER"), "test.conf:3"},
		.timeout = 10 * NS_PER_S,
	};
}

static int remove_one(const char *path, const struct stat *status UNUSED, int type UNUSED,
		      struct FTW *walk UNUSED)
{
	return remove(path);
}

void fixture_finish(void)
{
	while (loaded_count > 0)
		transform_destroy(loaded[--loaded_count]);
	nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
	free(folder);
}

void fixture_write(const char *path, const void *bytes, size_t size)
{
	unlink(path);
	cr_assert_eq(file_create(path, 0700, bytes, size, &fixture_error), 0, "%s",
		     fixture_error.text);
}

void fixture_write_text(const char *path, const char *text)
{
	fixture_write(path, text, strlen(text));
}

static int load(const char *types, const char *code, struct transform **transform)
{
	char *text = memory_printf("%s%s\n", types, code);
	if (fixture_settings.file.value != NULL)
		fixture_write_text(fixture_settings.file.value, text);
	free(text);
	return transform_load(&fixture_settings, transform, &fixture_error);
}

struct transform *fixture_load(const char *types, const char *code)
{
	cr_assert_lt(loaded_count, ARRAY_LENGTH(loaded));
	cr_assert_eq(load(types, code, &loaded[loaded_count]), 0, "%s", fixture_error.text);
	return loaded[loaded_count++];
}

const char *fixture_refuse(const char *types, const char *code)
{
	struct transform *transform;
	cr_assert_lt(load(types, code, &transform), 0, "accepted: %s%s", types, code);
	return fixture_error.text;
}

void fixture_use_compiler(const char *program)
{
	struct command command = {0};
	command_add(&command, "%s", program);
	command_add(&command, "--version");
	char *output;
	int status = command_run(&command, ".", 60 * NS_PER_S, &output, &fixture_error);
	free(output);
	command_finish(&command);
	if (status != 0)
		cr_skip_test("%s is not installed", program);
	fixture_settings.compiler.value = (char *)program;
}

void fixture_need_nvrtc(void)
{
	struct nvrtc_info info;
	if (nvrtc_load(&info, &fixture_error) < 0)
		cr_skip_test("%s", fixture_error.text);
}

struct layout_field fixture_field(const struct layout *layout, const char *name)
{
	struct layout_field whole = layout_whole(layout);
	struct layout_field field;
	cr_assert(layout_find_member(&whole, name, strlen(name), &field), "no field %s", name);
	return field;
}

size_t fixture_count_files(const char *pattern)
{
	glob_t found = {0};
	size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
	globfree(&found);
	return count;
}
