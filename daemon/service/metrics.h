/* The Prometheus text of a snapshot. */
#pragma once

#include <stdio.h>

#include "service/snapshot.h"

void metrics_write(const struct snapshot *snapshot, FILE *out);
