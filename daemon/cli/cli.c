#include "cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "build_config.h"
#include "cli/help.h"
#include "settings/settings_value.h"

#define USUAL_SETTINGS "structpipe.conf" /* As init names them. */

enum {
	OPTION_SET = 256,
	OPTION_OWN
};

enum exit_status cli_fail(enum exit_status status, const struct error *error)
{
	log_error("%s", error->text);
	return status;
}

enum exit_status cli_fail_by_code(int rc, const struct error *error)
{
	return cli_fail(rc == -EINVAL ? STATUS_BAD_USAGE : STATUS_FAILED, error);
}

const struct setting_list *cli_option_all(const struct cli *cli, const char *name)
{
	size_t index = 0;
	for (;; index++) {
		REQUIRE(index < CLI_MAX_OPTIONS && cli->command->options[index].name != NULL);
		if (strcmp(cli->command->options[index].name, name) == 0)
			return &cli->given[index];
	}
}

const char *cli_option(const struct cli *cli, const char *name)
{
	const struct setting_list *given = cli_option_all(cli, name);
	return given->count > 0 ? given->items[given->count - 1].value : NULL;
}

int cli_option_count(const struct cli *cli, const char *name, uint64_t least, uint64_t most,
		     uint64_t *count, struct error *error)
{
	const char *text = cli_option(cli, name);
	int rc =
		text ? value_parse_count(text, (struct value_range){least, most}, count, error) : 0;
	if (rc != 0)
		error_prefix(error, "--%s %s", name, text);
	return rc;
}

int cli_option_time(const struct cli *cli, const char *name, uint64_t *ns, struct error *error)
{
	const char *text = cli_option(cli, name);
	if (text == NULL)
		return 0;
	char *with_unit = memory_printf("%s%s", text, text[strspn(text, "0123456789.")] ? "" : "s");
	int rc = value_parse_duration(with_unit, (struct value_range){NS_PER_MS, 86400 * NS_PER_S},
				      ns, error);
	free(with_unit);
	if (rc != 0)
		error_prefix(error, "--%s %s", name, text);
	return rc;
}

/* A prefix of one of these is the abbreviation of an older option. */
static bool may_be_abbreviated(const char *name)
{
	static const char *const in_full[] = {"drop-tail", "output",    "partition", "port",
					      "rate",      "skip-rows", "key",       "new"};
	for (size_t i = 0; i < ARRAY_LENGTH(in_full); i++) {
		if (strcmp(name, in_full[i]) == 0)
			return false;
	}
	return true;
}

static bool is_spelt_out(const char *name, char *const *words)
{
	for (; *words != NULL; words++) {
		size_t length = strcspn(*words, "=");
		if (length == 2 + strlen(name) && strncmp(*words, "--", 2) == 0 &&
		    strncmp(*words + 2, name, length - 2) == 0)
			return true;
	}
	return false;
}

static void list_options(const struct cli_command *command, char *const *words,
			 struct option *options)
{
	for (int i = 0; i < CLI_MAX_OPTIONS && command->options[i].name != NULL; i++) {
		const struct cli_option *own = &command->options[i];
		if (may_be_abbreviated(own->name) || is_spelt_out(own->name, words))
			*options++ = (struct option){own->name, own->argument != NULL, NULL,
						     OPTION_OWN + i};
	}
	*options++ = (struct option){"help", no_argument, NULL, 'h'};
	if (command->without_settings)
		return;
	*options++ = (struct option){"config", required_argument, NULL, 'c'};
	*options = (struct option){"set", required_argument, NULL, OPTION_SET};
}

static void note_option(struct setting_list *given)
{
	static char flag[] = "";
	given->items = memory_resize(given->items, given->count + 1, sizeof(*given->items));
	given->items[given->count++] = (struct setting_text){.value = optarg ? optarg : flag};
}

static bool has_extension(const char *path, const char *extension)
{
	const char *dot = strrchr(path, '.');
	return dot != NULL && strcmp(dot, extension) == 0;
}

/* Settings and a transform have options of their own, but are easily given as arguments. */
static int refuse_argument(const struct cli_command *command, const char *word, struct error *error)
{
	const char *hint = "";
	if (!command->without_settings && has_extension(word, ".conf"))
		hint = ": a settings file goes after -c";
	if (!command->without_settings && has_extension(word, ".c"))
		hint = ": name a transform with --set transform.file=FILE";
	return error_set(error, EINVAL, "unexpected argument '%s'%s", word, hint);
}

