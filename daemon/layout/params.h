/* Writes the values of [params] into a transform's Params. */
#pragma once

#include "layout/layout.h"
#include "settings/settings.h"

/* layout is NULL for a transform without Params. An error starts with the setting's origin, if any,
 * and may leave the field partly written. Blocks if the value names a file. */
int params_apply(const struct layout *layout, void *params, const struct param_setting *setting,
		 struct error *error);
