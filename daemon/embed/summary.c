#include "embed/summary.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/memory.h"
#include "layout/dtype.h"

/* A path is any bytes, which JSON's text is not. */
static void add_file(json_t *files, const char *path, size_t length)
{
	json_t *bytes = json_array();
	for (size_t i = 0; i < length; i++)
		json_array_append_new(bytes, json_integer((unsigned char)path[i]));
	json_array_append_new(files, bytes);
}

/* From the preprocessor's line markers, where a backslash comes before a quote or another. */
static void add_included(json_t *files, const char *source)
{
	for (const char *at = source; (at = strstr(at, "\n# 1 \"")) != NULL;) {
		char path[PATH_MAX];
		size_t length = 0;
		for (at += strlen("\n# 1 \""); *at != '"' && *at != '\0' && length < sizeof(path);
		     at++) {
			at += at[0] == '\\' && at[1] != '\0';
			path[length++] = *at;
		}
		add_file(files, path, length);
	}
}

static json_t *list_files(const struct transform *transform, const struct settings *settings)
{
	json_t *files = json_array();
	add_included(files, transform->source);
	add_file(files, transform->name, strlen(transform->name));
	if (settings->file != NULL)
		add_file(files, settings->file, strlen(settings->file));
	for (size_t i = 0; i < settings->transform.param_count; i++) {
		const struct param_setting *param = &settings->transform.params[i];
		char *own = memory_strdup(param->value);
		const char *value = text_unquote(own);
		char *path = value[0] == '@' ? file_resolve(param->folder, value + 1) : NULL;
		if (path != NULL)
			add_file(files, path, strlen(path));
		free(path);
		free(own);
	}
	return files;
}

char *summary_create(const struct transform *transform, size_t tap, const struct settings *settings)
{
	json_t *units = json_object();
	for (size_t i = 0; i < settings->transform.step_count; i++) {
		const struct step_settings *step = &settings->transform.steps[i];
		if (step->time.value != NULL && step->time_unit.value != NULL)
			json_object_set_new(units, step->time.value,
					    json_text(step->time_unit.value));
	}
	json_t *all = json_pack("{so so so so}", "input", layout_numpy_dtype(transform->in_layout),
				"output", layout_numpy_dtype(transform_tap(transform, tap)->layout),
				"time_units", units, "files", list_files(transform, settings));
	char *text = json_dumps(all, JSON_COMPACT);
	json_decref(all);
	return text;
}
