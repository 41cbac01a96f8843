#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/commands.h"

/* Or the next file or socket that we open would take that number, and get the log or the results.
 * Opened the wrong way round, the stand-in still fails as a closed descriptor does. */
static void reserve_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv)
{
	/* In the order of --help. */
	static const struct cli_command *const commands[] = {
		&command_init,
		&command_serve,
		&command_run_files,
		&command_send,
		&command_recv,
		&command_tap,
		&command_generate,
		&command_check,
		&command_describe,
		&command_status,
		&command_reload,
		&command_set,
		&command_state,
		&command_bench,
		&command_tune,
		&command_keygen,
		NULL,
	};
	reserve_standard_descriptors();
	memory_keep_large_blocks();
	/* A reader that has gone, or a file size limit, is an error to report. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return (int)cli_main(commands, argc, argv);
}
