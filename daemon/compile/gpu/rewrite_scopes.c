/* rewrite_scopes. */
#include "compile/gpu/rewrite.h"
#include "compile/members.h"

static const struct token *read_tag(const struct token *keyword)
{
	struct specifier specifier;
	return !token_is(keyword, "enum") && tokens_read_specifier(keyword, &specifier)
		       ? specifier.tag
		       : NULL;
}

static bool is_local_tag(const struct token *start, const struct token *tag)
{
	while (start->kind != TOKEN_END) {
		struct declaration declaration = tokens_read_declaration(start);
		for (; declaration.function != NULL && start < declaration.end; start++)
			if (members_body(start) != NULL && read_tag(start) != NULL &&
			    token_equals(read_tag(start), tag))
				return true;
		start = declaration.end;
	}
	return false;
}

/* Only a tag that a function defines can hide anything. All of that name change alike. */
static void rename_tags(struct edits *edits)
{
	for (const struct token *token = edits->tokens; token->kind != TOKEN_END; token++) {
		const struct token *tag = read_tag(token);
		if (tag == NULL || !is_local_tag(edits->tokens, tag))
			continue;
		edits_drop(edits, tag, tag + 1);
		edits_prepend(edits, tag, "structpipe_tag_%.*s", tag->length, tag->text);
	}
}

static bool has_member(const struct token *body, const struct token *name)
{
	for (struct member member = {0}; members_next(body, &member);) {
		const struct token *inner = members_anonymous_body(&member);
		const struct token *own = members_find_name(member.declarator);
		if (inner != NULL ? has_member(inner, name)
				  : own != NULL && token_equals(own, name))
			return true;
	}
	return false;
}

/* As in struct { header header; char rest[64 - sizeof(header)]; }. */
static void qualify_names(struct edits *edits, const struct token *start, const struct token *end)
{
	for (const struct token *token = start; token < end; token++) {
		if (!token_is(token, "sizeof"))
			continue;
		const struct token *name = members_find_name(token + 1);
		if (name == NULL)
			continue;
		bool is_hidden = false;
		for (const struct token *at = start; at < token && !is_hidden; at++) {
			const struct token *body = members_body(at);
			is_hidden =
				body != NULL && token < token_skip(body) && has_member(body, name);
		}
		if (is_hidden) {
			edits_prepend(edits, name, "STRUCTPIPE_OUTER(");
			edits_append(edits, name, ")");
		}
	}
}

/* NVRTC would put our namespace before the name. */
static void name_function(struct edits *edits, const struct token *name, const struct token *end)
{
	for (const struct token *token = name; token < end; token++) {
		if (!token_in(token, "__func__ __FUNCTION__"))
			continue;
		edits_drop(edits, token, token + 1);
		edits_prepend(edits, token, "\"%.*s\"", name->length, name->text);
	}
}

int rewrite_scopes(struct edits *edits, const struct transform *transform UNUSED,
		   struct error *error UNUSED)
{
	rename_tags(edits);
	for (const struct token *start = edits->tokens; start->kind != TOKEN_END;) {
		struct declaration declaration = tokens_read_declaration(start);
		if (declaration.function != NULL)
			name_function(edits, declaration.function, declaration.end);
		else
			qualify_names(edits, start, declaration.end);
		start = declaration.end;
	}
	return 0;
}
