#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/writer.h"
#include "checkpoint/state_file.h"
#include "cli/commands.h"
#include "cli/file_options.h"
#include "cli/state_rows.h"
#include "io/file/recorder.h"
#include "layout/record.h"

#define ROWS_SHOWN 10

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void print_store(const struct saved_step *step)
{
	static const char *const kinds[] = {[KEEPS_STATE] = "state",
					    [KEEPS_WINDOWS] = "accumulator",
					    [KEEPS_BINS] = "histogram"};
	struct state_rows rows;
	state_rows_init(&rows, step);
	printf("  %zu %s%s", rows.count, kinds[step->kind], plural(rows.count));
	int64_t latest = step->store.timeline.latest;
	if (latest != NO_TIME && step->time.is_float)
		printf(", and the time has reached %.17g", timing_to_double(latest));
	else if (latest != NO_TIME)
		printf(", and the time has reached %" PRId64, latest);
	putchar('\n');
	for (size_t i = 0; i < MIN(rows.count, ROWS_SHOWN); i++) {
		fputs("    ", stdout);
		layout_print_record(&rows.layout, state_rows_get(&rows, i), stdout);
	}
	if (rows.count > ROWS_SHOWN)
		printf("    ...%zu more...\n", rows.count - ROWS_SHOWN);
	state_rows_finish(&rows);
}

static void print_step(const struct saved_step *step)
{
	printf("\nstep %s, after %" PRIu64 " record%s\n", step->name, step->position,
	       plural(step->position));
	if (step->history > 0)
		printf("  a history of %zu record%s\n", step->history, plural(step->history));
	if (step->incomplete > 0)
		printf("  %zu of the %zu bytes of its next record\n", step->incomplete,
		       step->in->size);
	if (step->kind != KEEPS_NOTHING)
		print_store(step);
}

static int refuse_step(const struct checkpoint *checkpoint, const char *problem,
		       struct error *error)
{
	struct writer names;
	fputs(checkpoint->step_count == 0 ? "none" : "", writer_open(&names));
	for (size_t i = 0; i < checkpoint->step_count; i++)
		fprintf(names.out, "%s%s", i > 0 ? ", " : "", checkpoint->steps[i].name);
	char *list = writer_close(&names);
	error_format(error, "%s; the file's steps are: %s", problem, list);
	free(list);
	return -EINVAL;
}

static int find_step(struct checkpoint *checkpoint, const char *name, struct saved_step **step,
		     struct error *error)
{
	if ((*step = checkpoint_find(checkpoint, name)) != NULL)
		return 0;
	int rc = refuse_step(checkpoint, "there is no such step", error);
	error_prefix(error, "%s", name);
	return rc;
}

static bool has_table(const struct saved_step *step, bool of_history)
{
	return of_history ? step->history > 0 : step->kind != KEEPS_NOTHING;
}

/* *step is the user's choice, or NULL. */
static int choose_table(struct checkpoint *checkpoint, bool of_history, struct saved_step **step,
			struct error *error)
{
	const char *what = of_history ? "history" : "state or windows; try --history";
	if (*step != NULL)
		return has_table(*step, of_history)
			       ? 0
			       : error_set(error, EINVAL, "step %s has no %s", (*step)->name, what);
	for (size_t i = 0; i < checkpoint->step_count; i++) {
		if (!has_table(&checkpoint->steps[i], of_history))
			continue;
		if (*step != NULL)
			return refuse_step(checkpoint, "choose a step with --step", error);
		*step = &checkpoint->steps[i];
	}
	return *step != NULL ? 0 : error_set(error, EINVAL, "no step has any %s", what);
}

static int write_rows(struct recorder *recorder, struct state_rows *rows, struct error *error)
{
	size_t size = rows->layout.size, most = howmany(MIB, size);
	unsigned char *block = memory_resize(NULL, most, size);
	int rc = 0;
	for (size_t done = 0, count; rc == 0 && done < rows->count; done += count) {
		count = MIN(most, rows->count - done);
		for (size_t i = 0; i < count; i++)
			memcpy(block + i * size, state_rows_get(rows, done + i), size);
		rc = recorder_write(recorder, block, count, error);
	}
	free(block);
	return rc;
}

