/* rewrite_refuse_ignored. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "compile/gpu/rewrite.h"
#include "compile/members.h"

#define SWAP_BYTES "drop it, and swap the bytes with be32toh and its kin"
#define PLAIN_ARRAY "write a plain array"

static const struct {
	const char *name, *cure;
} attributes[] = {
	{"cleanup", "call the function where the variable's block ends"},
	{"copy", "write the attributes out"},
	{"ext_vector_type", PLAIN_ARRAY},
	{"hardbool", "write bool"},
	{"mode", "write a type of <stdint.h>"},
	{"ms_struct", "drop it, and write the padding as fields"},
	{"scalar_storage_order", SWAP_BYTES},
	{"transparent_union", "pass the union itself"},
	{"vector_size", PLAIN_ARRAY},
};

static bool mentions(const struct token *token, const char *text)
{
	return memmem(token->text, (size_t)token->length, text, strlen(text)) != NULL;
}

/* Whether [[ ]] starts here and holds a compiler's own attribute that is more than a hint. */
static bool has_bracketed_attribute(const struct token *open)
{
	static const char hints[] = "always_inline cold const fallthrough flatten hot noinline "
				    "noreturn pure unused used warn_unused_result";
	if (!token_is(open, "[") || !token_is(open + 1, "["))
		return false;
	for (const struct token *token = open + 2; token < open + open->span;
	     token = token_skip(token))
		if (token_is(token - 1, ":") && token->kind == TOKEN_WORD &&
		    !token_in(token, hints))
			return true;
	return false;
}

static int check_attributes(const struct token *token, struct error *error)
{
	if (has_bracketed_attribute(token))
		return rewrite_refuse(
			token, error,
			"the GPU ignores attributes in [[ ]]; write __attribute__(( ))");
	for (size_t i = 0; i < ARRAY_LENGTH(attributes); i++) {
		const struct token *name =
			tokens_find_attribute(token, token + 1, attributes[i].name);
		if (name != NULL && !mentions(name + 2, "little-endian"))
			return rewrite_refuse(name, error, "the GPU ignores the attribute %s; %s",
					      attributes[i].name, attributes[i].cure);
	}
	return 0;
}

static bool is_long_double(const struct token *token)
{
	if (token_in(token, "long double"))
		return token_is(members_skip_modifiers(token + 1),
				token_is(token, "long") ? "double" : "long");
	if (token->kind != TOKEN_LITERAL ||
	    (!isdigit((unsigned char)*token->text) && *token->text != '.'))
		return false;
	bool is_float =
		tolower((unsigned char)token->text[1]) == 'x'
			? mentions(token, "p") || mentions(token, "P")
			: mentions(token, ".") || mentions(token, "e") || mentions(token, "E");
	return is_float && strchr("lLqQwW", token->text[token->length - 1]) != NULL;
}

/* pragma is the one in force that changes how a struct is stored, or NULL. */
static int check_struct(const struct token *body, const struct token *pragma, struct error *error)
{
	struct member member = {0};
	if (!members_next(body, &member))
		return rewrite_refuse(
			body, error,
			"an empty struct takes a byte on the GPU; give it a field, or "
			"leave it out");
	if (pragma != NULL)
		return rewrite_refuse(
			pragma, error, "the GPU ignores %.*s; %s", pragma->length, pragma->text,
			mentions(pragma, "big") ? SWAP_BYTES : "write the padding as fields");
	return 0;
}

int rewrite_refuse_ignored(struct edits *edits, const struct transform *transform UNUSED,
			   struct error *error)
{
	const struct token *order = NULL;
	const struct token *microsoft = NULL;
	int rc = 0;
	for (const struct token *token = edits->tokens; token->kind != TOKEN_END && rc == 0;
	     token++) {
		if (token->kind == TOKEN_DIRECTIVE && mentions(token, "scalar_storage_order"))
			order = mentions(token, "big") ? token : NULL;
		else if (token->kind == TOKEN_DIRECTIVE && mentions(token, "ms_struct"))
			microsoft = mentions(token, " on") ? token : NULL;
		else if (members_body(token) != NULL)
			rc = check_struct(members_body(token), order != NULL ? order : microsoft,
					  error);
		else if (is_long_double(token))
			rc = rewrite_refuse(
				token, error,
				"the GPU has no long double; write double, and no L after "
				"a constant with a fraction");
		else
			rc = check_attributes(token, error);
	}
	return rc;
}
