#include "compile/gpu/translate.h"

#include "base/util.h"
#include "compile/glue.h"
#include "compile/gpu/expressions.h"
#include "compile/members.h"
#include "compile/transform.h"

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
	{"__signed__", "signed"},
	{"__auto_type", "auto"},
	{"auto", ""},
	{"register", ""},
	{"restrict", "__restrict__"},
};

/* Words that get the prefix "structpipe": ordinary names in C that C++ has taken, and the built-in
 * functions that gpu/prelude.cuh and gpu/complex.cuh supply. */
static const char reserved_words[] =
	"alignas alignof and and_eq bitand bitor bool catch char8_t char16_t char32_t class "
	"co_await co_return co_yield compl concept const_cast consteval constexpr constinit "
	"decltype delete dynamic_cast explicit export false friend mutable namespace new noexcept "
	"not not_eq nullptr operator or or_eq private protected public reinterpret_cast requires "
	"static_cast template this thread_local throw true try typeid typename using virtual "
	"wchar_t xor xor_eq "
	"__builtin_bswap16 __builtin_bswap32 __builtin_bswap64 __builtin_clz __builtin_clzll "
	"__builtin_ctz __builtin_ctzll __builtin_isfinite __builtin_isinf __builtin_isnan "
	"__builtin_isnormal __builtin_offsetof __builtin_popcount __builtin_popcountll "
	"__builtin_signbit __builtin_trap __builtin_huge_val __builtin_huge_valf __builtin_nanf "
	"__builtin_complex __builtin_creal __builtin_crealf __builtin_cimag __builtin_cimagf";

struct translator {
	FILE *out;
	unsigned dialect;
	const struct token *first;
	const struct token *previous; /* The last one placed; NULL after a directive. */
	bool hoisting;                /* At file scope, or inside a struct. */
};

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

static void emit_spelling(struct translator *self, const struct token *token)
{
	if (token->kind == TOKEN_WORD) {
		for (size_t i = 0; i < ARRAY_LENGTH(spellings); i++) {
			if (token_is(token, spellings[i].c)) {
				fputs(spellings[i].cuda, self->out);
				return;
			}
		}
		if (token_in(token, reserved_words)) {
			int skipped = token->text[0] == '_' ? 2 : 0;
			fprintf(self->out, "structpipe_%.*s", token->length - skipped,
				token->text + skipped);
			return;
		}
	}
	fwrite(token->text, 1, (size_t)token->length, self->out);
}

static void emit_token(struct translator *self, const struct token *token)
{
	if (token->kind == TOKEN_DIRECTIVE) {
		fprintf(self->out, "\n%.*s", token->length, token->text);
		self->previous = NULL;
	} else {
		place(self, token);
		emit_spelling(self, token);
	}
}

static void emit_range(struct translator *self, const struct token *token, const struct token *end);

/* C puts every tag and enumerator in the file's scope, where C++ would nest it in the enclosing
 * struct. So each such definition is moved ahead of the declaration that contains it. A struct
 * that stands directly in a function stays where it is. */
static bool is_hoisted(const struct translator *self, const struct token *keyword,
		       const struct specifier *specifier)
{
	return specifier->body != NULL &&
	       (token_is(keyword, "enum") || (self->hoisting && specifier->tag != NULL));
}

/* NVRTC ignores attributes after the closing brace, so they go before the tag. */
static void emit_head(struct translator *self, const struct token *keyword,
		      const struct specifier *specifier)
{
	emit_token(self, keyword);
	emit_range(self, keyword + 1, specifier->tag != NULL ? specifier->tag : specifier->body);
	emit_range(self, token_skip(specifier->body), specifier->end);
}

