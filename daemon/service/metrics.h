/* The Prometheus text of a snapshot. */
#pragma once

#include <stdio.h>

#include "service/http.h"
#include "service/snapshot.h"

/* /metrics and /healthz. Returns the status. */
unsigned metrics_answer(const struct snapshot *snapshot, struct http_exchange *exchange);

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"