static int write_table(const struct cli *cli, struct checkpoint *checkpoint,
		       struct saved_step *step, struct error *error)
{
	const char *path = cli->arguments[1];
	bool of_history = cli_option(cli, "history") != NULL;
	enum format format = FORMAT_AUTO;
	int rc = choose_table(checkpoint, of_history, &step, error);
	if (rc != 0 || (rc = file_options_write(cli, &format, error)) != 0 ||
	    (rc = format_from_path(path, true, &format, error)) != 0 ||
	    (rc = sink_check_distinct(cli->arguments[0], path, error)) != 0)
		return rc;
	struct state_rows rows = {0};
	if (!of_history)
		state_rows_init(&rows, step);
	struct recorder *recorder = NULL;
	rc = recorder_open(path, of_history ? step->in : &rows.layout,
			   format != FORMAT_AUTO ? format : FORMAT_CSV, &recorder, error);
	if (rc == 0)
		rc = of_history ? recorder_write(recorder, step->past, step->history, error)
				: write_rows(recorder, &rows, error);
	if (rc == 0)
		rc = recorder_commit(recorder, error);
	recorder_close(recorder);
	state_rows_finish(&rows);
	return rc;
}

static int show(const struct cli *cli, struct checkpoint *checkpoint, struct error *error)
{
	const char *name = cli_option(cli, "step");
	struct saved_step *step = NULL;
	if (name != NULL && find_step(checkpoint, name, &step, error) != 0)
		return -EINVAL;
	if (cli->argument_count > 1)
		return write_table(cli, checkpoint, step, error);
	if (cli_option(cli, "history") != NULL || cli_option(cli, "output-format") != NULL)
		return error_set(error, EINVAL, "name the file to write, or - for standard output");
	printf("saved %s\n", text_date(checkpoint->taken_at).text);
	for (size_t i = 0; i < checkpoint->step_count; i++) {
		if (step == NULL || step == &checkpoint->steps[i])
			print_step(&checkpoint->steps[i]);
	}
	return 0;
}

/* The file is read again under the lock, since a daemon may just have saved it. */
static int forget(const struct cli *cli, struct error *error)
{
	if (cli->argument_count > 1)
		return error_set(error, EINVAL, "--forget changes FILE itself, and takes no OUT");
	const struct setting_list *names = cli_option_all(cli, "forget");
	struct state_file *file = NULL;
	struct checkpoint *checkpoint = NULL;
	int rc = state_file_lock(cli->arguments[0], &file, error);
	if (rc == 0)
		rc = state_file_read(cli->arguments[0], &checkpoint, error);
	for (size_t i = 0; rc == 0 && i < names->count; i++) {
		struct saved_step *step = NULL;
		if ((rc = find_step(checkpoint, names->items[i].value, &step, error)) == 0)
			checkpoint_forget(checkpoint, step);
	}
	if (rc == 0)
		rc = state_file_write(file, checkpoint, error);
	checkpoint_destroy(checkpoint);
	state_file_unlock(file);
	return rc;
}

static enum exit_status run(const struct cli *cli)
{
	struct error error;
	struct checkpoint *checkpoint = NULL;
	int rc = state_file_read(cli->arguments[0], &checkpoint, &error);
	if (rc == 0)
		rc = cli_option(cli, "forget") != NULL ? forget(cli, &error)
						       : show(cli, checkpoint, &error);
	checkpoint_destroy(checkpoint);
	return rc == 0 ? STATUS_DONE : file_options_fail(rc, &error);
}

const struct cli_command command_state = {
	.name = "state",
	.arguments = "FILE [OUT]",
	.min_arguments = 1,
	.max_arguments = 2,
	.without_settings = true,
	.summary = "Show what a state file holds, or write it as a table",
	.details =
		"With OUT it writes all the states or open windows of one step, a row for each,\n"
		"as CSV unless the extension says otherwise; - is standard output. Only --forget\n"
		"changes FILE, and only that needs the daemon to be stopped.",
	.examples = "structpipe state bars.state\n"
		    "structpipe state bars.state averages.csv --step smooth\n"
		    "structpipe state bars.state --forget smooth",
	.options = {{"step", "NAME", "only this step"},
		    {"history", NULL, "write the step's history instead, oldest first"},
		    WRITE_OPTIONS,
		    {"forget", "STEP", "remove all that this step remembers; may repeat"}},
	.run = run,
};
