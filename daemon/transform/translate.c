#include "transform/translate.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "transform/tokens.h"

static const struct {
	const char *c, *cuda;
} spellings[] = {
	{"_Alignas", "alignas"},
	{"_Alignof", "__alignof__"},
	{"_Bool", "bool"},
	{"_Noreturn", ""},
	{"_Static_assert", "static_assert"},
	{"__builtin_memcpy", "memcpy"},
	{"__builtin_memset", "memset"},
	{"__extension__", ""},
	{"__auto_type", "auto"},
	{"auto", ""},
	{"register", ""},
	{"restrict", "__restrict__"},
};

/* Words that get the prefix "structpipe": ordinary names in C that C++ has taken, and the built-in
 * functions that gpu/prelude.cuh supplies. Each stands between spaces. */
static const char reserved_words[] =
	" alignas alignof and and_eq bitand bitor bool catch char8_t char16_t char32_t class "
	"co_await co_return co_yield compl concept const_cast consteval constexpr constinit "
	"decltype delete dynamic_cast explicit export false friend mutable namespace new noexcept "
	"not not_eq nullptr operator or or_eq private protected public reinterpret_cast requires "
	"static_cast template this thread_local throw true try typeid typename using virtual "
	"wchar_t xor xor_eq "
	"__builtin_bswap16 __builtin_bswap32 __builtin_bswap64 __builtin_clz __builtin_clzll "
	"__builtin_ctz __builtin_ctzll __builtin_isfinite __builtin_isinf __builtin_isnan "
	"__builtin_isnormal __builtin_offsetof __builtin_popcount __builtin_popcountll "
	"__builtin_signbit __builtin_trap __builtin_huge_val __builtin_huge_valf __builtin_nanf ";

struct translator {
	FILE *out;
	const struct token *first;
	const struct token *previous; /* The last one placed; NULL after a directive. */
	bool hoisting;                /* Not inside functions. */
	bool packed;                  /* The innermost struct has that attribute. */
};

