/* rewrite_packing. Under #pragma pack NVRTC keeps some bit-fields from crossing a boundary, and it
 * lets the attribute aligned lower an alignment. It does follow packed and aligned on a member. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/writer.h"
#include "compile/gpu/pack.h"
#include "compile/gpu/rewrite.h"
#include "compile/members.h"

struct aggregate {
	struct edits *edits;
	const struct token *keyword;
	struct specifier specifier;
	unsigned long limit; /* Of #pragma pack, or 0. */
	bool packed;
};

static struct aggregate read_aggregate(struct edits *edits, const struct token *keyword,
				       unsigned long limit)
{
	struct aggregate self = {.edits = edits, .keyword = keyword, .limit = limit};
	tokens_read_specifier(keyword, &self.specifier);
	self.packed = tokens_find_attribute(keyword, self.specifier.end, "packed") != NULL;
	return self;
}

/* An alignment is an expression for NVRTC to work out. This takes both. */
static char *greater(char *a, char *b)
{
	char *result = memory_printf("structpipe_greater(%s, %s)", a, b);
	free(a);
	free(b);
	return result;
}

/* The token before the argument, if there is one, of a request for alignment that starts here. */
static const struct token *find_request(const struct token *token)
{
	return token_is(token, "_Alignas") ? token
					   : tokens_find_attribute(token, token + 1, "aligned");
}

static const struct token *skip_request(const struct token *request)
{
	return token_is(request + 1, "(") ? token_skip(request + 1) : request + 1;
}

static char *add_requests(char *alignment, const struct edits *edits, const struct token *start,
			  const struct token *end)
{
	for (; start < end; start = token_skip(start)) {
		const struct token *request = find_request(start);
		if (request == NULL)
			continue;
		char *value =
			token_is(request + 1, "(")
				? edits_spell(edits, request + 2, skip_request(request) - 1, false)
				: memory_strdup("16");
		bool is_attribute = request != start;
		alignment =
			greater(alignment,
				is_attribute ? memory_printf("(%s)", value)
					     : memory_printf("structpipe_alignment<%s>()", value));
		free(value);
	}
	return alignment;
}

static bool drop_requests(struct edits *edits, const struct token *start, const struct token *end)
{
	bool any = false;
	for (; start < end; start = token_skip(start)) {
		const struct token *request = find_request(start);
		if (request != NULL)
			edits_drop(edits, request, skip_request(request));
		any |= request != NULL;
	}
	return any;
}

/* The keyword of the struct, union or enum that the member defines, or NULL. The attributes up to
 * *rest are that type's and not the member's. */
static const struct token *find_definition(const struct member *member, const struct token **rest)
{
	*rest = member->specifiers;
	struct specifier specifier;
	for (const struct token *token = member->specifiers; token < member->specifiers_end;
	     token = token_skip(token)) {
		if (tokens_read_specifier(token, &specifier) && specifier.body != NULL) {
			*rest = specifier.end;
			return token;
		}
	}
	return NULL;
}

static bool has_attribute(const struct member *member, const char *name)
{
	const struct token *own;
	find_definition(member, &own);
	return tokens_find_attribute(own, member->specifiers_end, name) != NULL ||
	       tokens_find_attribute(member->declarator, member->end, name) != NULL;
}

static char *alignment_of_struct(const struct aggregate *self);

static char *alignment_of_type(const struct aggregate *self, const struct member *member)
{
	for (const struct token *token = member->declarator;
	     (token = tokens_skip_attributes(token)) < member->end && member->width == NULL &&
	     !token_is(token, "[");
	     token++)
		if (token_is(token, "*"))
			return memory_strdup("__alignof__(void *)");
	const struct token *rest;
	const struct token *keyword = find_definition(member, &rest);
	if (keyword != NULL) {
		struct aggregate inner = read_aggregate(self->edits, keyword, self->limit);
		if (!token_is(keyword, "enum"))
			return alignment_of_struct(&inner);
		if (inner.specifier.tag == NULL)
			return memory_strdup(inner.packed ? "1" : "__alignof__(int)");
	}
	struct writer writer;
	FILE *out = writer_open(&writer);
	fputs("__alignof__(", out);
	for (const struct token *token = member->specifiers;
	     (token = tokens_skip_attributes(token)) < member->specifiers_end;
	     token = token_skip(token))
		if (token->kind == TOKEN_WORD && !token_is(token, "_Alignas"))
			fprintf(out, " %.*s", token->length, token->text);
	fputc(')', out);
	return writer_close(&writer);
}

/* For a bit-field, what it asks of its struct. */
static char *alignment_of_member(const struct aggregate *self, const struct member *member)
{
	bool packed = self->packed || has_attribute(member, "packed");
	if (member->width != NULL)
		packed = member->name == NULL || (packed && self->limit == 0);
	char *alignment = packed ? memory_strdup("1") : alignment_of_type(self, member);
	const struct token *own;
	find_definition(member, &own);
	alignment = add_requests(alignment, self->edits, own, member->specifiers_end);
	alignment = add_requests(alignment, self->edits, member->declarator, member->end);
	if (self->limit == 0)
		return alignment;
	char *limited = memory_printf("structpipe_lesser(%s, %lu)", alignment, self->limit);
	free(alignment);
	return limited;
}

