#include "cli/commands.h"
#include "cli/file_options.h"
#include "cli/invent.h"

static enum exit_status run(const struct cli *cli)
{
	struct error error;
	enum format format = FORMAT_AUTO;
	uint64_t count = 0, seed = 0;
	int rc = cli_option_count(cli, "count", 1, UINT64_C(1) << 53, &count, &error);
	if (rc == 0)
		rc = cli_option_count(cli, "seed", 0, UINT64_C(1) << 53, &seed, &error);
	if (rc == 0)
		rc = file_options_write(cli, &format, &error);
	if (rc == 0)
		rc = invent_file(&cli->settings, cli->argument_count > 0 ? cli->arguments[0] : "-",
				 format, count, seed, &error);
	return rc == 0 ? STATUS_DONE : file_options_fail(rc, &error);
}

const struct cli_command command_generate = {
	.name = "generate",
	.arguments = "[FILE]",
	.max_arguments = 1,
	.summary = "Make up records of the input's type",
	.details = "Floats are from 0.5 to 2, integers from 1 to 100, and text is one of a few "
		   "words.\n"
		   "A step's time field goes up by a window in 100 records, and input.sequence "
		   "counts.",
	.examples = "structpipe generate -c structpipe.conf --count 5\n"
		    "structpipe generate -c structpipe.conf sample.npy\n"
		    "structpipe generate --count 1000000000 | structpipe send --rate 5000 -",
	.options = {{"count", "N", "how many records; usually 1,000"},
		    {"seed", "N", "for other records than the usual ones"},
		    WRITE_OPTIONS},
	.run = run,
};
