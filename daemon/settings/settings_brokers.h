/* The rules for nats:// inputs and outputs. */
#pragma once

#include "settings/settings.h"

/* Once every transport is known. Afterwards no count is auto, and a nats:// input has a group. */
int settings_brokers_settle(struct settings *settings, struct error *error);
