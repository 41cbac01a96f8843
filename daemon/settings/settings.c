#include "settings/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "settings/settings_file.h"
#include "settings/settings_rules.h"
#include "settings/settings_steps.h"

#define MAX_PARAMS 4096
#define MAX_OUTPUT_NAME 32
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define NAMED_OUTPUT "output."
#define NAMED_STEP "step."

struct loader {
	struct settings *settings;
	const char *file; /* As the user named it. */
	char *folder;
	struct key_uses uses;
};

/* name is NULL for [output]. */
static void add_output(struct loader *loader, const char *name, const char *origin)
{
	struct settings *settings = loader->settings;
	size_t index = settings->output_count++;
	settings->outputs[index] = (struct output_settings){
		.name = name != NULL ? memory_strdup(name) : NULL,
		.section = name != NULL ? memory_printf(NAMED_OUTPUT "%s", name)
					: memory_strdup("output"),
		.origin = memory_strdup(origin),
	};
	loader->uses.of_output[index] = memory_alloc(settings_key_count, sizeof(struct key_use));
	for (size_t i = 0; i < settings_key_count; i++) {
		const struct settings_key *key = &settings_keys[i];
		if (key->fallback != NULL && (index == 0 || settings_key_of_output(key)))
			settings_key_store_default(key, settings_key_field(key, settings, index),
						   key->fallback);
	}
}

static int check_output_name(const char *name, struct error *error)
{
	size_t length = strlen(name);
	if (length == 0 || length > MAX_OUTPUT_NAME || strspn(name, NAME_CHARACTERS) != length)
		return error_set(error, EINVAL,
				 "'%s' cannot name an output; use 1 to %d letters, digits, _ and -",
				 text_escape(name, length).text, MAX_OUTPUT_NAME);
	if (strcasecmp(name, SETTINGS_DEFAULT_OUTPUT) == 0)
		return error_set(error, EINVAL, "the name %s is reserved for [output] itself",
				 name);
	return 0;
}

/* Gives the index of [output.NAME] or [step.NAME], which its first mention adds, and 0 for any
 * other section. */
static int enter_section(struct loader *loader, const char *section, const char *origin,
			 size_t *index, struct error *error)
{
	*index = 0;
	if (strncasecmp(section, NAMED_STEP, strlen(NAMED_STEP)) == 0)
		return settings_steps_enter(loader->settings, section + strlen(NAMED_STEP), origin,
					    index, error);
	if (strncasecmp(section, NAMED_OUTPUT, strlen(NAMED_OUTPUT)) != 0)
		return 0;
	const struct settings *settings = loader->settings;
	const char *name = section + strlen(NAMED_OUTPUT);
	int rc = check_output_name(name, error);
	if (rc != 0)
		return rc;
	const struct output_settings *known = settings_find_output(settings, name);
	*index = known != NULL ? (size_t)(known - settings->outputs) : settings->output_count;
	if (*index == SETTINGS_MAX_OUTPUTS)
		return error_set(error, E2BIG, "over %d outputs, counting [output]",
				 SETTINGS_MAX_OUTPUTS);
	if (known == NULL)
		add_output(loader, name, origin);
	return 0;
}

static void param_finish(struct param_setting *param)
{
	free(param->name);
	free(param->value);
	free(param->origin);
	free(param->folder);
}

/* folder is NULL for --set, which replaces what a file may not repeat. */
static int set_param(struct transform_settings *transform, const char *name, const char *value,
		     const char *origin, const char *folder, struct error *error)
{
	size_t index = 0;
	while (index < transform->param_count && strcmp(transform->params[index].name, name) != 0)
		index++;
	if (index == MAX_PARAMS)
		return error_set(error, E2BIG, "over %d parameters; use a table (@FILE)",
				 MAX_PARAMS);
	if (index < transform->param_count && folder != NULL)
		return error_set(error, EINVAL, "params.%s is repeated; it was first set at %s",
				 name, transform->params[index].origin);
	if (index < transform->param_count) {
		/* It moves to the end, so that it also wins over the file's keys for parts of it.
		 */
		param_finish(&transform->params[index]);
		memmove(&transform->params[index], &transform->params[index + 1],
			(--transform->param_count - index) * sizeof(*transform->params));
	}
	transform->params = memory_resize(transform->params, transform->param_count + 1,
					  sizeof(*transform->params));
	transform->params[transform->param_count++] = (struct param_setting){
		.name = memory_strdup(name),
		.value = memory_strdup(value),
		.origin = memory_strdup(origin),
		.folder = folder != NULL ? memory_strdup(folder) : NULL,
	};
	return 0;
}

static const char *section_of(const struct settings_key *key, const struct settings *settings,
			      size_t index)
{
	if (settings_key_of_step(key))
		return settings->transform.steps[index].section;
	return settings_key_of_output(key) ? settings->outputs[index].section : key->section;
}

