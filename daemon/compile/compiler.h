/* The system's C compiler, set up for one load of a transform. These calls block. */
#pragma once

#include <stdbool.h>

#include "compile/cache.h"
#include "settings/settings.h"

struct compiler {
	const struct transform_settings *settings; /* Borrowed. */
	const char *program;
	struct cache cache; /* Its work folder holds the embedded headers. */
	bool is_clang;
	struct digest identity; /* Of the compiler, the processor, libc and those headers. */
};

enum compiler_goal {
	COMPILER_PROBE, /* Unoptimised, with debug information: to be read, never run. */
	COMPILER_RUN,
};

/* On failure there is nothing to close. */
int compiler_open(struct compiler *compiler, const struct transform_settings *settings,
		  struct error *error);
void compiler_close(struct compiler *compiler);

/* The transform that the settings name, with its includes and macros expanded and its line markers
 * kept. The caller frees *text. */
int compiler_preprocess(const struct compiler *compiler, char **text, struct error *error);

/* Builds cpu/prelude.h, text and ending into a shared library, or takes it from the cache. The
 * caller frees library->data. */
int compiler_build(const struct compiler *compiler, enum compiler_goal goal, const char *text,
		   const char *ending, struct blob *library, struct error *error);
