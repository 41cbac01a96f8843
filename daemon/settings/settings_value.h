/* The syntax of values. Errors say what was expected; the caller adds the key and the place. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "settings/settings.h"

struct value_range {
	uint64_t min, max;
};

int value_parse_count(const char *text, struct value_range range, uint64_t *count,
		      struct error *error);

/* "4096", "64KiB", "1.5 MB". K, M and G alone are powers of 1024. */
int value_parse_size(const char *text, struct value_range range, uint64_t *bytes,
		     struct error *error);

/* "200us", "1.5s", "2min". Only 0 may go without a unit. */
int value_parse_duration(const char *text, struct value_range range, uint64_t *ns,
			 struct error *error);

int value_parse_bool(const char *text, bool *value, struct error *error);

/* choices has range.max + 1 words, of which those from range.min on are allowed. */
int value_parse_choice(const char *text, const char *const *choices, struct value_range range,
		       uint64_t *index, struct error *error);

/* "all", or numbers split by spaces or commas. */
int value_parse_devices(const char *text, struct device_list *devices, struct error *error);

/* Checks a tcp:// or ipc:// endpoint, and starts a relative ipc path at folder, which may be NULL.
 * The caller frees *endpoint. */
int value_parse_endpoint(const char *text, const char *folder, char **endpoint,
			 struct error *error);

/* nats://, or tls:// for the same with TLS required. */
bool value_is_nats(const char *endpoint);
int value_check_server(const char *text, struct error *error);
