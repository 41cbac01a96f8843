#include <errno.h>

#include "base/handle.h"
#include "base/log.h"
#include "cli/commands.h"
#include "service/service.h"
#include "service/signals.h"

#define SHARED_THREADS 4 /* For reloads, shared memory, rejects and the like. */

/* A disk that hangs holds a thread for each of its outputs, and must hold up nothing else. */
static size_t count_threads(const struct settings *settings)
{
	size_t threads = SHARED_THREADS;
	for (size_t i = 0; i < settings->output_count; i++)
		threads += settings->outputs[i].file.value != NULL;
	return threads;
}

static enum exit_status run(const struct cli *cli)
{
	struct error error;
	if (settings_check_destinations(&cli->settings, &error) != 0)
		return cli_fail(STATUS_BAD_USAGE, &error);
	handle_size_thread_pool(count_threads(&cli->settings));
	signals_init();
	log_start_queue();
	struct transform *transform = NULL;
	int rc = transform_load(&cli->settings.transform, &transform, &error) == 0
			 ? service_run(&cli->source, &cli->settings, transform, &error)
			 : -EINVAL;
	/* A start that failed because a signal stopped its compiler ends by that signal. */
	signals_divert();
	return rc == 0 ? STATUS_DONE : cli_fail_by_code(rc, &error);
}

const struct cli_command command_serve = {
	.name = "serve",
	.summary = "Run the daemon",
	.details =
		"SIGTERM and SIGINT deliver what has been sent and then exit; a second one gives\n"
		"up on that. SIGHUP reloads the transform and its parameters.",
	.examples = "structpipe serve\n"
		    "structpipe serve -c /etc/structpipe/structpipe.conf\n"
		    "structpipe serve --set transform.name=kepler --set input.socket=router",
	.run = run,
};
