#include <limits.h>

#include "base/clock.h"
#include "cli/ask.h"
#include "cli/commands.h"
#include "proto/control.h"

#define PATIENCE (600 * NS_PER_S) /* It waits for a reload that is under way. */

static enum exit_status run(const struct cli *cli)
{
	struct structpipe_error cause;
	json_t *request = control_set_request((const char *const *)cli->arguments, &cause);
	if (request == NULL) {
		log_error("%s", cause.message);
		return STATUS_BAD_USAGE;
	}
	struct error error;
	json_t *reply = NULL;
	int rc = ask_daemon_for(&cli->settings, request, PATIENCE, &reply, &error);
	if (rc != 0)
		return cli_fail_by_code(rc, &error);
	json_decref(reply);
	return STATUS_DONE;
}

const struct cli_command command_set = {
	.name = "set",
	.arguments = "NAME=VALUE...",
	.min_arguments = 1,
	.max_arguments = INT_MAX,
	.summary = "Change parameters of a running daemon",
	.details =
		"All of them change at once, between two messages, and last until a reload.\n"
		"Values are written as in [params]. The settings given here only find the daemon.\n"
		"Exit status: 0 changed; 2 refused, with nothing changed; 1 no daemon.",
	.examples = "structpipe set -c lidar.conf 'pose[0][3]=1.5' low=-5,-5,0",
	.run = run,
};
