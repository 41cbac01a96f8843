/* Where a daemon's control socket is, so that the same settings find it again. */
#pragma once

#include "base/error.h"
#include "settings/settings.h"

/* The path to listen on, with its folder made. The caller frees it. */
int control_path_for_server(const struct settings *settings, char **path, struct error *error);

/* Connects to the daemon with these settings, and returns the descriptor or a negative errno. */
int control_path_connect(const struct settings *settings, struct error *error);
