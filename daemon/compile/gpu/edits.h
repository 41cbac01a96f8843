/* Changes to preprocessed C, by token. What is not changed stays on its line. */
#pragma once

#include <stdio.h>

#include "compile/tokens.h"

struct edits {
	const char *text; /* Borrowed. */
	struct token *tokens;
	size_t count;
	struct edit *of; /* One for each token. */
};

void edits_init(struct edits *edits, const char *text);

/* Frees the edits, and returns the changed text for the caller to free. */
char *edits_finish(struct edits *edits);

/* Each addition lies further from its token than the earlier ones. */
void edits_prepend(struct edits *edits, const struct token *token, const char *format, ...)
	PRINTF_LIKE(3, 4);
void edits_append(struct edits *edits, const struct token *token, const char *format, ...)
	PRINTF_LIKE(3, 4);
void edits_drop(struct edits *edits, const struct token *start, const struct token *end);

/* The tokens on one line, as they were written or with the edits so far. The caller frees it. */
char *edits_spell(const struct edits *edits, const struct token *start, const struct token *end,
		  bool edited);
