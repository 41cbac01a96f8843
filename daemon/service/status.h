/* What `structpipe status` shows: totals, and rates and the bottleneck between two snapshots. */
#pragma once

#include <jansson.h>

#include "service/snapshot.h"

/* Only the numbers of earlier are used. */
json_t *status_create(const struct snapshot *now, const struct snapshot *earlier);
