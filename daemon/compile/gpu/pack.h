/* The state of #pragma pack, as GCC keeps it. It starts zeroed. */
#pragma once

#include "compile/tokens.h"

struct pack {
	unsigned long limit; /* The greatest alignment of a member, or 0 for any. */
	char *label;
	struct pack *below;
};

/* False if the directive is another one. */
bool pack_follow(struct pack *pack, const struct token *directive);
void pack_finish(struct pack *pack);
