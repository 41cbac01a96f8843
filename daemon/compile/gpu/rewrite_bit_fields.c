/* rewrite_bit_fields. Tokens tell only that a member has the name of some bit-field, so each use of
 * such a name gets a cast, and gpu/bit_fields.cuh makes it do nothing to any other member. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "compile/gpu/expressions.h"
#include "compile/gpu/rewrite.h"
#include "compile/members.h"

/* The cast in a conditional repeats its arms, which nesting multiplies. */
#define MAX_ARMS_LENGTH (256 * KIB)

struct bit_field {
	const struct token *name;
	char *wide; /* Its width, if that may be over 32 bits and arithmetic keeps to it; or NULL.
		     */
};

struct rewriter {
	struct edits *edits;
	unsigned dialect;
	struct bit_field *fields; /* One for each name. */
	size_t count;
};

static struct bit_field *find(const struct rewriter *self, const struct token *name)
{
	for (size_t i = 0; i < self->count; i++)
		if (token_equals(self->fields[i].name, name))
			return &self->fields[i];
	return NULL;
}

/* The bit-field whose name token is, if it stands where a bit-field can. */
static const struct bit_field *find_use(const struct rewriter *self, const struct token *token)
{
	return token_in(token - 1, ". ->") && !token_in(token + 1, ". -> [ (") ? find(self, token)
									       : NULL;
}

static int add_field(struct rewriter *self, const struct member *member, struct error *error)
{
	struct bit_field *field = find(self, member->name);
	if (field == NULL) {
		self->fields = memory_resize(self->fields, self->count + 1, sizeof(*self->fields));
		field = &self->fields[self->count++];
		*field = (struct bit_field){.name = member->name};
	}
	bool is_number =
		member->width_end == member->width + 1 && member->width->kind == TOKEN_LITERAL;
	if (!(self->dialect & DIALECT_WIDE_BIT_FIELDS_WRAP) ||
	    (is_number && strtoul(member->width->text, NULL, 0) <= 32))
		return 0;
	char *width = edits_spell(self->edits, member->width, member->width_end, false);
	bool differs = field->wide != NULL && strcmp(field->wide, width) != 0;
	free(field->wide);
	field->wide = width;
	if (differs)
		return rewrite_refuse(
			member->name, error,
			"the GPU cannot tell this wide bit-field from another %.*s of "
			"another width; rename one",
			member->name->length, member->name->text);
	return 0;
}

static int list_fields(struct rewriter *self, struct error *error)
{
	int rc = 0;
	for (const struct token *token = self->edits->tokens; token->kind != TOKEN_END; token++) {
		const struct token *body = members_body(token);
		for (struct member member = {0};
		     rc == 0 && body != NULL && members_next(body, &member);)
			if (member.name != NULL)
				rc = add_field(self, &member, error);
	}
	return rc;
}

/* Takes in what changes the member, since the result of that has the member's type too. False if
 * the compiler gives that result the declared type, as NVRTC does. */
static bool widen(const struct rewriter *self, const struct token **start, const struct token **end)
{
	const struct token *first = *start;
	const struct token *after = *end;
	while (token_is(first - 1, "(") && first - 1 + first[-1].span == after &&
	       expression_postfix_start(after + 1) == first - 1 &&
	       !token_in(first - 2, "if switch while")) {
		first--;
		after++;
	}
	if (token_in(after, "++ --")) {
		*start = first;
		*end = after + 1;
		return self->dialect & DIALECT_POSTFIX_PROMOTES;
	}
	if (token_in(first - 1, "++ --")) {
		*start = first - 1;
		*end = after;
	} else if (token_in(after, ASSIGNMENT_OPERATORS) && !token_is(first - 1, "*")) {
		*start = first;
		*end = expression_end(after + 1);
	}
	return true;
}

static void cast_use(const struct rewriter *self, const struct token *name,
		     const struct bit_field *field)
{
	const struct token *access = name - 1;
	const struct token *parent = expression_postfix_start(access);
	const struct token *start = parent;
	const struct token *end = name + 1;
	if (parent == access || !widen(self, &start, &end))
		return;
	char *parent_text = edits_spell(self->edits, parent, access, false);
	char *whole = edits_spell(self->edits, start, end, false);
	edits_prepend(self->edits, start, "STRUCTPIPE_AS_BIT_FIELD(%td, (%s), %s(%s), (%s))(",
		      field - self->fields, field->wide != NULL ? field->wide : "64",
		      token_is(access, "->") ? "*" : "", parent_text, whole);
	edits_append(self->edits, end - 1, ")");
	free(whole);
	free(parent_text);
}

/* An operator function can give a wide bit-field's type to any result but that of ?: */
static int cast_arms(const struct rewriter *self, const struct token *question, struct error *error)
{
	const struct token *colon = expression_colon(question);
	const struct token *end = expression_end(colon + 1);
	bool has_wide = false;
	for (const struct token *token = question; token < end && !has_wide; token++) {
		const struct bit_field *field = find_use(self, token);
		has_wide = field != NULL && field->wide != NULL;
	}
	if (!has_wide || colon == question + 1)
		return 0;

	char *arms[] = {edits_spell(self->edits, question + 1, colon, true),
			edits_spell(self->edits, colon + 1, end, true)};
	int rc = 0;
	if (strlen(arms[0]) + strlen(arms[1]) > MAX_ARMS_LENGTH)
		rc = rewrite_refuse(
			question, error,
			"too many ?: surround a bit-field of over 32 bits; copy it to a "
			"variable first");
	for (int i = 0; i < 2; i++) {
		edits_prepend(self->edits, (i == 0 ? question : colon) + 1,
			      "(STRUCTPIPE_AS_EITHER((%s), (%s))(", arms[0], arms[1]);
		edits_append(self->edits, (i == 0 ? colon : end) - 1, "))");
	}
	free(arms[0]);
	free(arms[1]);
	return rc;
}

int rewrite_bit_fields(struct edits *edits, const struct transform *transform, struct error *error)
{
	struct rewriter self = {.edits = edits, .dialect = transform->dialect};
	int rc = list_fields(&self, error);
	for (const struct token *token = edits->tokens; token->kind != TOKEN_END;) {
		const struct bit_field *field = find_use(&self, token);
		if (field != NULL)
			cast_use(&self, token, field);
		token = token_is(token, "__builtin_offsetof") ? token_skip(token + 1) : token + 1;
	}
	/* Backwards, so that inner ones come first. */
	for (size_t i = edits->count; i-- > 0 && rc == 0;)
		if (token_is(&edits->tokens[i], "?"))
			rc = cast_arms(&self, &edits->tokens[i], error);

	const struct token *first = edits->tokens;
	while (first->kind == TOKEN_DIRECTIVE)
		first++;
	for (size_t i = 0; i < self.count; i++) {
		const struct token *name = self.fields[i].name;
		edits_prepend(edits, first, "STRUCTPIPE_BIT_FIELD(%zu, %.*s);", i, name->length,
			      name->text);
		free(self.fields[i].wide);
	}
	free(self.fields);
	return rc;
}
