/* The cache, and the running of the compiler behind it. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "compile/cache.h"
#include "compile/command.h"
#include "fixture.h"

FIXTURE_SUITE(cache);

static const char code[] = "void transform(const int *in, int *out) { *out = *in + 1; }";

static bool works(const struct transform *transform)
{
	int out = 0;
	transform->steps[0].code->run(&(int){41}, &out, NULL, 1, NULL, 0);
	return out == 42;
}

Test(cache, sha256_gives_the_standards_answers)
{
	cr_assert_str_eq(sha256_of("abc", 3).hex,
			 "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
	const char *two_blocks = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";
	cr_assert_str_eq(sha256_of(two_blocks, strlen(two_blocks)).hex,
			 "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
}

Test(cache, a_second_load_compiles_nothing)
{
	fixture_write_text("cc",
			   "#!/bin/sh\ncase \"$*\" in *-shared*) test -e forbid && exit 1;; esac\n"
			   "exec cc \"$@\"\n");
	fixture_settings.compiler.value = "./cc";
	fixture_load("", code);
	fixture_write_text("forbid", "");
	cr_assert(works(fixture_load("", code)));
	fixture_refuse("typedef int changed;", code);
	fixture_settings.math = MATH_FAST;
	fixture_refuse("", code);
}

Test(cache, truncated_entries_are_replaced_and_spare_running_code)
{
	struct transform *running = fixture_load("", code);
	glob_t entries;
	cr_assert_eq(glob("cache/*", 0, NULL, &entries), 0);
	for (size_t i = 0; i < entries.gl_pathc; i++)
		cr_assert_eq(truncate(entries.gl_pathv[i], (off_t)(1000 * i)), 0);
	globfree(&entries);
	cr_assert(works(running));
	cr_assert(works(fixture_load("", code)));
}

static int count_library(struct dl_phdr_info *info UNUSED, size_t size UNUSED, void *count)
{
	++*(size_t *)count;
	return 0;
}

static size_t count_resources(void)
{
	size_t count = fixture_count_files("/proc/self/fd/*") + fixture_count_files("cache/*");
	dl_iterate_phdr(count_library, &count);
	return count;
}

static void *load_and_destroy(void *succeeded)
{
	struct error error;
	struct transform *transform;
	*(bool *)succeeded =
		transform_load(&fixture_settings, &transform, &error) == 0 && works(transform);
	transform_destroy(transform);
	return NULL;
}

Test(cache, destroying_a_twin_leaves_nothing_behind_and_the_other_working)
{
	struct transform *first = fixture_load("", code);
	size_t before = count_resources();
	for (int i = 0; i < 5; i++) {
		bool succeeded;
		load_and_destroy(&succeeded);
		cr_assert(succeeded);
	}
	cr_assert(works(first));
	cr_assert_eq(count_resources(), before);
}

Test(cache, loads_may_race_to_fill_it)
{
	fixture_write_text("user.c", code);
	pthread_t threads[4];
	bool succeeded[ARRAY_LENGTH(threads)];
	for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, load_and_destroy, &succeeded[i]), 0);
	for (size_t i = 0; i < ARRAY_LENGTH(threads); i++) {
		pthread_join(threads[i], NULL);
		cr_assert(succeeded[i]);
	}
	cr_assert_eq(fixture_count_files("cache/*"), 2, "the probe and the loop");
}

static bool has(const struct cache *cache, const char *name)
{
	struct digest key = sha256_of(name, 1);
	struct blob content;
	bool hit = cache_get(cache, &key, &content);
	free(content.data);
	usleep(20000); /* File times move in ticks. */
	return hit;
}

static void put(const struct cache *cache, const char *name)
{
	static char bytes[1000];
	struct digest key = sha256_of(name, 1);
	cache_put(cache, &key, &(struct blob){bytes, sizeof(bytes)});
	cr_assert(has(cache, name));
}

