#include "compile/gpu/expressions.h"

#include "compile/members.h"

static bool is_name(const struct token *token)
{
	return token->kind == TOKEN_WORD &&
	       !token_in(token, "case do else for if return sizeof switch while __extension__");
}

/* It goes by names and not by scopes, so it errs towards true. */
static bool starts_type(const struct token *name)
{
	if (name->kind != TOKEN_WORD)
		return false;
	if (token_in(name, "void char short int long float double signed __signed__ unsigned _Bool "
			   "_Complex __int128 __int128_t __uint128_t struct union enum __typeof__"))
		return true;
	for (const struct token *start = name; start->kind != TOKEN_END; start--) {
		if (!token_is(start, "typedef"))
			continue;
		for (const struct token *token = start; token < name && !token_is(token, ";");
		     token = token_is(token, "{") ? token_skip(token) : token + 1)
			if (token_equals(token, name))
				return true;
	}
	return false;
}

/* Whether the parentheses that open there hold the arguments of a call. */
static bool is_call(const struct token *open)
{
	const struct token *before = open - 1;
	if (!token_is(before, ")"))
		return is_name(before) || token_is(before, "]");
	before -= before->back;
	if (token_in(before - 1, "for if switch while"))
		return false;
	/* Otherwise they follow a function or a cast. */
	return is_name(before - 1) || !starts_type(members_skip_modifiers(before + 1));
}

static bool is_compound_literal(const struct token *brace)
{
	const struct token *type = brace - 1 - brace[-1].back;
	return token_is(brace - 1, ")") &&
	       (type[-1].kind != TOKEN_WORD || token_in(type - 1, "else return"));
}

const struct token *expression_postfix_start(const struct token *end)
{
	for (const struct token *start = end;;) {
		const struct token *last = start - 1;
		const struct token *first = last - last->back;
		if (token_in(last, "] ++ --") || (token_is(last, ")") && is_call(first)))
			start = first;
		else if (is_name(last) && token_in(last - 1, ". ->"))
			start = last - 1;
		else if (is_name(last) || token_is(last, ")"))
			return first;
		else if (token_is(last, "}") && is_compound_literal(first))
			return first - 1 - first[-1].back;
		else
			return end; /* A designator in an initialiser. */
	}
}

const struct token *expression_colon(const struct token *question)
{
	const struct token *token = expression_end(question + 1);
	while (token_is(token, ","))
		token = expression_end(token + 1);
	return token;
}

const struct token *expression_end(const struct token *start)
{
	const struct token *token = start;
	while (token->kind != TOKEN_END && !token_in(token, ", ; : ) ] }"))
		token = token_skip(token_is(token, "?") ? expression_colon(token) : token);
	return token;
}
