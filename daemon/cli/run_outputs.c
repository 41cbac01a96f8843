#include "cli/run_outputs.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/file_options.h"
#include "io/file/file_output.h"

static int append(struct run_outputs *outputs, const struct output_settings *settings,
		  const char *in, const char *path, struct error *error)
{
	int rc = sink_check_distinct(in, path, error);
	for (size_t i = 0; rc == 0 && i < outputs->count; i++) {
		const struct run_output *other = &outputs->items[i];
		if (other->settings.section == settings->section)
			return error_set(error, EINVAL, "[%s] already goes to %s",
					 settings->section, other->path);
		rc = sink_check_apart(path, other->path, error);
	}
	if (rc != 0)
		return rc;
	struct run_output *output = &outputs->items[outputs->count++];
	*output = (struct run_output){.settings = *settings, .path = path, .format = FORMAT_AUTO};
	output->settings.when_full = WHEN_FULL_BLOCK;
	return 0;
}

static int append_named(struct run_outputs *outputs, const struct cli *cli, const char *argument,
			struct error *error)
{
	const char *equals = strchr(argument, '=');
	if (equals == NULL || equals == argument || equals[1] == '\0')
		return error_set(error, EINVAL, "expected NAME=FILE");
	char *name = memory_printf("%.*s", (int)(equals - argument), argument);
	const struct output_settings *settings = NULL;
	int rc = settings_require_output(&cli->settings, name, &settings, error);
	free(name);
	return rc != 0 ? rc : append(outputs, settings, cli->arguments[0], equals + 1, error);
}

int run_outputs_parse(struct run_outputs *outputs, const struct cli *cli, struct error *error)
{
	int rc = append(outputs, &cli->settings.outputs[0], cli->arguments[0], cli->arguments[1],
			error);
	if (rc == 0)
		rc = file_options_write_or_output(cli, &outputs->items[0].format, error);
	const struct setting_list *named = cli_option_all(cli, "output");
	for (size_t i = 0; rc == 0 && i < named->count; i++) {
		if (file_options_is_format(cli, named->items[i].value))
			continue;
		rc = append_named(outputs, cli, named->items[i].value, error);
		if (rc != 0)
			error_prefix(error, "--output %s", named->items[i].value);
	}
	return rc;
}

int run_outputs_open(struct run_outputs *outputs, const struct transform *transform,
		     struct error *error)
{
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < outputs->count; i++) {
		struct run_output *output = &outputs->items[i];
		rc = recorder_open(output->path, output_layout(&output->settings, transform),
				   output->format, &output->recorder, error);
	}
	return rc;
}

void run_outputs_add(struct run_outputs *outputs, struct flow *flow)
{
	for (size_t i = 0; i < outputs->count; i++) {
		struct run_output *output = &outputs->items[i];
		output->settings.buffer = flow_config(flow)->settings->engine.buffer;
		flow_add_output(flow, file_output_create(flow, &output->settings, output->recorder),
				&output->settings);
	}
}

/* OUT comes last, so that it appears only if all have. */
int run_outputs_commit(struct run_outputs *outputs, struct error *error)
{
	int rc = 0;
	for (size_t i = outputs->count; rc == 0 && i > 0; i--)
		rc = recorder_commit(outputs->items[i - 1].recorder, error);
	return rc;
}

void run_outputs_close(struct run_outputs *outputs)
{
	for (size_t i = 0; i < outputs->count; i++)
		recorder_close(outputs->items[i].recorder);
}
