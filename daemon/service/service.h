/* The daemon's life: start, signals, systemd, health and the end. */
#pragma once

#include "base/error.h"
#include "compile/transform.h"
#include "settings/settings.h"

/* Serves until it is told to stop. Takes the transform. Returns 0 if everything that it read is
 * accounted for and delivered; otherwise error says why not, or why it could not start, with
 * -EINVAL for a fault in the settings or the transform. It needs signals_init. Rather than wait for
 * a thread that is stuck, as after a GPU failure, it ends the process. */
int service_run(const struct settings_source *source, const struct settings *settings,
		struct transform *transform, struct error *error);