static struct key_use *use_of(struct loader *loader, const struct settings_key *key, size_t index)
{
	struct key_use **uses = settings_key_of_step(key) ? &loader->uses.of_step[index]
							  : &loader->uses.of_output[index];
	if (*uses == NULL)
		*uses = memory_alloc(settings_key_count, sizeof(**uses));
	return &(*uses)[key - settings_keys];
}

static void free_uses(struct key_use **uses, size_t count)
{
	for (size_t index = 0; index < count; index++) {
		for (size_t i = 0; uses[index] != NULL && i < settings_key_count; i++)
			free(uses[index][i].origin);
		free(uses[index]);
	}
}

static int set_key(struct loader *loader, const char *section, const char *name, const char *value,
		   const char *origin, const char *folder, struct error *error)
{
	if (strcasecmp(section, "params") == 0)
		return set_param(&loader->settings->transform, name, value, origin, folder, error);
	const struct settings_key *key = NULL;
	size_t index = 0;
	int rc = enter_section(loader, section, origin, &index, error);
	if (rc == 0)
		rc = settings_key_find(section, name, &key, error);
	if (rc != 0)
		return rc;

	struct key_use *use = use_of(loader, key, index);
	void *field = settings_key_field(key, loader->settings, index);
	section = section_of(key, loader->settings, index);
	bool overriding = folder == NULL;
	if (!overriding && use->origin != NULL && !key->repeats)
		return error_set(error, EINVAL, "%s.%s is repeated; it was first set at %s",
				 section, key->name, use->origin);
	if (overriding && !use->overridden)
		settings_key_clear(key, field);
	free(use->origin);
	*use = (struct key_use){memory_strdup(origin), overriding};

	rc = settings_key_store(key, field, value, origin, folder, error);
	if (rc != 0 && key->type == KEY_ENDPOINT && strstr(value, "://") != NULL &&
	    strncmp(value, "ipc:", 4) != 0 && strchr(value, '@') != NULL)
		error_prefix(error, "bad value for %s.%s", section,
			     key->name); /* It has a password. */
	else if (rc != 0)
		error_prefix(error, "bad value '%s' for %s.%s",
			     text_escape(value, strlen(value)).text, section, key->name);
	return rc;
}

static int on_file_entry(void *context, const struct settings_entry *entry, int line,
			 struct error *error)
{
	struct loader *loader = context;
	char *origin = memory_printf("%s:%d", loader->file, line);
	int rc = set_key(loader, entry->section, entry->key, entry->value, origin, loader->folder,
			 error);
	free(origin);
	return rc;
}

static int read_file(struct loader *loader, struct error *error)
{
	struct blob text;
	int rc = file_read(loader->file, SETTINGS_MAX_FILE, &text, error);
	if (rc != 0)
		return rc;

	/* The folder is resolved but not the file: a link stands where the user put it. */
	const char *slash = strrchr(loader->file, '/');
	const char *base = slash != NULL ? slash + 1 : loader->file;
	char *folder = memory_printf("%.*s.", (int)(base - loader->file), loader->file);
	loader->folder = realpath(folder, NULL);
	free(folder);
	if (loader->folder == NULL) {
		rc = error_errno(error, "cannot find the folder of %s", loader->file);
	} else {
		loader->settings->file = file_resolve(loader->folder, base);
		rc = settings_file_parse(loader->file, text.data, text.size, on_file_entry, loader,
					 error);
	}
	free(text.data);
	return rc;
}

static int apply_override(struct loader *loader, const char *override, struct error *error)
{
	size_t dot = strcspn(override, ".=");
	size_t equals = strcspn(override, "=");
	if (override[dot] != '.' || override[equals] != '=')
		return error_set(error, EINVAL, "--set %s: expected section.key=value", override);

	char *origin = memory_printf("--set %.*s", (int)equals, override);
	char *copy = memory_strdup(override);
	copy[dot] = copy[equals] = '\0';
	/* A parameter's name may have dots; elsewhere they belong to the section. */
	char *key = copy + dot + 1;
	char *last_dot = strrchr(key, '.');
	if (last_dot != NULL && strcasecmp(text_trim(copy), "params") != 0) {
		memcpy(copy, override, dot + 1);
		*last_dot = '\0';
		key = last_dot + 1;
	}
	int rc = set_key(loader, text_trim(copy), text_trim(key), text_trim(copy + equals + 1),
			 origin, NULL, error);
	if (rc != 0)
		error_prefix(error, "%s", origin);
	free(copy);
	free(origin);
	return rc;
}

