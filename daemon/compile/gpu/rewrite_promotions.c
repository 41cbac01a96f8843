/* rewrite_promotions. Only sizeof and __auto_type see a type before arithmetic promotes it. */
#include "compile/gpu/expressions.h"
#include "compile/gpu/rewrite.h"

/* Whether C has promoted the result, or made an array a pointer, where C++ may not have. */
static bool is_promoted(const struct token *start, const struct token *end)
{
	if (token_is(start, "(") && token_skip(start) == end)
		return is_promoted(start + 1, end - 1);
	bool found = token_is(start, "!") ||
		     (start + 1 == end && start->text[start->length - 1] == '\'');
	for (const struct token *token = start; token < end; token = token_skip(token)) {
		if (token_is(token, ","))
			return is_promoted(token + 1, end);
		if (token_in(token, ASSIGNMENT_OPERATORS) && expression_end(token) == end)
			return false;
		found |= token_in(token, "< > <= >= == != && || ?");
		if (token_is(token, "?"))
			token = expression_colon(token);
	}
	return found;
}

static void promote(struct edits *edits, const struct token *start, const struct token *end)
{
	if (!is_promoted(start, end))
		return;
	edits_prepend(edits, start, "(structpipe_promoted((");
	edits_append(edits, end - 1, ")))");
}

int rewrite_promotions(struct edits *edits, const struct transform *transform UNUSED,
		       struct error *error UNUSED)
{
	for (const struct token *token = edits->tokens; token->kind != TOKEN_END; token++) {
		const struct token *operand = token + 1;
		if (token_is(token, "__auto_type")) {
			while (operand->kind != TOKEN_END && !token_is(operand - 1, "="))
				operand++;
			promote(edits, operand, expression_end(operand));
		} else if (token_is(token, "sizeof") && token_is(operand, "!")) {
			edits_prepend(edits, operand, "+");
		} else if (token_is(token, "sizeof") && !token_in(token_skip(operand), "[ . ->")) {
			promote(edits, operand, token_skip(operand));
		}
	}
	return 0;
}
