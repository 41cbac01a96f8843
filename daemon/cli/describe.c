#include "compile/describe.h"
#include "base/json.h"
#include "cli/commands.h"

static enum exit_status run(const struct cli *cli)
{
	struct error error;
	struct transform *transform = NULL;
	if (transform_load(&cli->settings.transform, &transform, &error) != 0)
		return cli_fail(STATUS_BAD_USAGE, &error);
	if (cli_option(cli, "json") != NULL)
		json_print(transform_describe_json(transform, &cli->settings));
	else
		transform_describe(transform, &cli->settings, stdout);
	transform_destroy(transform);
	return STATUS_DONE;
}

const struct cli_command command_describe = {
	.name = "describe",
	.summary = "Show the steps and the layouts: fields, offsets, padding and NumPy dtypes",
	.examples = "structpipe describe --set transform.file=my_transform.c\n"
		    "structpipe describe -c structpipe.conf --json",
	.options = {{"json", NULL, "print JSON"}},
	.run = run,
};
