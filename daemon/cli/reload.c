#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/ask.h"
#include "cli/commands.h"
#include "service/control_request.h"

/* Two reloads' worth of compiling, for one that has to queue. */
#define PATIENCE (600 * NS_PER_S)

static bool is_for_this_command(const char *override)
{
	return strncasecmp(override, "control.", strlen("control.")) == 0 ||
	       strncasecmp(override, "log.", strlen("log.")) == 0;
}

static bool is_among(const char *override, const json_t *digests)
{
	for (size_t i = 0; i < json_array_size(digests); i++)
		if (json_integer_value(json_array_get(digests, i)) ==
		    control_override_digest(override))
			return true;
	return false;
}

/* A --set that the daemon was not started with would seem to take effect, and do nothing. */
static int check_overrides(const struct cli *cli, struct error *error)
{
	json_t *reply = NULL;
	int rc = ask_daemon(&cli->settings, "status", PATIENCE, &reply, error);
	if (rc != 0)
		return rc;
	const json_t *digests = json_object_get(reply, "override_digests"); /* 0.1.0 has none. */
	for (size_t i = 0; rc == 0 && digests != NULL && i < cli->source.override_count; i++) {
		const char *override = cli->source.overrides[i];
		if (!is_for_this_command(override) && !is_among(override, digests))
			rc = error_set(error, EINVAL,
				       "--set %s would change nothing: the daemon reads its own "
				       "settings file again, so put the value there",
				       text_escape(override, strlen(override)).text);
	}
	json_decref(reply);
	return rc;
}

static enum exit_status run(const struct cli *cli)
{
	struct error error;
	json_t *reply = NULL;
	int rc = cli->source.override_count > 0 ? check_overrides(cli, &error) : 0;
	if (rc == 0)
		rc = ask_daemon(&cli->settings, "reload", PATIENCE, &reply, &error);
	if (rc != 0)
		return cli_fail_by_code(rc, &error);
	json_decref(reply);
	puts("reloaded");
	return STATUS_DONE;
}

const struct cli_command command_reload = {
	.name = "reload",
	.summary = "Make a running daemon take up new parameters, tables and code",
	.details = "The daemon reads its own settings file again, and its own --set options still\n"
		   "win over that. The settings given here only find it.\n"
		   "Exit status: 0 reloaded; 2 refused, with nothing changed; 1 no daemon.",
	.examples = "structpipe reload -c /etc/structpipe/structpipe.conf",
	.run = run,
};
