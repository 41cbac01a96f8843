#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/commands.h"
#include "kernels/embedded.h"

#define TEMPLATES "templates/"

/* Does something with one template and the path that it gets. */
typedef int template_fn(const char *path, const char *text, struct error *error);

static int each_template(const char *folder, template_fn *action, size_t limit, size_t *done,
			 struct error *error)
{
	int rc = 0;
	*done = 0;
	for (const struct embedded_file *file = embedded_files;
	     file->path != NULL && rc == 0 && *done < limit; file++) {
		const char *name = embedded_name_in(file, TEMPLATES);
		if (name == NULL)
			continue;
		char *path = file_resolve(folder, name);
		rc = action(path, file->text, error);
		*done += rc == 0;
		free(path);
	}
	return rc;
}

static int create(const char *path, const char *text, struct error *error)
{
	int rc = file_create(path, 0666, text, strlen(text), error);
	return rc != -EEXIST
		       ? rc
		       : error_set(error, EEXIST, "%s exists already; nothing was changed", path);
}

static int take_back(const char *path, const char *text UNUSED, struct error *error UNUSED)
{
	unlink(path);
	return 0;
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

static enum exit_status run(const struct cli *cli)
{
	const char *folder = cli->arguments[0];
	struct error error;
	size_t created = 0;
	int rc = file_make_folder(folder, 0777, &error);
	if (rc == 0)
		rc = each_template(folder, create, SIZE_MAX, &created, &error);
	if (rc != 0) {
		each_template(folder, take_back, created, &created, &error);
		return cli_fail(STATUS_FAILED, &error);
	}
	fputs("Wrote transform.c, structpipe.conf and sample.csv. Try them:\n\n  cd ", stdout);
	print_folder(folder);
	puts("\n  structpipe describe -c structpipe.conf\n"
	     "  structpipe run -c structpipe.conf sample.csv -\n\n"
	     "Then as a service, each in a terminal of its own:\n\n"
	     "  structpipe serve -c structpipe.conf\n"
	     "  structpipe recv -c structpipe.conf\n"
	     "  structpipe send -c structpipe.conf sample.csv\n\n"
	     "Put your own structs and function in transform.c, and records in sample.csv,\n"
	     "with a column for each field.");
	return STATUS_DONE;
}

const struct cli_command command_init = {
	.name = "init",
	.arguments = "DIR",
	.min_arguments = 1,
	.max_arguments = 1,
	.without_settings = true,
	.summary = "Write a transform, settings and a sample to start from",
	.details = "It makes DIR if need be, and never replaces a file.",
	.examples = "structpipe init my-pipe",
	.run = run,
};
