/* The number by which a sender and the daemon tell that they mean the same record. Any thread. */
#pragma once

#include <stdint.h>

#include "transform/layout.h"

/* docs/protocol.md defines it. It is not quick, so keep the result. */
uint64_t layout_fingerprint(const struct layout *layout);
