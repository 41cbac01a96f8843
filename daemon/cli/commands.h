/* The subcommands, each in the file of its name. */
#pragma once

#include "cli/cli.h"

extern const struct cli_command command_bench;
extern const struct cli_command command_check;
extern const struct cli_command command_describe;
extern const struct cli_command command_generate;
extern const struct cli_command command_init;
extern const struct cli_command command_keygen;
extern const struct cli_command command_recv;
extern const struct cli_command command_reload;
extern const struct cli_command command_run_files;
extern const struct cli_command command_send;
extern const struct cli_command command_serve;
extern const struct cli_command command_set;
extern const struct cli_command command_state;
extern const struct cli_command command_status;
extern const struct cli_command command_tap;
extern const struct cli_command command_tune;
