/* The command line: what a subcommand declares, and what it is handed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "settings/settings.h"

#define CLI_MAX_OPTIONS 24

enum exit_status {
	STATUS_DONE = 0,
	STATUS_FAILED = 1,    /* At run time, or with records undelivered. */
	STATUS_BAD_USAGE = 2, /* Or bad settings, or a bad transform. */
};

struct cli_option {
	const char *name;
	const char *argument; /* NULL for a flag. */
	const char *help;
};

struct cli;

struct cli_command {
	const char *name;
	const char *arguments; /* As the usage line shows them; or NULL. */
	int min_arguments, max_arguments;
	bool without_settings;
	const char *summary;
	const char *details; /* Or NULL. */
	const char *examples;
	struct cli_option options[CLI_MAX_OPTIONS];
	enum exit_status (*run)(const struct cli *cli);
};

struct cli {
	const struct cli_command *command;
	struct settings_source source;
	struct settings settings; /* Loaded already, unless the command goes without. */
	char **arguments;
	int argument_count;
	struct setting_list given[CLI_MAX_OPTIONS];
};

/* Parses and runs. commands ends with NULL. */
enum exit_status cli_main(const struct cli_command *const *commands, int argc, char **argv);

/* The option's last argument, "" for a flag, or NULL if it was not given. */
const char *cli_option(const struct cli *cli, const char *name);

/* Every argument of an option that may repeat. */
const struct setting_list *cli_option_all(const struct cli *cli, const char *name);

/* These leave the value as it is if the option was not given. A time without a unit is seconds. */
int cli_option_count(const struct cli *cli, const char *name, uint64_t least, uint64_t most,
		     uint64_t *count, struct error *error);
int cli_option_time(const struct cli *cli, const char *name, uint64_t *ns, struct error *error);

/* Logs the error and returns status. */
enum exit_status cli_fail(enum exit_status status, const struct error *error);

/* The same, with the status that the code implies: -EINVAL is the user's, the rest the machine's.
 */
enum exit_status cli_fail_by_code(int rc, const struct error *error);
