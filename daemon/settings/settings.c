#include "settings/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "settings/settings_file.h"
#include "settings/settings_keys.h"

#define MAX_PARAMS 4096

struct key_use {
	char *origin; /* NULL while the key has its default. */
	bool overridden;
};

struct loader {
	struct settings *settings;
	const char *file; /* As the user named it. */
	char *folder;
	struct key_use *uses; /* One for each of settings_keys. */
};

static const struct settings_key *key_named(const char *section, const char *name)
{
	const struct settings_key *key = NULL;
	struct error error;
	REQUIRE(settings_key_find(section, name, &key, &error) == 0);
	return key;
}

static struct key_use *use_of(const struct loader *loader, const struct settings_key *key)
{
	return &loader->uses[key - settings_keys];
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

static int set_key(struct loader *loader, const char *section, const char *name, const char *value,
		   const char *origin, const char *folder, struct error *error)
{
	if (strcasecmp(section, "params") == 0)
		return set_param(&loader->settings->transform, name, value, origin, folder, error);
	const struct settings_key *key = NULL;
	int rc = settings_key_find(section, name, &key, error);
	if (rc != 0)
		return rc;

	struct key_use *use = use_of(loader, key);
	bool overriding = folder == NULL;
	if (!overriding && use->origin != NULL && !key->repeats)
		return error_set(error, EINVAL, "%s.%s is repeated; it was first set at %s",
				 key->section, key->name, use->origin);
	if (overriding && !use->overridden)
		settings_key_clear(key, loader->settings);
	free(use->origin);
	*use = (struct key_use){memory_strdup(origin), overriding};

	rc = settings_key_store(key, loader->settings, value, origin, folder, error);
	if (rc != 0)
		error_prefix(error, "bad value '%s' for %s.%s",
			     text_escape(value, strlen(value)).text, key->section, key->name);
	return rc;
}

static int on_file_entry(void *context, const char *section, const char *key, const char *value,
			 int line, struct error *error)
{
	struct loader *loader = context;
	char *origin = memory_printf("%s:%d", loader->file, line);
	int rc = set_key(loader, section, key, value, origin, loader->folder, error);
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
	int rc = set_key(loader, text_trim(copy), text_trim(copy + dot + 1),
			 text_trim(copy + equals + 1), origin, NULL, error);
	if (rc != 0)
		error_prefix(error, "%s", origin);
	free(copy);
	free(origin);
	return rc;
}

static void store_default(struct settings *settings, const struct settings_key *key,
			  const char *value)
{
	struct error error;
	REQUIRE(settings_key_store(key, settings, value, "default", NULL, &error) == 0);
}

static int settle_endpoints(struct settings *settings, const char *section,
			    const struct socket_settings *socket, const char *fallback,
			    struct error *error)
{
	size_t count = socket->bind.count + socket->connect.count;
	if (count == 0)
		store_default(settings, key_named(section, "bind"), fallback);
	if (count > SETTINGS_MAX_ENDPOINTS)
		return error_set(error, E2BIG, "[%s] has %zu endpoints, and the limit is %d",
				 section, count, SETTINGS_MAX_ENDPOINTS);
	if (socket->secret_key.value != NULL && socket->allowed_keys.count == 0)
		return error_set(error, EINVAL, "%s: %s.secret_key needs %s.allowed_keys",
				 socket->secret_key.origin, section, section);
	if (socket->secret_key.value == NULL && socket->allowed_keys.count > 0)
		return error_set(error, EINVAL, "%s: %s.allowed_keys needs %s.secret_key",
				 socket->allowed_keys.items[0].origin, section, section);
	return 0;
}

static int settle_transform(const struct loader *loader, struct error *error)
{
	struct transform_settings *transform = &loader->settings->transform;
	const struct settings_key *name = key_named("transform", "name");
	const struct settings_key *file = key_named("transform", "file");
	if (transform->compiler.value == NULL)
		store_default(loader->settings, key_named("transform", "compiler"), "cc");
	if (transform->name.value == NULL && transform->file.value == NULL)
		store_default(loader->settings, name, "kinematics");
	if (transform->name.value == NULL || transform->file.value == NULL)
		return 0;
	if (use_of(loader, name)->overridden == use_of(loader, file)->overridden)
		return error_set(error, EINVAL,
				 "%s: transform.file and transform.name (%s) exclude each other",
				 transform->file.origin, transform->name.origin);
	settings_key_clear(use_of(loader, name)->overridden ? file : name, loader->settings);
	return 0;
}

/* The rules that span several keys. */
static int settle(const struct loader *loader, struct error *error)
{
	struct settings *settings = loader->settings;
	const struct input_settings *input = &settings->input;
	if (input->subscribe.count > 0 && input->socket.kind != SOCKET_SUB)
		return error_set(error, EINVAL, "%s: input.subscribe needs input.socket = sub",
				 input->subscribe.items[0].origin);
	if (input->params_frame != SETTING_NO_FRAME && input->params_frame == input->payload_frame)
		return error_set(
			error, EINVAL,
			"%s: input.params_frame and input.payload_frame are the same frame",
			use_of(loader, key_named("input", "params_frame"))->origin);
	for (size_t i = 0; input->socket.kind == SOCKET_ROUTER && i < settings_key_count; i++) {
		const struct settings_key *key = &settings_keys[i];
		if (loader->uses[i].origin != NULL && strcmp(key->section, "output") == 0 &&
		    strcmp(key->name, "drain_timeout") != 0)
			return error_set(error, EINVAL,
					 "%s: output.%s does not go with input.socket = router, "
					 "whose results go back to the sender",
					 loader->uses[i].origin, key->name);
	}
	int rc = settle_endpoints(settings, "input", &input->socket, "tcp://127.0.0.1:5555", error);
	if (rc == 0 && input->socket.kind != SOCKET_ROUTER)
		rc = settle_endpoints(settings, "output", &settings->outputs[0].socket,
				      "tcp://127.0.0.1:5556", error);
	return rc != 0 ? rc : settle_transform(loader, error);
}

int settings_load(struct settings *settings, const struct settings_source *source,
		  struct error *error)
{
	*settings = (struct settings){.output_count = 1};
	settings->outputs[0] =
		(struct output_settings){.section = memory_strdup("output"), .consumers = 1};
	for (size_t i = 0; i < settings_key_count; i++) {
		if (settings_keys[i].fallback != NULL)
			store_default(settings, &settings_keys[i], settings_keys[i].fallback);
	}
	struct loader loader = {
		.settings = settings,
		.file = source->file,
		.uses = memory_alloc(settings_key_count, sizeof(*loader.uses)),
	};
	int rc = source->file != NULL ? read_file(&loader, error) : 0;
	for (size_t i = 0; rc == 0 && i < source->override_count; i++)
		rc = apply_override(&loader, source->overrides[i], error);
	if (rc == 0)
		rc = settle(&loader, error);