static void output_finish(struct settings *settings, size_t index)
{
	for (size_t i = 0; i < settings_key_count; i++) {
		const struct settings_key *key = &settings_keys[i];
		if (settings_key_of_output(key) || (index == 0 && !settings_key_of_step(key)))
			settings_key_clear(key, settings_key_field(key, settings, index));
	}
	free(settings->outputs[index].name);
	free(settings->outputs[index].section);
	free(settings->outputs[index].origin);
}

/* Their uses move to the back. */
static void remove_disabled_outputs(struct settings *settings, struct key_uses *uses)
{
	size_t kept = 1;
	for (size_t i = 1; i < settings->output_count; i++) {
		if (!settings->outputs[i].enabled) {
			output_finish(settings, i);
			continue;
		}
		struct key_use *displaced = uses->of_output[kept];
		uses->of_output[kept] = uses->of_output[i];
		uses->of_output[i] = displaced;
		settings->outputs[kept++] = settings->outputs[i];
	}
	settings->output_count = kept;
}

int settings_load(struct settings *settings, const struct settings_source *source,
		  struct error *error)
{
	*settings = (struct settings){0};
	struct loader loader = {.settings = settings, .file = source->file};
	add_output(&loader, NULL, "default");
	int rc = source->file != NULL ? read_file(&loader, error) : 0;
	for (size_t i = 0; rc == 0 && i < source->override_count; i++)
		rc = apply_override(&loader, source->overrides[i], error);
	if (rc == 0)
		rc = settings_steps_settle(settings, error);
	remove_disabled_outputs(settings, &loader.uses);
	if (rc == 0)
		rc = settings_apply_rules(settings, &loader.uses, error);

	free_uses(loader.uses.of_output, SETTINGS_MAX_OUTPUTS);
	free_uses(loader.uses.of_step, SETTINGS_MAX_STEPS);
	free(loader.folder);
	if (rc != 0)
		settings_finish(settings);
	return rc;
}

void settings_finish(struct settings *settings)
{
	for (size_t output = 0; output < settings->output_count; output++)
		output_finish(settings, output);
	settings_steps_finish(settings);
	for (size_t i = 0; i < settings->transform.param_count; i++)
		param_finish(&settings->transform.params[i]);
	free(settings->transform.params);
	free(settings->file);
	*settings = (struct settings){0};
}

const struct output_settings *settings_find_output(const struct settings *settings,
						   const char *name)
{
	if (name == NULL || strcasecmp(name, SETTINGS_DEFAULT_OUTPUT) == 0)
		return settings->outputs;
	for (size_t i = 1; i < settings->output_count; i++) {
		if (strcasecmp(name, settings->outputs[i].name) == 0)
			return &settings->outputs[i];
	}
	return NULL;
}

int settings_require_output(const struct settings *settings, const char *name,
			    const struct output_settings **output, struct error *error)
{
	*output = settings_find_output(settings, name);
	if (*output != NULL)
		return 0;
	return error_set(error, EINVAL, "the settings have no [" NAMED_OUTPUT "%s]",
			 text_escape(name, strlen(name)).text);
}

static int check_unchanged(const struct settings *running, size_t before,
			   const struct settings *fresh, size_t after, bool of_step,
			   struct error *error)
{
	for (size_t i = 0; i < settings_key_count; i++) {
		const struct settings_key *key = &settings_keys[i];
		if (!key->reloads && settings_key_of_step(key) == of_step &&
		    !settings_key_equal(key, settings_key_field(key, running, before),
					settings_key_field(key, fresh, after)))
			return error_set(error, EINVAL, "%s.%s has changed, which takes a restart",
					 section_of(key, running, before), key->name);
	}
	return 0;
}

int settings_check_reload(const struct settings *running, const struct settings *fresh,
			  struct error *error)
{
	for (size_t i = 0; i < fresh->output_count; i++) {
		if (settings_find_output(running, fresh->outputs[i].name) == NULL)
			return error_set(error, EINVAL, "[%s] is new, which takes a restart",
					 fresh->outputs[i].section);
	}
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < running->output_count; i++) {
		const struct output_settings *output = &running->outputs[i];
		const struct output_settings *match = settings_find_output(fresh, output->name);
		if (match == NULL)
			return error_set(error, EINVAL, "[%s] is gone, which takes a restart",
					 output->section);
		rc = check_unchanged(running, i, fresh, (size_t)(match - fresh->outputs), false,
				     error);
	}
	for (size_t i = 0; rc == 0 && i < running->transform.step_count; i++)
		rc = check_unchanged(running, i, fresh, i, true, error);
	return rc;
}

const char *settings_socket_name(enum socket_kind kind)
{
	return settings_key_named("input", "socket")->choices[kind];
}

const struct setting_text *settings_first_endpoint(const struct socket_settings *socket)
{
	return socket->bind.count > 0 ? socket->bind.items : socket->connect.items;
}