static bool is_reserved(const struct token *word)
{
	size_t length = (size_t)word->length;
	const char *end = reserved_words + sizeof(reserved_words) - 1;
	for (const char *at = reserved_words;
	     (at = memmem(at, (size_t)(end - at), word->text, length)) != NULL; at++)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

/* Moves the output to the token's file and line. */
static void place(struct translator *self, const struct token *token)
{
	const struct token *previous = self->previous;
	bool same_file = previous != NULL && previous->file == token->file;
	if (same_file && token->line == previous->line + 1)
		fputc('\n', self->out);
	else if (!same_file || token->line != previous->line)
		fprintf(self->out, "\n#line %u \"%.*s\"\n", MAX(token->line, 1), token->file_length,
			token->file);
	else if (token != previous + 1)
		fputc(' ', self->out);
	fprintf(self->out, "%*s", token->gap, "");
	self->previous = token;
}

static void emit_token(struct translator *self, const struct token *token)
{
	if (token->kind == TOKEN_DIRECTIVE) {
		fprintf(self->out, "\n%.*s", token->length, token->text);
		self->previous = NULL;
		return;
	}
	place(self, token);
	if (token->kind == TOKEN_WORD) {
		for (size_t i = 0; i < ARRAY_LENGTH(spellings); i++) {
			if (token_is(token, spellings[i].c)) {
				fputs(spellings[i].cuda, self->out);
				return;
			}
		}
		if (is_reserved(token)) {
			int skipped = token->text[0] == '_' ? 2 : 0;
			fprintf(self->out, "structpipe_%.*s", token->length - skipped,
				token->text + skipped);
			return;
		}
	}
	fwrite(token->text, 1, (size_t)token->length, self->out);
}

static void emit_range(struct translator *self, const struct token *token, const struct token *end);

/* C puts every tag and enumerator in the file's scope, where C++ would nest it in the enclosing
 * struct. So each such definition is moved ahead of the declaration that contains it. Inside a
 * function only enums are. */
static bool is_hoisted(const struct translator *self, const struct token *keyword,
		       const struct specifier *specifier)
{
	return specifier->body != NULL &&
	       (token_is(keyword, "enum") || (self->hoisting && specifier->tag != NULL));
}

static void emit_tag(struct translator *self, const struct token *keyword,
		     const struct specifier *specifier)
{
	if (specifier->tag != NULL)
		emit_token(self, specifier->tag);
	else if (is_hoisted(self, keyword, specifier))
		fprintf(self->out, " structpipe_enum_%td ", keyword - self->first);
}

static bool says_packed(const struct token *token, const struct token *end)
{
	while (token < end && !token_is(token, "packed") && !token_is(token, "__packed__"))
		token++;
	return token < end;
}

/* NVRTC ignores attributes after the closing brace, so they go before the tag. */
static void emit_definition(struct translator *self, const struct token *keyword,
			    const struct specifier *specifier)
{
	const struct token *after_body = token_skip(specifier->body);
	const struct token *head = specifier->tag != NULL ? specifier->tag : specifier->body;
	emit_token(self, keyword);
	emit_range(self, keyword + 1, head);
	emit_range(self, after_body, specifier->end);
	emit_tag(self, keyword, specifier);
	bool outer = self->packed;
	self->packed = says_packed(keyword, head) || says_packed(after_body, specifier->end);
	emit_range(self, specifier->body, after_body);
	self->packed = outer;
}

/* The name of the integer type that stands for an enum. */
static void emit_integer_name(struct translator *self, const struct token *keyword,
			      const struct specifier *specifier)
{
	const struct token *tag = specifier->tag;
	if (tag != NULL)
		fprintf(self->out, " structpipe_integer_%.*s ", tag->length, tag->text);
	else
		fprintf(self->out, " structpipe_integer_%td ", keyword - self->first);
}

/* The C compilers make an enum unsigned unless it has a negative value, and NVRTC does not. */
static void emit_integer_type(struct translator *self, const struct token *keyword,
			      const struct specifier *specifier)
{
	fputs("typedef structpipe_enum<enum ", self->out);
	emit_tag(self, keyword, specifier);
	fputs(", (0", self->out);
	const struct token *end = specifier->body + specifier->body->span;
	for (const struct token *token = specifier->body + 1; token < end;
	     token = token_skip(token)) {
		if (token->kind == TOKEN_WORD &&
		    (token - 1 == specifier->body || token_is(token - 1, ",") ||
		     token[-1].kind == TOKEN_DIRECTIVE)) {
			fputs(" || 0 > ", self->out);
			emit_token(self, token);
		}
	}
	fputs(")>", self->out);
	emit_integer_name(self, keyword, specifier);
	fputc(';', self->out);
}

static void emit_ahead(struct translator *self, const struct token *keyword,
		       const struct specifier *specifier)
{
	emit_definition(self, keyword, specifier);
	fputc(';', self->out);
	if (token_is(keyword, "enum"))
		emit_integer_type(self, keyword, specifier);
}

static bool is_qualifier(const struct token *token)
{
	return token_is(token, "const") || token_is(token, "volatile") ||
	       token_is(token, "static") || token_is(token, "typedef") ||
	       token_is(token, "restrict") || token_is(token, "__restrict") ||
	       token_is(token, "__restrict__");
}

/* For a token inside a function, if it starts a declaration that defines an enum. */
static void emit_local_enum(struct translator *self, const struct token *token)
{
	if (token != self->first && is_qualifier(token - 1))
		return;
	while (is_qualifier(token))
		token++;
	struct specifier specifier;
	if (tokens_read_specifier(token, &specifier) && is_hoisted(self, token, &specifier))
		emit_ahead(self, token, &specifier);
}

static void emit_specifier(struct translator *self, const struct token *keyword,
			   const struct specifier *specifier)
{
	if (specifier->body != NULL && !is_hoisted(self, keyword, specifier)) {
		emit_definition(self, keyword, specifier);
	} else if (!token_is(keyword, "enum")) {
		emit_token(self, keyword);
		emit_tag(self, keyword, specifier);
	} else if (!token_is(specifier->end, ";")) {
		place(self, keyword);
		emit_integer_name(self, keyword, specifier);
	}
}

static bool starts_compound_literal(const struct translator *self, const struct token *token)
{
	if (token == self->first || !token_is(token, "(") || !token_is(token_skip(token), "{"))
		return false;
	const struct token *before = token - 1;
	return token_is(before, "return") ||
	       (before->kind == TOKEN_PUNCTUATION && !token_is(before, ")"));
}

/* Whether token is the name in a struct's last member, "type name[];" or "type name[0];". */
static bool is_flexible_array(const struct translator *self, const struct token *token)
{
	if (!self->hoisting || token == self->first || token[-1].kind != TOKEN_WORD ||
	    token->kind != TOKEN_WORD || !token_is(token + 1, "["))
		return false;
	const struct token *after = token_skip(token + 1);
	return (token[1].span == 1 || (token[1].span == 2 && token_is(token + 2, "0"))) &&
	       token_is(after, ";") && token_is(after + 1, "}");
}

static void emit_range(struct translator *self, const struct token *token, const struct token *end)
{
	while (token < end) {
		struct specifier specifier;
		if (!self->hoisting)
			emit_local_enum(self, token);
		if (token_is(token, "[")) {
			/* C++ has no parameter such as v[static 3]. */
			emit_token(self, token++);
			while (is_qualifier(token))
				token++;
		} else if (is_flexible_array(self, token)) {
			fprintf(self->out, " STRUCTPIPE_FLEXIBLE_ARRAY(%s)",
				self->packed ? "char" : "structpipe_item");
			token = token_skip(token + 1);
		} else if (tokens_read_specifier(token, &specifier)) {
			emit_specifier(self, token, &specifier);
			token = specifier.end;
		} else if (starts_compound_literal(self, token)) {
			place(self, token);
			fputs(" structpipe_type<", self->out);
			emit_range(self, token + 1, token + token->span);
			fputc('>', self->out);
			token = token_skip(token);
		} else {
			emit_token(self, token++);
		}
	}
}

/* Innermost first, since a struct needs its members' types. */
static void emit_hoisted(struct translator *self, const struct token *token,
			 const struct token *end)
{
	while (token < end) {
		struct specifier specifier;
		if (!tokens_read_specifier(token, &specifier) || specifier.body == NULL) {
			token++;
			continue;
		}
		emit_hoisted(self, specifier.body, token_skip(specifier.body));
		if (is_hoisted(self, token, &specifier))
			emit_ahead(self, token, &specifier);
		token = specifier.end;
	}
}

/* A record stays in registers only if the function that takes its address is inlined. */
static void force_inline(struct translator *self, const struct token *start,
			 const struct token *name)
{
	if (!token_is(name, "transform") && !token_is(name, "element") &&
	    !token_is(name, "structpipe_apply") && !token_is(name, "structpipe_at"))
		return;
	bool is_inline = false;
	for (const struct token *token = start; token < name; token++)
		is_inline |= token_is(token, "inline") || token_is(token, "__inline") ||
			     token_is(token, "__inline__");
	place(self, start);
	fputs(is_inline ? "__attribute__((always_inline))" : "__forceinline__", self->out);
}

void translate_to_cuda(const char *text, FILE *out)
{
	struct token *tokens = tokens_split(text);
	struct translator self = {.out = out, .first = tokens};
	for (const struct token *start = tokens; start->kind != TOKEN_END;) {
		struct declaration declaration = tokens_read_declaration(start);
		self.hoisting = declaration.function == NULL;
		if (self.hoisting)
			emit_hoisted(&self, start, declaration.end);
		else
			force_inline(&self, start, declaration.function);
		emit_range(&self, start, declaration.end);
		start = declaration.end;
	}
	fputc('\n', out);
	free(tokens);
}
