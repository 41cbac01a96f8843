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
	bool may_be_wide; /* Over 32 bits, where arithmetic keeps to that width. */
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

static bool may_be_wide(const struct member *member)
{
	static const char narrow[] = "char short int signed unsigned _Bool int8_t int16_t int32_t "
				     "uint8_t uint16_t uint32_t";
	const struct token *width = member->width;
	const struct token *end = member->width_end;
	for (; token_is(width, "(") && token_skip(width) == end; width++)
		end--;
	if (width + 1 == end && width->kind == TOKEN_LITERAL)
		return strtoul(width->text, NULL, 0) > 32;
	for (const struct token *token = member->specifiers;
	     (token = members_skip_modifiers(token)) < member->specifiers_end; token++)
		if (!token_in(token, narrow))
			return true;
	return false;
}

/* A wide one's width is declared inside the struct that owns it, where each use can find it. */
static void add_field(struct rewriter *self, const struct member *member, const struct token *owner)
{
	struct bit_field *field = find(self, member->name);
	if (field == NULL) {
		self->fields = memory_resize(self->fields, self->count + 1, sizeof(*self->fields));
		field = &self->fields[self->count++];
		*field = (struct bit_field){.name = member->name};
	}
	if (!(self->dialect & DIALECT_WIDE_BIT_FIELDS_WRAP) || !may_be_wide(member))
		return;
	field->may_be_wide = true;
	char *width = edits_spell(self->edits, member->width, member->width_end, false);
	edits_append(self->edits, owner, "STRUCTPIPE_WIDTH(%td, (%s));", field - self->fields,
		     width);
	free(width);
}

static void list_fields(struct rewriter *self, const struct token *token, const struct token *end);

/* The members of an anonymous struct or union belong to the owner around it. */
static void list_members(struct rewriter *self, const struct token *body, const struct token *owner)
{
	for (struct member member = {0}; members_next(body, &member);) {
		if (member.name != NULL)
			add_field(self, &member, owner);
		else if (members_anonymous_body(&member) != NULL)
			list_members(self, members_anonymous_body(&member), owner);
		else if (member.declarator == member.specifiers_end)
			list_fields(self, member.specifiers, member.specifiers_end);
	}
}

static void list_fields(struct rewriter *self, const struct token *token, const struct token *end)
{
	while (token < end) {
		const struct token *body = members_body(token);
		if (body != NULL)
			list_members(self, body, body);
		token = body != NULL ? token_skip(body) : token + 1;
	}
}

/* Whether a unary operator or a cast applies to what starts there, as in *(char *)&s.x = 1. */
static bool has_prefix(const struct token *first)
{
	const struct token *before = first - 1;
	return token_in(before, "* &") ||
	       (token_is(before, ")") &&
		!token_in(before - before->back - 1, "for if switch while"));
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
	} else if (token_in(after, ASSIGNMENT_OPERATORS) && !has_prefix(first)) {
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
	edits_prepend(self->edits, start, "STRUCTPIPE_AS_BIT_FIELD(%td, %s(%s), (%s))(",
		      field - self->fields, token_is(access, "->") ? "*" : "", parent_text, whole);
	edits_append(self->edits, end - 1, ")");
	free(whole);
	free(parent_text);
}

/* Whether an arm of the ?: names a wide bit-field, outside the conditions of a chain. */
static bool has_wide_arm(const struct rewriter *self, const struct token *question,
			 const struct token *end)
{
	bool found = false;
	const struct token *start = question + 1;
	for (const struct token *token = start; token <= end && !found; token = token_skip(token)) {
		if (token != end && !token_in(token, "? :"))
			continue;
		for (; start < token && !token_is(token, "?"); start++) {
			const struct bit_field *field = find_use(self, start);
			found |= field != NULL && field->may_be_wide;
		}
		start = token + 1;
	}
	return found;
}

/* An operator function can give a wide bit-field's type to any result but that of ?: */
static int cast_arms(const struct rewriter *self, const struct token *question, struct error *error)
{
	const struct token *colon = expression_colon(question);
	const struct token *end = expression_end(colon + 1);
	if (colon == question + 1 || !has_wide_arm(self, question, end))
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
	list_fields(&self, edits->tokens, edits->tokens + edits->count);
	for (const struct token *token = edits->tokens; token->kind != TOKEN_END;) {
		const struct bit_field *field = find_use(&self, token);
		if (field != NULL)
			cast_use(&self, token, field);
		token = token_is(token, "__builtin_offsetof") ? token_skip(token + 1) : token + 1;
	}
	int rc = 0;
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
	}
	free(self.fields);
	return rc;
}