/* Returns 1 if help was asked for. */
static int parse(struct cli *cli, int argc, char **argv, struct error *error)
{
	const struct cli_command *command = cli->command;
	struct option options[CLI_MAX_OPTIONS + 4] = {0};
	list_options(command, argv, options);
	cli->source.overrides = memory_alloc((size_t)argc, sizeof(char *));
	const char *letters = command->without_settings ? ":h" : ":hc:";
	for (int key; (key = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
		if (key == 'h')
			return 1;
		if (key == ':')
			return error_set(error, EINVAL, "%s needs a value", argv[optind - 1]);
		if (key == '?' && optopt > 0 && optopt < OPTION_SET)
			return error_set(error, EINVAL, "unknown option -%c", optopt);
		if (key == '?')
			return error_set(error, EINVAL, "unknown option %s", argv[optind - 1]);
		if (key == 'c' && cli->source.file != NULL)
			return error_set(error, EINVAL, "there can be only one settings file");
		if (key == 'c')
			cli->source.file = optarg;
		else if (key == OPTION_SET)
			cli->source.overrides[cli->source.override_count++] = optarg;
		else
			note_option(&cli->given[key - OPTION_OWN]);
	}
	cli->arguments = argv + optind;
	cli->argument_count = argc - optind;
	if (cli->argument_count < command->min_arguments)
		return error_set(error, EINVAL, "expected %s", command->arguments);
	if (cli->argument_count > command->max_arguments)
		return refuse_argument(command, cli->arguments[command->max_arguments], error);
	return 0;
}

static int load_settings(struct cli *cli)
{
	const struct settings_source *source = &cli->source;
	struct error error;
	int rc = settings_load(&cli->settings, source, &error);
	if (rc != 0) {
		log_error("%s", error.text);
		if (source->file != NULL && has_extension(source->file, ".c"))
			log_info("-c takes settings; name a transform with --set "
				 "transform.file=FILE");
		return rc;
	}
	log_set_level(cli->settings.log_level);
	if (source->file == NULL && access(USUAL_SETTINGS, F_OK) == 0)
		log_info("not using this folder's " USUAL_SETTINGS
			 "; for that, add -c " USUAL_SETTINGS);
	return 0;
}

static enum exit_status run_command(const struct cli_command *command, int argc, char **argv)
{
	struct cli cli = {.command = command};
	struct error error;
	enum exit_status status = STATUS_BAD_USAGE;
	int rc = parse(&cli, argc, argv, &error);
	if (rc > 0) {
		help_command(command, stdout);
		status = STATUS_DONE;
	} else if (rc < 0) {
		log_error("%s; see 'structpipe %s --help'", error.text, command->name);
	} else if (command->without_settings) {
		status = command->run(&cli);
	} else if (load_settings(&cli) == 0) {
		status = command->run(&cli);
		settings_finish(&cli.settings);
	}
	for (size_t i = 0; i < CLI_MAX_OPTIONS; i++)
		free(cli.given[i].items);
	free((void *)cli.source.overrides);
	return status;
}

static enum exit_status dispatch(const struct cli_command *const *commands, int argc, char **argv)
{
	const char *word = argc > 1 ? argv[1] : "";
	bool wants_help = !strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h");
	if (argc == 1 || (wants_help && argc == 2)) {
		help_overview(commands, wants_help ? stdout : stderr);
		return wants_help ? STATUS_DONE : STATUS_BAD_USAGE;
	}
	if (strcmp(word, "--version") == 0) {
		puts("structpipe " STRUCTPIPE_VERSION);
		return STATUS_DONE;
	}

	word = wants_help ? argv[2] : word;
	const struct cli_command *nearest = commands[0];
	for (size_t i = 1; commands[i] != NULL; i++) {
		if (text_distance(word, commands[i]->name) < text_distance(word, nearest->name))
			nearest = commands[i];
	}
	if (strcmp(word, nearest->name) != 0) {
		if (text_distance(word, nearest->name) <= 2 && word[0] != '-')
			log_error("unknown command '%s'; did you mean %s?", word, nearest->name);
		else
			log_error("expected a command first, not '%s'; see 'structpipe --help'",
				  word);
		return STATUS_BAD_USAGE;
	}
	if (!wants_help)
		return run_command(nearest, argc - 1, argv + 1);
	help_command(nearest, stdout);
	return STATUS_DONE;
}

enum exit_status cli_main(const struct cli_command *const *commands, int argc, char **argv)
{
	enum exit_status status = dispatch(commands, argc, argv);
	if (status != STATUS_DONE)
		return status;
	errno = EIO; /* An earlier write may have failed, and left nothing to flush. */
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	if (errno != EPIPE)
		log_error("cannot write to standard output: %s", strerror(errno));
	return STATUS_FAILED;
}
