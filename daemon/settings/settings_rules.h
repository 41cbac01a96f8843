/* The rules that span several keys, applied once the file and every --set are read. */
#pragma once

#include "settings/settings_keys.h"

struct key_use {
	char *origin; /* NULL while the key has its default. */
	bool overridden;
};

/* Who set what: for each output, one for each of settings_keys. The first output's also stand for
 * the keys of the other sections. */
struct key_uses {
	struct key_use *of_output[SETTINGS_MAX_OUTPUTS];
	struct key_use *of_step[SETTINGS_MAX_STEPS];
};

/* Also fills in the defaults that depend on other keys. */
int settings_apply_rules(struct settings *settings, const struct key_uses *uses,
			 struct error *error);
