#include "cli/file_options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "settings/settings_value.h"

static int parse_format(const struct cli *cli, const char *option, bool for_output,
			enum format *format, struct error *error)
{
	const char *name = cli_option(cli, option);
	*format = FORMAT_AUTO;
	int rc = name != NULL ? format_parse(name, for_output, format, error) : 0;
	if (rc != 0)
		error_prefix(error, "--%s %s", option, name);
	return rc;
}

int file_options_read(const struct cli *cli, struct read_options *options, struct error *error)
{
	*options = (struct read_options){
		.columns = *cli_option_all(cli, "column"),
		.no_header = cli_option(cli, "no-header") != NULL,
		.drops_tail = cli_option(cli, "drop-tail") != NULL,
		.framing = cli->settings.input.framing,
		.header = cli->settings.input.header,
	};
	const char *mark = cli_option(cli, "decimal");
	if (mark != NULL) {
		static const char *const marks[] = {"point", "comma"};
		uint64_t index = 0;
		int rc = value_parse_choice(mark, marks, (struct value_range){0, 1}, &index, error);
		if (rc != 0) {
			error_prefix(error, "--decimal %s", mark);
			return rc;
		}
		options->decimal = ".,"[index];
	}
	const char *missing = cli_option(cli, "missing");
	if (missing != NULL && strcasecmp(missing, "nan") != 0)
		return error_set(error, EINVAL, "--missing %s: expected nan", missing);
	options->missing_is_nan = missing != NULL;
	int rc = cli_option_count(cli, "skip-rows", 0, UINT64_MAX, &options->skip_rows, error);
	uint64_t port = 0;
	if (rc == 0)
		rc = cli_option_count(cli, "port", 1, UINT16_MAX, &port, error);
	options->port = (unsigned)port;
	return rc != 0 ? rc : parse_format(cli, "input-format", false, &options->format, error);
}

int file_options_write(const struct cli *cli, enum format *format, struct error *error)
{
	return parse_format(cli, "output-format", true, format, error);
}

bool file_options_is_format(const struct cli *cli, const char *argument)
{
	struct error ignored;
	return argument != NULL && format_parse(argument, true, &(enum format){0}, &ignored) == 0 &&
	       settings_find_output(&cli->settings, argument) == NULL;
}

int file_options_write_or_output(const struct cli *cli, enum format *format, struct error *error)
{
	const struct setting_list *given = cli_option_all(cli, "output");
	int rc = file_options_write(cli, format, error);
	for (size_t i = given->count; rc == 0 && *format == FORMAT_AUTO && i-- > 0;) {
		if (file_options_is_format(cli, given->items[i].value))
			rc = format_parse(given->items[i].value, true, format, error);
	}
	return rc;
}

struct short_text file_options_skipped(uint64_t empty_rows)
{
	struct short_text note = {""};
	if (empty_rows > 0)
		snprintf(note.text, sizeof(note.text), "; skipped %" PRIu64 " row%s of empty cells",
			 empty_rows, empty_rows == 1 ? "" : "s");
	return note;
}

enum exit_status file_options_fail(int rc, const struct error *error)
{
	return rc == -EPIPE ? STATUS_FAILED : cli_fail_by_code(rc, error);
}
