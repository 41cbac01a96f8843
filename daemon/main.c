#include <signal.h>

#include "base/memory.h"
#include "cli/commands.h"

int main(int argc, char **argv)
{
	/* In the order of --help. */
	static const struct cli_command *const commands[] = {
		&command_init,
		&command_serve,
		&command_run_files,
		&command_send,
		&command_recv,
		&command_check,
		&command_describe,
		&command_status,
		&command_reload,
		&command_bench,
		&command_tune,
		&command_keygen,
		NULL,
	};
	memory_keep_large_blocks();
	/* A reader that has gone, or a file size limit, is an error to report. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return (int)cli_main(commands, argc, argv);
}
