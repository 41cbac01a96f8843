/* Which compilers a transform would be built with, in words. */
#pragma once

#include "settings/settings.h"

struct tool_versions {
	char compiler[256];
	char nvrtc[256];
};

/* Blocks. A tool that is missing is described as "none", with the reason. */
struct tool_versions tools_find(const struct transform_settings *settings);
