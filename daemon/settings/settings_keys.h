/* The table of keys. A new setting is a field of struct settings, a row here and a row in
 * docs/settings.md. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "settings/settings_value.h"

enum key_type {
	KEY_COUNT,    /* int */
	KEY_SIZE,     /* size_t */
	KEY_DURATION, /* uint64_t */
	KEY_BOOL,     /* bool */
	KEY_CHOICE,   /* an enum */
	KEY_DEVICES,  /* struct device_list */
	/* The rest are a struct setting_text or, if the key repeats, a struct setting_list. */
	KEY_TEXT,
	KEY_PATH,
	KEY_STATE,   /* A path that, for the service, starts in its state folder. */
	KEY_PATTERN, /* A path with strftime fields. */
	KEY_PROGRAM, /* A path if it has a slash. */
	KEY_SECRET,  /* A path, or credential:NAME. */
	KEY_ENDPOINT,
};

struct settings_key {
	const char *section, *name;
	size_t offset; /* In struct settings; for a key of an output or a step, the first one's. */
	enum key_type type;
	const char *fallback; /* The default, as a user would write it; NULL for none. */
	struct value_range range;
	const char *const *choices;
	const char *minus_one; /* The word that a count or a duration stores as -1. */
	bool repeats;
	bool reloads;
	unsigned transports; /* A bit for each enum transport that it applies to; 0 for all. */
};

extern const struct settings_key settings_keys[];
extern const size_t settings_key_count;

/* section may be "output.NAME" or "step.NAME". Fails with the nearest valid spelling. */
int settings_key_find(const char *section, const char *name, const struct settings_key **key,
		      struct error *error);

/* For a key that the caller knows to exist. */
const struct settings_key *settings_key_named(const char *section, const char *name);

bool settings_key_of_output(const struct settings_key *key);
bool settings_key_of_step(const struct settings_key *key);

/* Where the key's value is. index is that of its output or step, if it has one. */
void *settings_key_field(const struct settings_key *key, const struct settings *settings,
			 size_t index);

/* Parses value into the key's field, or adds it to the key's list. folder may be NULL. */
int settings_key_store(const struct settings_key *key, void *field, const char *value,
		       const char *origin, const char *folder, struct error *error);

/* The same for a value of our own, which cannot fail. */
void settings_key_store_default(const struct settings_key *key, void *field, const char *value);

/* A text key's values as a list, whether it repeats or not. */
struct setting_list settings_key_texts(const struct settings_key *key, void *field);

/* Frees and unsets a text or a list; leaves other types alone. */
void settings_key_clear(const struct settings_key *key, void *field);

bool settings_key_equal(const struct settings_key *key, void *left, void *right);
