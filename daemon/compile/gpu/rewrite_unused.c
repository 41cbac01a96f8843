/* rewrite_drop_unused. It goes by names and not by scopes, so it may keep more than it must. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "compile/glue.h"
#include "compile/gpu/rewrite.h"
#include "compile/members.h"

struct unit {
	const struct token *start, *end;
	bool used;
};

struct name {
	const struct token *token;
	struct unit *unit; /* That may declare it. */
};

struct index {
	struct name *names;
	size_t count;
};

static int compare_tokens(const struct token *left, const struct token *right)
{
	return left->length != right->length
		       ? left->length - right->length
		       : memcmp(left->text, right->text, (size_t)left->length);
}

static int compare_names(const void *left, const void *right)
{
	return compare_tokens(((const struct name *)left)->token,
			      ((const struct name *)right)->token);
}

static void add_name(struct index *index, struct unit *unit, const struct token *token)
{
	index->names[index->count++] = (struct name){token, unit};
}

/* C puts these in the file's scope from any depth. */
static void add_tags_and_enumerators(struct index *index, struct unit *unit,
				     const struct token *end)
{
	for (const struct token *token = unit->start; token < end; token++) {
		struct specifier specifier;
		if (!tokens_read_specifier(token, &specifier))
			continue;
		if (specifier.tag != NULL &&
		    (specifier.body != NULL || token_is(specifier.end, ";")))
			add_name(index, unit, specifier.tag);
		if (specifier.body == NULL || !token_is(token, "enum"))
			continue;
		for (const struct token *at = specifier.body; at != NULL;)
			if ((at = tokens_next_enumerator(specifier.body, at)) != NULL)
				add_name(index, unit, at);
	}
}

static void add_declarators(struct index *index, struct unit *unit)
{
	const struct token *first = members_skip_specifiers(unit->start);
	for (const struct token *token = first; token < unit->end; token = token_skip(token)) {
		if (token != first && !token_is(token - 1, ","))
			continue;
		const struct token *name = members_find_name(token);
		if (name != NULL)
			add_name(index, unit, name);
	}
}

static void mark_used(const struct index *index, struct unit *unit)
{
	if (unit->used)
		return;
	unit->used = true;
	const struct name *end = index->names + index->count;
	for (const struct token *token = unit->start; token < unit->end; token++) {
		if (token->kind != TOKEN_WORD || token_in(token - 1, ". ->"))
			continue;
		struct name key = {.token = token};
		const struct name *name =
			bsearch(&key, index->names, index->count, sizeof(key), compare_names);
		while (name != NULL && name > index->names && compare_names(name - 1, &key) == 0)
			name--;
		for (; name != NULL && name < end && compare_names(name, &key) == 0; name++)
			mark_used(index, name->unit);
	}
}

static bool is_root(const struct token *start)
{
	struct token file = {.text = start->file, .length = start->file_length};
	return start->kind == TOKEN_DIRECTIVE || token_is(start, "_Static_assert") ||
	       token_is(&file, GLUE_FILE);
}

int rewrite_drop_unused(struct edits *edits, const struct transform *transform UNUSED,
			struct error *error UNUSED)
{
	struct unit *units = memory_alloc(edits->count + 1, sizeof(*units));
	struct index index = {.names = memory_alloc(edits->count + 1, sizeof(*index.names))};
	struct unit *end = units;
	for (const struct token *start = edits->tokens; start->kind != TOKEN_END; end++) {
		struct declaration declaration = tokens_read_declaration(start);
		*end = (struct unit){.start = start, .end = declaration.end};
		const struct token *body = declaration.end - 1 - declaration.end[-1].back;
		add_tags_and_enumerators(&index, end,
					 declaration.function != NULL ? body : declaration.end);
		add_declarators(&index, end);
		start = declaration.end;
	}
	qsort(index.names, index.count, sizeof(*index.names), compare_names);

	for (struct unit *unit = units; unit < end; unit++)
		if (is_root(unit->start))
			mark_used(&index, unit);
	for (struct unit *unit = units; unit < end; unit++)
		for (const struct token *token = unit->start; !unit->used && token < unit->end;
		     token++)
			if (token->kind != TOKEN_DIRECTIVE)
				edits_drop(edits, token, token + 1);
	free(index.names);
	free(units);
	return 0;
}
