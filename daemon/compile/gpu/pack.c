#include "compile/gpu/pack.h"

#include <stdlib.h>

#include "base/memory.h"

static void pop(struct pack *pack)
{
	struct pack *top = pack->below;
	pack->limit = top->limit;
	pack->below = top->below;
	free(top->label);
	free(top);
}

static void pop_to(struct pack *pack, const struct token *label)
{
	const struct pack *target = pack->below;
	for (const struct pack *at = pack->below; label != NULL && at != NULL; at = at->below) {
		if (at->label != NULL && token_is(label, at->label)) {
			target = at;
			break;
		}
	}
	for (const struct pack *rest = target != NULL ? target->below : NULL; pack->below != rest;)
		pop(pack);
}

/* Takes (), (N), (push[, LABEL][, N]) and (pop[, LABEL]). */
static void follow_arguments(struct pack *pack, const struct token *open)
{
	const struct token *label = NULL;
	const struct token *number = NULL;
	for (const struct token *token = open + 1; token < open + open->span; token++) {
		if (token->kind == TOKEN_LITERAL)
			number = token;
		else if (token->kind == TOKEN_WORD && token != open + 1)
			label = token;
	}
	if (token_is(open + 1, "push")) {
		struct pack *saved = memory_alloc(1, sizeof(*saved));
		*saved = *pack;
		saved->label =
			label != NULL ? memory_printf("%.*s", label->length, label->text) : NULL;
		pack->below = saved;
	} else if (token_is(open + 1, "pop")) {
		pop_to(pack, label);
	}
	unsigned long limit = number != NULL ? strtoul(number->text, NULL, 0) : 0;
	if (open->span == 1 || (number != NULL && limit <= 16 && powerof2(limit)))
		pack->limit = limit;
}

bool pack_follow(struct pack *pack, const struct token *directive)
{
	char *line = memory_printf("%.*s", directive->length - 1, directive->text + 1);
	struct token *tokens = tokens_split(line);
	bool is_pack = token_is(tokens, "pragma") && token_is(tokens + 1, "pack");
	if (is_pack)
		follow_arguments(pack, tokens + 2);
	tokens_destroy(tokens);
	free(line);
	return is_pack;
}

void pack_finish(struct pack *pack)
{
	while (pack->below != NULL)
		pop(pack);
}
