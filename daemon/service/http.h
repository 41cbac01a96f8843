/* A read-only HTTP server, on the loop. */
#pragma once

#include <stdio.h>
#include <uv.h>

#include "base/error.h"
#include "settings/settings.h"

struct http;

struct http_exchange {
	const char *path;
	const char *host; /* The header, or NULL. */
	int fd;
	FILE *body;
	const char *type; /* Of the body. */
};

struct http_site {
	const char *name;    /* Its section of the settings. */
	const char *path;    /* For the log: where to start, */
	const char *exposed; /* and what a stranger could read. */
	const char *type;    /* Of a body, unless the answer changes it. */
	size_t most_connections;
	/* For a GET. Returns the status. */
	unsigned (*answer)(void *context, struct http_exchange *exchange);
	void *context;
};

/* Checks the form of NAME.listen without binding it. */
int http_check_address(const char *name, const struct setting_text *listen, struct error *error);

int http_create(uv_loop_t *loop, const struct setting_text *listen, const struct http_site *site,
		struct http **created, struct error *error);
void http_destroy(struct http *http);
