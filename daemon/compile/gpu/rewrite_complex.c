/* rewrite_complex. It leaves a file without complex numbers as it is. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "compile/gpu/expressions.h"
#include "compile/gpu/rewrite.h"
#include "compile/members.h"

/* The cast of an arm repeats both arms, which nesting multiplies. */
#define MAX_TYPES_LENGTH (256 * KIB)

#define KEYWORDS "_Complex __complex __complex__"
#define INTEGER_WORDS "char short int long signed __signed__ unsigned __int128"

static bool is_imaginary_constant(const struct token *token)
{
	bool is_number = token->kind == TOKEN_LITERAL && strchr("\"'LuU", *token->text) == NULL;
	for (int i = 0; is_number && i < token->length; i++)
		if (strchr("iIjJ", token->text[i]) != NULL)
			return true;
	return false;
}

/* The keyword may stand anywhere among a declaration's words. Alone, it means a double. */
static int name_type(struct edits *edits, const struct token *keyword, struct error *error)
{
	const struct token *token = keyword;
	while (token_in(token - 1, "float double " INTEGER_WORDS) ||
	       members_skip_modifiers(token - 1) >= token)
		token--;
	bool is_float = false;
	for (; token_in(token = members_skip_modifiers(token), KEYWORDS " float double"); token++) {
		edits_drop(edits, token, token + 1);
		is_float |= token_is(token, "float");
	}
	if (token_in(token, INTEGER_WORDS))
		return rewrite_refuse(keyword, error,
				      "the GPU has no such complex type; write float complex or "
				      "double complex");
	edits_prepend(edits, keyword, "structpipe_complex_%s", is_float ? "float" : "double");
	return 0;
}

struct caster {
	struct edits *edits;
	const struct token *too_deep; /* A question mark, or NULL. */
};

static char *cast_arms(struct caster *self, const struct token *question);

static void cast_all(struct caster *self, const struct token *token, const struct token *end)
{
	while (token < end) {
		if (token_is(token, "?") && !token_is(token + 1, ":")) {
			free(cast_arms(self, token));
			token = expression_end(expression_colon(token) + 1);
		} else {
			token++;
		}
	}
}

/* Casts what is inside an arm, and returns the arm's type. That of a further conditional is spelt
 * by the types of its arms, so that a chain does not grow exponentially. */
static char *visit_arm(struct caster *self, const struct token *start, const struct token *end)
{
	if (token_is(start, "(") && token_skip(start) == end)
		return visit_arm(self, start + 1, end - 1);
	const struct token *question = start;
	while (question < end && !token_in(question, "? " ASSIGNMENT_OPERATORS))
		question = token_skip(question);
	if (question < end && token_is(question, "?") && expression_end(start) == end) {
		cast_all(self, start, question);
		return cast_arms(self, question);
	}
	cast_all(self, start, end);
	char *value = edits_spell(self->edits, start, end, true);
	char *type = memory_printf("STRUCTPIPE_TYPE((%s))", value);
	free(value);
	return type;
}

/* Tokens do not tell which arms are complex, so each gets a cast that leaves any other as it is.
 * Returns the type of the whole, for the caller to free. */
static char *cast_arms(struct caster *self, const struct token *question)
{
	const struct token *colon = expression_colon(question);
	const struct token *ends[] = {colon, expression_end(colon + 1)};
	char *types[] = {visit_arm(self, question + 1, ends[0]),
			 visit_arm(self, colon + 1, ends[1])};
	if (strlen(types[0]) + strlen(types[1]) > MAX_TYPES_LENGTH)
		self->too_deep = question;
	for (int i = 0; i < 2 && self->too_deep == NULL; i++) {
		edits_prepend(self->edits, (i == 0 ? question : colon) + 1,
			      "STRUCTPIPE_ARM(%s, %s)((", types[i], types[1 - i]);
		edits_append(self->edits, ends[i] - 1, "))");
	}
	char *type = memory_printf("STRUCTPIPE_CONDITIONAL(%s, %s)", types[0], types[1]);
	free(types[0]);
	free(types[1]);
	return type;
}

int rewrite_complex(struct edits *edits, const struct transform *transform, struct error *error)
{
	const struct token *first = edits->tokens;
	bool found = false;
	int rc = 0;
	for (const struct token *token = first; token->kind != TOKEN_END && rc == 0; token++) {
		found |= token_in(token, KEYWORDS " __builtin_complex");
		if (token_in(token, KEYWORDS))
			rc = name_type(edits, token, error);
		else if (token_in(token, "__real__ __real __imag__ __imag"))
			rc = rewrite_refuse(token, error,
					    "the GPU lacks %.*s; write creal, cimag or CMPLX",
					    token->length, token->text);
		else if (is_imaginary_constant(token))
			rc = rewrite_refuse(token, error,
					    "the GPU has no imaginary constants; multiply by I");
	}
	if (rc != 0 || !found)
		return rc;

	struct caster caster = {.edits = edits};
	cast_all(&caster, first, first + edits->count);
	if (caster.too_deep != NULL)
		return rewrite_refuse(
			caster.too_deep, error,
			"too many ?: are nested for a file with complex numbers; give "
			"some of them variables");
	edits_prepend(edits, first,
		      "\n#define STRUCTPIPE_INTEGERS_BECOME_COMPLEX %d\n#include \"complex.cuh\"\n"
		      "# %u \"%.*s\"\n",
		      (transform->dialect & DIALECT_INTEGERS_BECOME_COMPLEX) != 0, first->line,
		      first->file_length, first->file);
	return 0;
}
