/* A private folder and settings for each test. Criterion gives each test its own process. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "compile/transform.h"
#include "layout/layout.h"

#define FIXTURE_SUITE(name)                                                                        \
	TestSuite(name, .init = fixture_init, .fini = fixture_finish, .timeout = 120)

/* C source as a string; SHARED also compiles it here, where sizeof and offsetof can judge it. */
#define TEXT(...) #__VA_ARGS__
#define SHARED(name, ...) __VA_ARGS__ static const char name[] = #__VA_ARGS__

#define assert_contains(text, part)                                                                \
	cr_assert(strstr(text, part) != NULL, "no \"%s\" in: %s", part, text)

/* The working directory is the private folder. The settings name user.c, the cache "cache" and the
 * compiler in $TEST_COMPILER, if that is set. */
extern struct transform_settings fixture_settings;
extern struct error fixture_error;

void fixture_init(void);
void fixture_finish(void);

void fixture_write(const char *path, const void *bytes, size_t size);
void fixture_write_text(const char *path, const char *text);

/* Loads a file made of the two texts, which must succeed. The fixture destroys the result. */
struct transform *fixture_load(const char *types, const char *code);

/* The same, but it must fail. Returns the error's text. */
const char *fixture_refuse(const char *types, const char *code);

/* Sets transform.compiler, or skips the test if that is not installed. */
void fixture_use_compiler(const char *program);

/* Skips the test if there is no NVRTC. */
void fixture_need_nvrtc(void);

/* A member of a layout, which must exist. */
struct layout_field fixture_field(const struct layout *layout, const char *name);

size_t fixture_count_files(const char *pattern);
