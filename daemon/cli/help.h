/* The --help texts, made from what the subcommands declare. */
#pragma once

#include <stdio.h>

#include "cli/cli.h"

void help_overview(const struct cli_command *const *commands, FILE *out);
void help_command(const struct cli_command *command, FILE *out);
