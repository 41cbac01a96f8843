#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bundle.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/invent.h"
#include "kernels/embedded.h"

#define EXAMPLES "examples/"
#define SETTINGS "structpipe.conf"
#define SAMPLE "sample."
#define MOST_FILES 16

/* The files to write, by their names in the folder. One without bytes is a sample to make up. */
struct kit {
	struct bundled_file files[MOST_FILES];
	size_t count;
	const char *sample;
};

static void add(struct kit *kit, const char *name, const char *bytes, size_t size)
{
	REQUIRE(kit->count < MOST_FILES);
	kit->files[kit->count++] = (struct bundled_file){name, bytes, size};
	if (strncmp(name, SAMPLE, strlen(SAMPLE)) == 0)
		kit->sample = name;
}

static void pack_template(struct kit *kit)
{
	for (const struct embedded_file *file = embedded_files; file->path != NULL; file++) {
		const char *name = embedded_name_in(file, "templates/");
		if (name != NULL)
			add(kit, name, file->text, strlen(file->text));
	}
}

static int pack_example(struct kit *kit, const char *example, struct error *error)
{
	error_format(error, "there is no example '%s'; there are",
		     text_escape(example, strlen(example)).text);
	const char *comma = "";
	for (const struct bundled_file *file = bundled_files; file->path != NULL; file++) {
		if (strncmp(file->path, EXAMPLES, strlen(EXAMPLES)) != 0)
			continue;
		const char *own = file->path + strlen(EXAMPLES), *name = strchr(own, '/') + 1;
		size_t length = (size_t)(name - 1 - own);
		if (strlen(example) == length && strncmp(example, own, length) == 0)
			add(kit, name, file->bytes, file->size);
		if (strcmp(name, SETTINGS) == 0) {
			error_append(error, "%s %.*s", comma, (int)length, own);
			comma = ",";
		}
	}
	if (kit->count > 0 && kit->sample == NULL)
		add(kit, SAMPLE "npy", NULL, 0);
	return kit->count > 0 ? 0 : -EINVAL;
}

static int invent_sample(const char *folder, const char *path, struct error *error)
{
	char *file = file_resolve(folder, SETTINGS);
	struct settings settings;
	int rc = settings_load(&settings, &(struct settings_source){.file = file}, error);
	free(file);
	if (rc != 0)
		return rc;
	rc = invent_file(&settings, path, FORMAT_AUTO, 0, 0, error);
	settings_finish(&settings);
	return rc;
}

static int create(const char *folder, const struct bundled_file *file, struct error *error)
{
	char *path = file_resolve(folder, file->path);
	int rc = file_create(path, 0666, file->bytes != NULL ? file->bytes : "", file->size, error);
	if (rc == -EEXIST)
		error_format(error, "%s exists already; nothing was changed", path);
	if (rc == 0 && file->bytes == NULL && (rc = invent_sample(folder, path, error)) != 0)
		unlink(path);
	free(path);
	return rc;
}

static int create_all(const char *folder, const struct kit *kit, struct error *error)
{
	int rc = file_make_folder(folder, 0777, error);
	size_t done = 0;
	while (rc == 0 && done < kit->count && (rc = create(folder, &kit->files[done], error)) == 0)
		done++;
	while (rc != 0 && done > 0) {
		char *path = file_resolve(folder, kit->files[--done].path);
		unlink(path);
		free(path);
	}
	return rc;
}

/* As one word for a shell, which cd does not take for an option. */
static void print_folder(const char *folder)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
	const char *quote = folder[strspn(folder, plain)] != '\0' ? "'" : "";
	printf("%s%s", folder[0] == '-' ? "./" : "", quote);
	for (const char *at = folder; *at != '\0'; at++) {
		if (*at == '\'')
			fputs("'\\'", stdout);
		putchar(*at);
	}
	fputs(quote, stdout);
}

static void print_advice(const char *folder, const struct kit *kit, bool is_example)
{
	for (size_t i = 0; i < kit->count; i++)
		printf("%s%s",
		       i == 0               ? "Wrote "
		       : i + 1 < kit->count ? ", "
					    : " and ",
		       kit->files[i].path);
	fputs(". Try them:\n\n  cd ", stdout);
	print_folder(folder);
	printf("\n  structpipe describe -c " SETTINGS "\n"
	       "  structpipe run -c " SETTINGS " %s %s\n\n"
	       "Then as a service, each in a terminal of its own:\n\n"
	       "  structpipe serve -c " SETTINGS "\n"
	       "  structpipe recv -c " SETTINGS "\n"
	       "  structpipe send -c " SETTINGS " %s\n\n",
	       kit->sample, is_example ? "results.npy" : "-", kit->sample);
	puts(is_example ? "Add --set monitor.listen=8080 to serve, and watch it at "
			  "http://localhost:8080."
			: "Put your own structs and function in transform.c, and records in "
			  "sample.csv,\n"
			  "with a column for each field.");
}

static enum exit_status run(const struct cli *cli)
{
	const char *example = cli_option(cli, "example");
	const char *folder = cli->argument_count > 0 ? cli->arguments[0] : example;
	struct kit kit = {0};
	struct error error;
	if (folder == NULL)
		return cli_fail(STATUS_BAD_USAGE,
				&(struct error){"expected DIR; see 'structpipe init --help'"});
	if (example == NULL)
		pack_template(&kit);
	else if (pack_example(&kit, example, &error) != 0)
		return cli_fail(STATUS_BAD_USAGE, &error);
	if (create_all(folder, &kit, &error) != 0)
		return cli_fail(STATUS_FAILED, &error);
	print_advice(folder, &kit, example != NULL);
	return STATUS_DONE;
}

const struct cli_command command_init = {
	.name = "init",
	.arguments = "[DIR]",
	.max_arguments = 1,
	.without_settings = true,
	.summary = "Write a transform, settings and a sample to start from",
	.details = "It makes DIR if need be, and never replaces a file. For an example, DIR is its "
		   "name\n"
		   "by default.",
	.examples = "structpipe init my-pipe\n"
		    "structpipe init --example lidar",
	.options = {{"example", "NAME",
		     "a shipped example, such as lidar, fm_radio, market or xray"}},
	.run = run,
};
