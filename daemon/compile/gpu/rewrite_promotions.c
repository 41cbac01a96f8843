/* rewrite_promotions. Only sizeof, _Alignof and __auto_type see a type before arithmetic promotes
 * it. */
#include "compile/gpu/expressions.h"
#include "compile/gpu/rewrite.h"

/* Whether C has promoted the result, or made an array a pointer, where C++ may not have. */
static bool is_promoted(const struct token *start, const struct token *end)
{
	if (token_is(start, "__extension__"))
		return is_promoted(start + 1, end);
	if (token_is(start, "(") && token_skip(start) == end)
		return is_promoted(start + 1, end - 1);
	bool found = token_is(start, "!") || (start + 1 == end && *start->text == '\'');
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

/* In C a comma promotes nothing, but it does make an array a pointer. */
static bool has_comma(const struct token *start, const struct token *end)
{
	if (token_is(start, "(") && token_skip(start) == end)
		return has_comma(start + 1, end - 1);
	return token_is(expression_end(start), ",") && expression_end(start) < end;
}

static void promote(struct edits *edits, const struct token *start, const struct token *end)
{
	bool promoted = is_promoted(start, end);
	if (!promoted && !has_comma(start, end))
		return;
	edits_prepend(edits, start, "(structpipe_%s((", promoted ? "promoted" : "decayed");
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
		} else if (token_in(token, "sizeof _Alignof __alignof__") &&
			   !token_in(token_skip(operand), "[ . ->")) {
			promote(edits, operand, token_skip(operand));
		}
	}
	return 0;
}
