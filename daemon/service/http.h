/* /metrics and /healthz, served on the loop. */
#pragma once

#include <uv.h>

#include "base/error.h"
#include "service/snapshot.h"
#include "settings/settings.h"

struct http;

typedef struct snapshot snapshot_fn(void *context);

/* Checks the form of metrics.listen without binding it. */
int http_check_address(const struct setting_text *listen, struct error *error);

int http_create(uv_loop_t *loop, const struct setting_text *listen, snapshot_fn *snapshot,
		void *context, struct http **created, struct error *error);
void http_destroy(struct http *http);