static void emit_definition(struct translator *self, const struct token *keyword,
			    const struct specifier *specifier)
{
	emit_head(self, keyword, specifier);
	if (specifier->tag != NULL)
		emit_token(self, specifier->tag);
	bool was_hoisting = self->hoisting;
	self->hoisting = true;
	emit_range(self, specifier->body, token_skip(specifier->body));
	self->hoisting = was_hoisting;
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

#define FOR_EACH_ENUMERATOR(name, body)                                                            \
	for (const struct token *(name) = (body);                                                  \
	     ((name) = tokens_next_enumerator(body, name)) != NULL;)

/* The enum itself stays inside a struct, and only works the values out. */
static void emit_enum_values(struct translator *self, const struct token *keyword,
			     const struct specifier *specifier)
{
	place(self, keyword);
	fprintf(self->out, " struct structpipe_enum_%td { ", keyword - self->first);
	emit_head(self, keyword, specifier);
	fputs(" structpipe_values {", self->out);
	FOR_EACH_ENUMERATOR(name, specifier->body)
	{
		emit_token(self, name);
		const struct token *value = tokens_skip_attributes(name + 1);
		if (token_is(value++, "=")) {
			fputs(" = structpipe_enumerator<(", self->out);
			emit_range(self, value, expression_end(value));
			fputs(")>()", self->out);
		}
		fputc(',', self->out);
	}
	fputs("}; };", self->out);
}

/* Writes a condition: whether any of the values passes the test. */
static void emit_any(struct translator *self, const struct token *keyword, const struct token *body,
		     const char *test)
{
	fputs("(0", self->out);
	FOR_EACH_ENUMERATOR(name, body)
	{
		fprintf(self->out, " || %s(structpipe_enum_%td::", test, keyword - self->first);
		emit_spelling(self, name);
		fputc(')', self->out);
	}
	fputc(')', self->out);
}

/* In C an enum is an integer, unsigned unless it has a negative value, and an enumerator is an int
 * where it fits one. */
static void emit_enum(struct translator *self, const struct token *keyword,
		      const struct specifier *specifier)
{
	ptrdiff_t id = keyword - self->first;
	emit_enum_values(self, keyword, specifier);
	fprintf(self->out, "typedef structpipe_enum<structpipe_enum_%td::structpipe_values, ", id);
	emit_any(self, keyword, specifier->body, "0 > ");
	fputc('>', self->out);
	emit_integer_name(self, keyword, specifier);
	fprintf(self->out, "; static constexpr bool structpipe_enum_%td_is_wide = ", id);
	if (self->dialect & DIALECT_ENUMERATORS_SHARE_A_TYPE)
		emit_any(self, keyword, specifier->body, "!structpipe_fits_int");
	else
		fputs("false", self->out);
	fputc(';', self->out);
	FOR_EACH_ENUMERATOR(name, specifier->body)
	{
		fprintf(self->out, " STRUCTPIPE_ENUMERATOR(structpipe_enum_%td,", id);
		emit_integer_name(self, keyword, specifier);
		fputs(", ", self->out);
		emit_spelling(self, name);
		fputs(");", self->out);
	}
}

static void emit_ahead(struct translator *self, const struct token *keyword,
		       const struct specifier *specifier)
{
	if (token_is(keyword, "enum")) {
		emit_enum(self, keyword, specifier);
	} else {
		emit_definition(self, keyword, specifier);
		fputc(';', self->out);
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

/* For a token inside a function, if it starts a declaration that defines a type. */
static void emit_hoisted_locally(struct translator *self, const struct token *token)
{
	if (token != self->first && token[-1].kind != TOKEN_DIRECTIVE &&
	    !token_in(token - 1, "; { } :"))
		return;
	const struct token *keyword = members_skip_modifiers(token);
	struct specifier specifier;
	if (!tokens_read_specifier(keyword, &specifier) || specifier.body == NULL)
		return;
	self->hoisting = true;
	emit_hoisted(self, specifier.body, token_skip(specifier.body));
	if (token_is(keyword, "enum"))
		emit_enum(self, keyword, &specifier);
	self->hoisting = false;
}

static void emit_specifier(struct translator *self, const struct token *keyword,
			   const struct specifier *specifier)
{
	if (specifier->body != NULL && !is_hoisted(self, keyword, specifier)) {
		emit_definition(self, keyword, specifier);
	} else if (!token_is(keyword, "enum")) {
		emit_token(self, keyword);
		emit_token(self, specifier->tag);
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

static void emit_range(struct translator *self, const struct token *token, const struct token *end)
{
	while (token < end) {
		struct specifier specifier;
		if (!self->hoisting)
			emit_hoisted_locally(self, token);
		if (token_is(token, "[")) {
			/* C++ has no parameter such as v[static 3]. */
			emit_token(self, token++);
			token = members_skip_modifiers(token);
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

/* A record stays in registers only if the function that takes its address is inlined. */
static void force_inline(struct translator *self, const struct transform *transform,
			 const struct token *start, const struct token *name)
{
	struct token file = {.text = name->file, .length = name->file_length};
	bool wanted = token_is(&file, GLUE_FILE) && token_is(start, "static");
	for (size_t i = 0; i < transform->step_count; i++) {
		const char *function = transform->steps[i].function;
		const char *merge = transform->steps[i].keeping.merge;
		wanted |= (function != NULL && token_is(name, function)) ||
			  (merge != NULL && token_is(name, merge));
	}
	if (!wanted)
		return;
	bool is_inline = false;
	for (const struct token *token = start; token < name; token++)
		is_inline |= token_is(token, "inline") || token_is(token, "__inline") ||
			     token_is(token, "__inline__");
	place(self, start);
	fputs(is_inline ? "__attribute__((always_inline))" : "__forceinline__", self->out);
}

void translate_to_cuda(const char *text, const struct transform *transform, FILE *out)
{
	struct token *tokens = tokens_split(text);
	struct translator self = {.out = out, .dialect = transform->dialect, .first = tokens};
	for (const struct token *start = tokens; start->kind != TOKEN_END;) {
		struct declaration declaration = tokens_read_declaration(start);
		self.hoisting = declaration.function == NULL;
		if (self.hoisting)
			emit_hoisted(&self, start, declaration.end);
		else
			force_inline(&self, transform, start, declaration.function);
		emit_range(&self, start, declaration.end);
		start = declaration.end;
	}
	fputc('\n', out);
	tokens_destroy(tokens);
}
