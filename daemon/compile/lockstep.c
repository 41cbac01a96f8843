#include "compile/lockstep.h"

#include "compile/members.h"

#define MAX_RESULT_BYTES 16 /* Enough larger ones would not stay in registers. */

enum variable {
	VARIABLE_IN,
	VARIABLE_OUT,
	VARIABLE_PARAMS, /* This and the next are the same for every record. */
	VARIABLE_COUNTER,
	VARIABLE_COUNT,
};

struct loop {
	const struct token *names[VARIABLE_COUNT]; /* NULL for Params that are left out. */
	const struct token *head, *body, *end;
};

static const char counter_types[] =
	"int unsigned long short size_t ptrdiff_t int32_t uint32_t int64_t uint64_t";

/* These leave the loop, depend on their place in the file, or hide what is assigned to. */
static const char obstacles[] =
	"break return goto struct union asm __asm __asm__ _Generic "
	"__builtin_choose_expr __extension__ __real __real__ __imag __imag__";

static const struct token *find_outside_brackets(const struct token *token, const struct token *end,
						 const char *texts)
{
	while (token < end && !token_in(token, texts))
		token = token_skip(token);
	return token;
}

/* False if there are others besides in, out and Params. */
static bool read_parameters(const struct token *list, const struct step *step, struct loop *loop)
{
	const struct token *before = list;
	for (int i = 0; i < VARIABLE_PARAMS + step->takes_params; i++) {
		loop->names[i] = members_find_name(members_skip_specifiers(before + 1));
		if (loop->names[i] == NULL)
			return false;
		before = find_outside_brackets(before + 1, list + list->span, ",");
	}
	return before == list + list->span;
}

/* { for (int k = ...; ...; ...) BODY }, where BODY is a block or has no braces. */
static bool read_loop(const struct token *brace, struct loop *loop)
{
	loop->head = brace + 1;
	if (!token_is(brace, "{") || !token_is(loop->head, "for"))
		return false;
	loop->body = token_skip(loop->head + 1);
	loop->end = brace + brace->span;
	const struct token *counter = loop->head + 2;
	while (token_in(counter, counter_types))
		counter++;
	loop->names[VARIABLE_COUNTER] = counter;
	if (counter == loop->head + 2 || !token_is(counter + 1, "=") ||
	    find_outside_brackets(counter, loop->body - 1, ",") < loop->body - 1)
		return false;
	if (token_is(loop->body, "{"))
		return token_skip(loop->body) == loop->end;
	return find_outside_brackets(loop->body, loop->end, "{ ;") == loop->end - 1;
}

/* VARIABLE_COUNT if the token names none. */
static enum variable variable_of(const struct loop *loop, const struct token *token)
{
	if (token_in(token - 1, ". ->"))
		return VARIABLE_COUNT;
	enum variable variable = 0;
	while (variable < VARIABLE_COUNT &&
	       (loop->names[variable] == NULL || !token_equals(token, loop->names[variable])))
		variable++;
	return variable;
}

/* The variable itself, and not what it points to. */
static bool may_change(const struct token *name)
{
	const struct token *before = name - 1;
	const struct token *after = name + 1;
	for (; token_is(before, "(") && token_is(after, ")"); after++)
		before--;
	if (token_in(after, "[ ->"))
		return false;
	return token_in(before, "++ -- &") || token_in(after, "++ --") ||
	       (!token_is(before, "*") && token_in(after, "= += -= *= /= %= &= |= ^= <<= >>="));
}

static bool is_same_for_all(const struct loop *loop)
{
	for (const struct token *token = loop->head; token < loop->end; token++) {
		enum variable variable = variable_of(loop, token);
		if (token->kind == TOKEN_DIRECTIVE || token_in(token, obstacles))
			return false;
		if (token < loop->body ? variable < VARIABLE_PARAMS || token_is(token, "{")
				       : variable < VARIABLE_COUNT && may_change(token))
			return false;
	}
	return true;
}

static void write_binding(const struct token *name, const char *value, FILE *out)
{
	if (name != NULL)
		fprintf(out, " __auto_type %.*s = %s;", name->length, name->text, value);
}

static void write_line(const struct token *token, const struct token *end, FILE *out)
{
	for (; token < end; token++)
		fprintf(out, " %.*s", token->length, token->text);
	fputc('\n', out);
}

void lockstep_write(const char *source, const struct step *step, FILE *out)
{
	if (step->form != STEP_RECORD || step->history == 0 || step->each > 1 ||
	    step->keeping.kind != KEEPS_NOTHING || step->out->size > MAX_RESULT_BYTES ||
	    layout_has_gaps(step->out))
		return;
	struct token *tokens = tokens_split(source);
	const struct token *function = tokens_find_function(tokens, step->function);
	struct loop loop = {0};
	if (read_loop(token_skip(function + 1), &loop) &&
	    read_parameters(function + 1, step, &loop) && is_same_for_all(&loop)) {
		fputs("#define STRUCTPIPE_LOOP(structpipe_p)", out);
		write_binding(loop.names[VARIABLE_PARAMS], "structpipe_p", out);
		write_line(loop.head, loop.body, out);
		fputs("#define STRUCTPIPE_ROUND(structpipe_in, structpipe_out)", out);
		write_binding(loop.names[VARIABLE_IN], "structpipe_in", out);
		write_binding(loop.names[VARIABLE_OUT], "structpipe_out", out);
		write_line(loop.body, loop.end, out);
	}
	tokens_destroy(tokens);
}