Test(cache, evicts_the_least_recently_used_and_only_its_own)
{
	struct cache cache;
	cr_assert_eq(cache_open(&cache, "cache", &fixture_error), 0);
	cache.limit = 2500;
	fixture_write_text("cache/notes", "mine");
	cr_assert_eq(mkdir("cache/structpipe-work-crashed", 0700), 0);
	const struct timespec long_ago[2] = {{1, 0}, {1, 0}};
	cr_assert_eq(utimensat(AT_FDCWD, "cache/structpipe-work-crashed", long_ago, 0), 0);
	put(&cache, "a");
	put(&cache, "b");
	cr_assert(has(&cache, "a"));
	put(&cache, "c");
	cr_assert(has(&cache, "a") && !has(&cache, "b"));
	cache_close(&cache);
	cr_assert_eq(fixture_count_files("cache/*"), 3);
	cr_assert_eq(access("cache/notes", F_OK), 0);
}

Test(cache, refuses_a_folder_that_others_can_write)
{
	cr_assert(mkdir("cache", 0700) == 0 && chmod("cache", 0770) == 0);
	const char *text = fixture_refuse("", code);
	assert_contains(text, "others can write to the cache folder");
}

Test(cache, refuses_another_users_folder)
{
	cr_assert_eq(mkdir("cache", 0700), 0);
	if (chown("cache", geteuid() + 1, (gid_t)-1) != 0)
		cr_skip_test("only root can give a folder away");
	const char *text = fixture_refuse("", code);
	assert_contains(text, "belongs to another user");
}

static void check_default(const char *variable, const char *value, const char *expected)
{
	char *here = get_current_dir_name();
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", here, value);
	free(here);
	setenv(variable, path, 1);
	struct cache cache;
	cr_assert_eq(cache_open(&cache, NULL, &fixture_error), 0, "%s", fixture_error.text);
	cr_assert_eq(fixture_count_files(expected), 1, "%s", expected);
	cache_close(&cache);
	cr_assert_eq(fixture_count_files(expected), 0, "%s", expected);
}

Test(cache, finds_its_default_folder)
{
	unsetenv("CACHE_DIRECTORY");
	unsetenv("XDG_CACHE_HOME");
	unsetenv("HOME");
	check_default("TMPDIR", ".", "structpipe-work-*");
	fixture_write_text("file", "");
	check_default("HOME", "file", "structpipe-work-*");
	check_default("HOME", "home", "home/.cache/structpipe/*");
	check_default("XDG_CACHE_HOME", "xdg", "xdg/structpipe/*");
	check_default("CACHE_DIRECTORY", "first:/second", "first/*");
}

static int run_script(const char *script, uint64_t timeout, char **output)
{
	struct command command = {0};
	command_add_flags(&command, "sh -c");
	command_add(&command, "%s", script);
	int status = command_run(&command, ".", timeout, output, &fixture_error);
	command_finish(&command);
	return status;
}

Test(cache, a_command_is_stopped_at_its_time_limit)
{
	char *output;
	uint64_t start = clock_now();
	cr_assert_eq(run_script("sleep 60 & wait", 50 * NS_PER_MS, &output), -ETIMEDOUT);
	cr_assert_eq(run_script("exec >&- 2>&-; sleep 60", 50 * NS_PER_MS, &output), -ETIMEDOUT);
	cr_assert_lt(clock_now() - start, 30 * NS_PER_S);
}

Test(cache, a_command_starts_with_default_signals)
{
	sigset_t term;
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &term, NULL);
	signal(SIGTERM, SIG_IGN);
	char *output;
	cr_assert_eq(run_script("kill -TERM $$", 60 * NS_PER_S, &output), -EIO);
	cr_assert_eq(run_script("echo out; echo err >&2; exit 3", 60 * NS_PER_S, &output), 3);
	cr_assert_str_eq(output, "out\nerr\n");
	free(output);
}
