#include "base/clock.h"
#include "cli/ask.h"
#include "cli/commands.h"

/* Two reloads' worth of compiling, for one that has to queue. */
#define PATIENCE (600 * NS_PER_S)

static enum exit_status run(const struct cli *cli)
{
	struct error error;
	json_t *reply = NULL;
	int rc = ask_daemon(&cli->settings, "reload", PATIENCE, &reply, &error);
	if (rc != 0)
		return cli_fail_by_code(rc, &error);
	json_decref(reply);
	puts("reloaded");
	return STATUS_DONE;
}

const struct cli_command command_reload = {
	.name = "reload",
	.summary = "Make a running daemon take up new parameters, tables and code",
	.details =
		"The daemon reads its own settings file again; the settings given here only find\n"
		"it. Exit status: 0 reloaded; 2 refused, with nothing changed; 1 no daemon.",
	.examples = "structpipe reload -c /etc/structpipe/structpipe.conf",
	.run = run,
};