	for (size_t i = 0; i < settings_key_count; i++)
		free(loader.uses[i].origin);
	free(loader.uses);
	free(loader.folder);
	if (rc != 0)
		settings_finish(settings);
	return rc;
}

void settings_finish(struct settings *settings)
{
	for (size_t i = 0; i < settings_key_count; i++)
		settings_key_clear(&settings_keys[i], settings);
	for (size_t i = 0; i < settings->transform.param_count; i++)
		param_finish(&settings->transform.params[i]);
	free(settings->transform.params);
	free(settings->file);
	free(settings->outputs[0].section);
	*settings = (struct settings){0};
}

int settings_check_reload(const struct settings *running, const struct settings *fresh,
			  struct error *error)
{
	for (size_t i = 0; i < settings_key_count; i++) {
		const struct settings_key *key = &settings_keys[i];
		if (!key->reloads && !settings_key_equal(key, running, fresh))
			return error_set(error, EINVAL, "%s.%s has changed, which takes a restart",
					 key->section, key->name);
	}
	return 0;
}

const char *settings_socket_name(enum socket_kind kind)
{
	return key_named("input", "socket")->choices[kind];
}

const struct setting_text *settings_first_endpoint(const struct socket_settings *socket)
{
	return socket->bind.count > 0 ? socket->bind.items : socket->connect.items;
}
