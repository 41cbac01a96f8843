#include "cli/help.h"

#include <string.h>

static void print_indented(const char *text, FILE *out)
{
	while (*text != '\0') {
		int length = (int)strcspn(text, "\n");
		fprintf(out, "  %.*s\n", length, text);
		text += length + (text[length] == '\n');
	}
}

static void print_option(const char *dashes, const struct cli_option *option, FILE *out)
{
	int width = fprintf(out, "  %s%s %s", dashes, option->name,
			    option->argument != NULL ? option->argument : "");
	fprintf(out, "%*s %s\n", MAX(28 - width, 1), "", option->help);
}

void help_overview(const struct cli_command *const *commands, FILE *out)
{
	fputs("Usage: structpipe COMMAND [OPTION...]\n\n"
	      "Applies a C function to a stream of packed structs, on the GPU or the CPU.\n\n"
	      "Commands:\n",
	      out);
	for (; *commands != NULL; commands++)
		fprintf(out, "  %-10s %s\n", (*commands)->name, (*commands)->summary);
	fputs("\nExamples:\n"
	      "  structpipe serve                        # kinematics, ports 5555 and 5556\n"
	      "  structpipe serve --set transform.file=my_transform.c\n"
	      "  structpipe describe -c structpipe.conf\n\n"
	      "'structpipe COMMAND --help' says more; 'structpipe --version' gives the version.\n"
	      "Exit status: 0 done; 1 failed, or left records undelivered; 2 bad usage, settings\n"
	      "or transform.\n",
	      out);
}

void help_command(const struct cli_command *command, FILE *out)
{
	fprintf(out, "Usage: structpipe %s [OPTION...]%s%s\n\n%s.\n", command->name,
		command->arguments != NULL ? " " : "",
		command->arguments != NULL ? command->arguments : "", command->summary);
	if (command->details != NULL)
		fprintf(out, "\n%s\n", command->details);
	fputs("\nOptions:\n", out);
	if (!command->without_settings) {
		print_option("-c, --", &(struct cli_option){"config", "FILE", "the settings file"},
			     out);
		print_option("--",
			     &(struct cli_option){"set", "SECTION.KEY=VALUE",
						  "replace a setting; may repeat"},
			     out);
	}
	for (size_t i = 0; i < CLI_MAX_OPTIONS && command->options[i].name != NULL; i++)
		print_option("--", &command->options[i], out);
	print_option("-h, --", &(struct cli_option){"help", NULL, "show this text"}, out);
	fputs("\nExamples:\n", out);
	print_indented(command->examples, out);
}