static char *alignment_of_struct(const struct aggregate *self)
{
	struct writer writer;
	FILE *out = writer_open(&writer);
	fputs("structpipe_greater(1", out);
	for (struct member member = {0}; members_next(self->specifier.body, &member);) {
		char *alignment = alignment_of_member(self, &member);
		fprintf(out, ", %s", alignment);
		free(alignment);
	}
	fputc(')', out);
	return add_requests(writer_close(&writer), self->edits, self->keyword, self->specifier.end);
}

static int place_bit_field(const struct aggregate *self, const struct member *member,
			   struct error *error)
{
	bool is_stop = member->width_end == member->width + 1 && token_is(member->width, "0");
	if (has_attribute(member, "aligned"))
		return rewrite_refuse(member->width, error,
				      "the GPU ignores aligned on a bit-field; put a bit-field "
				      "without a name before it");
	if (is_stop && (self->packed || has_attribute(member, "packed")))
		return rewrite_refuse(member->width, error,
				      "the GPU ignores a width of 0 in a packed struct; write the "
				      "number of bits to skip");
	if (!is_stop && self->limit != 0)
		edits_prepend(self->edits, member->end, "__attribute__((packed))");
	return 0;
}

/* It takes no attribute, but the limit holds inside it too, unless its own alignment is raised. */
static int place_anonymous(const struct aggregate *self, const struct member *member,
			   struct error *error)
{
	for (const struct token *token = member->specifiers;
	     self->limit != 0 && token < member->end; token = token_skip(token))
		if (find_request(token) != NULL)
			return rewrite_refuse(
				token, error,
				"the GPU cannot put this alignment under #pragma pack; "
				"give the member a name");
	return 0;
}

static void place_plain(const struct aggregate *self, const struct member *member)
{
	if (self->limit == 0 && !has_attribute(member, "aligned"))
		return;
	const struct token *own;
	find_definition(member, &own);
	drop_requests(self->edits, own, member->specifiers_end);
	drop_requests(self->edits, member->declarator, member->end);
	char *alignment = alignment_of_member(self, member);
	edits_prepend(self->edits, member->end, "__attribute__((packed, aligned(%s)))", alignment);
	free(alignment);
}

/* "type name[]" or "type name[0]", as the last member. */
static bool is_flexible_array(const struct aggregate *self, const struct member *member)
{
	const struct token *length = member->declarator + 1;
	return member->declarator == member->specifiers_end && token_is(length, "[") &&
	       (length->span == 1 || (length->span == 2 && token_is(length + 1, "0"))) &&
	       member->end + 2 == token_skip(self->specifier.body);
}

/* NVRTC has none. The struct keeps its size, and a use of the array is an error. */
static int drop_flexible_array(const struct aggregate *self, const struct member *member,
			       struct error *error)
{
	struct member first = {0};
	if (members_next(self->specifier.body, &first) && first.end == member->end)
		return rewrite_refuse(
			member->declarator, error,
			"a struct of no bytes takes one on the GPU; give this array a length");
	edits_drop(self->edits, member->specifiers, member->end + 1);
	return 0;
}

static int place_members(const struct aggregate *self, struct error *error)
{
	bool state_alignment = drop_requests(self->edits, self->keyword, self->specifier.end);
	int rc = 0;
	for (struct member member = {0}; rc == 0 && members_next(self->specifier.body, &member);) {
		if (member.width != NULL) {
			rc = place_bit_field(self, &member, error);
			state_alignment |= self->limit > 1;
		} else if (member.declarator == member.end) {
			rc = place_anonymous(self, &member, error);
		} else if (is_flexible_array(self, &member)) {
			rc = drop_flexible_array(self, &member, error);
			state_alignment = true;
		} else {
			place_plain(self, &member);
		}
	}
	if (state_alignment) {
		char *alignment = alignment_of_struct(self);
		edits_append(self->edits, self->keyword, "__attribute__((aligned(%s)))", alignment);
		free(alignment);
	}
	return rc;
}

int rewrite_packing(struct edits *edits, const struct transform *transform UNUSED,
		    struct error *error)
{
	struct pack pack = {0};
	const struct token *struct_end = edits->tokens;
	int rc = 0;
	for (const struct token *token = edits->tokens; token->kind != TOKEN_END && rc == 0;
	     token++) {
		const struct token *body = members_body(token);
		if (body != NULL) {
			struct aggregate self = read_aggregate(edits, token, pack.limit);
			struct_end = MAX(struct_end, body + body->span);
			rc = place_members(&self, error);
		} else if (token->kind == TOKEN_DIRECTIVE && pack_follow(&pack, token)) {
			edits_drop(edits, token, token + 1);
			if (token < struct_end)
				rc = rewrite_refuse(token, error,
						    "compilers differ on a #pragma pack inside a "
						    "struct; move it out");
		}
	}
	pack_finish(&pack);
	return rc;
}
