#include "compile/members.h"

/* Specifiers that name no type. */
static const char modifiers[] =
	"const volatile restrict __const __const__ __volatile __volatile__ "
	"__restrict __restrict__ __extension__ typedef extern static register auto "
	"_Thread_local __thread inline __inline __inline__ _Noreturn";
static const char type_words[] = "void char short int long float double signed unsigned _Bool "
				 "__int128 __signed __signed__ _Complex __complex __complex__";

const struct token *members_skip_modifiers(const struct token *token)
{
	for (;;) {
		token = tokens_skip_attributes(token);
		if (token_is(token, "_Alignas"))
			token = token_skip(token + 1);
		else if (token_in(token, modifiers))
			token++;
		else
			return token;
	}
}

const struct token *members_skip_specifiers(const struct token *token)
{
	for (bool has_type = false;;) {
		token = members_skip_modifiers(token);
		struct specifier specifier;
		if (token_in(token, "__typeof__ __typeof typeof")) {
			has_type = true;
			token = token_skip(token + 1);
		} else if (tokens_read_specifier(token, &specifier)) {
			has_type = true;
			token = specifier.end;
		} else if (token_in(token, type_words) ||
			   (token->kind == TOKEN_WORD && !has_type)) {
			has_type = true;
			token++;
		} else {
			return token;
		}
	}
}

const struct token *members_find_name(const struct token *declarator)
{
	const struct token *token = members_skip_modifiers(declarator);
	while (token_in(token, "* ( _Nonnull _Nullable"))
		token = members_skip_modifiers(token + 1);
	return token->kind == TOKEN_WORD ? token : NULL;
}

static const struct token *skip_what_declares_nothing(const struct token *token)
{
	for (;;) {
		if (token_is(token, "_Static_assert"))
			token = token_skip(token + 1);
		else if (token->kind == TOKEN_DIRECTIVE || token_is(token, ";"))
			token++;
		else
			return token;
	}
}

bool members_next(const struct token *body, struct member *member)
{
	const struct token *close = body + body->span;
	if (member->end != NULL && token_is(member->end, ",")) {
		member->declarator = member->end + 1;
	} else {
		member->specifiers =
			skip_what_declares_nothing(member->end != NULL ? member->end : body + 1);
		if (member->specifiers >= close)
			return false;
		member->declarator = member->specifiers_end =
			members_skip_specifiers(member->specifiers);
	}

	member->name = member->width = member->width_end = NULL;
	const struct token *token = member->declarator;
	for (; token < close && !token_in(token, ", ;"); token = token_skip(token)) {
		if (member->width == NULL && token_is(token, ":"))
			member->width = token + 1;
		else if (member->width != NULL && member->width_end == NULL &&
			 tokens_skip_attributes(token) != token)
			member->width_end = token;
	}
	member->end = token;
	if (member->width != NULL) {
		if (member->width_end == NULL)
			member->width_end = token;
		member->name = members_find_name(member->declarator);
	}
	return true;
}

const struct token *members_body(const struct token *token)
{
	struct specifier specifier;
	return !token_is(token, "enum") && tokens_read_specifier(token, &specifier) ? specifier.body
										    : NULL;
}

const struct token *members_anonymous_body(const struct member *member)
{
	struct specifier specifier;
	const struct token *keyword = members_skip_modifiers(member->specifiers);
	return member->declarator == member->end && tokens_read_specifier(keyword, &specifier) &&
			       specifier.tag == NULL
		       ? members_body(keyword)
		       : NULL;
}
