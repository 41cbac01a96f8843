/* The [step.NAME] sections, and how transform.steps and each "from" join them into a pipeline. */
#pragma once

#include "settings/settings.h"

/* Gives the index of a step, which its first mention adds. */
int settings_steps_enter(struct settings *settings, const char *name, const char *origin,
			 size_t *index, struct error *error);

/* Once all is read: puts the steps in the order of the list, and resolves every "from". An output
 * that is turned off still counts, so that turning it off never breaks the pipeline. */
int settings_steps_settle(struct settings *settings, struct error *error);

void settings_steps_finish(struct settings *settings);
