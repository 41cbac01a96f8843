#include "compile/approximations.h"

#include <string.h>

#include "compile/tokens.h"

#define STAND_INS "<structpipe>/include/"

static const char names[] =
	"sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh "
	"exp exp2 exp10 expm1 log log2 log10 log1p cbrt pow hypot erf erfc tgamma lgamma sincos "
	"csin ccos ctan casin cacos catan csinh ccosh ctanh casinh cacosh catanh "
	"cexp clog cpow carg";

bool approximations_named(const char *text)
{
	struct token *tokens = tokens_split(text);
	bool found = false;
	for (const struct token *token = tokens; token->kind != TOKEN_END && !found; token++) {
		struct token wider = *token;
		wider.length -= token->text[token->length - 1] == 'f';
		/* <complex.h> has them all in its own functions. */
		found = (token_in(token, names) || token_in(&wider, names)) &&
			strncmp(token->file, STAND_INS, strlen(STAND_INS)) != 0;
	}
	tokens_destroy(tokens);
	return found;
}
