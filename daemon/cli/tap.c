#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "cli/ask.h"
#include "cli/commands.h"
#include "cli/file_options.h"
#include "cli/receipt.h"
#include "layout/json.h"
#include "service/control_path.h"

#define PATIENCE (10 * NS_PER_S)
#define PAUSE_US 100000

struct tapper {
	struct receipt receipt;
	int connection, file;
	json_t *request;
	struct layout *layout;
	void *bytes; /* Of the latest reply. */
	size_t size;
	uint64_t skipped;
	bool is_exact;
};

/* Returns what the daemon has skipped since the last time, in *skipped. */
static int fetch(struct tapper *self, uint64_t *skipped, struct error *error)
{
	json_t *reply = NULL;
	int passed = -1;
	int rc = ask_over(self->connection, self->request, PATIENCE, &reply, &passed, error);
	if (rc != 0)
		return rc;
	self->file = passed >= 0 ? passed : self->file;
	self->size = (size_t)json_integer_value(json_object_get(reply, "size"));
	*skipped = (uint64_t)json_integer_value(json_object_get(reply, "skipped"));
	self->is_exact = !json_is_false(json_object_get(reply, "exact"));
	json_decref(reply);
	self->bytes = memory_resize(self->bytes, self->size + 1, 1);
	if (pread(self->file, self->bytes, self->size, 0) != (ssize_t)self->size)
		return error_set(error, EIO, "the daemon's records cannot be read");
	return 0;
}

static int open_tap(struct tapper *self, struct error *error)
{
	struct receipt *receipt = &self->receipt;
	const struct cli *cli = receipt->cli;
	int rc = cli_option_count(cli, "count", 1, UINT64_C(1) << 53, &receipt->wanted, error);
	if (rc != 0 || (rc = file_options_write(cli, &receipt->format, error)) != 0)
		return rc;
	if (receipt->format == FORMAT_AUTO && cli->argument_count == 0)
		receipt->format = FORMAT_TEXT;
	if ((self->connection = control_path_connect(&cli->settings, error)) < 0)
		return self->connection;
	self->request =
		json_pack("{ss so}", "command", "tap", "from", json_text(cli_option(cli, "from")));
	if ((rc = fetch(self, &(uint64_t){0}, error)) != 0)
		return rc;
	json_t *described = json_loadb(self->bytes, self->size, 0, NULL);
	receipt->layout = self->layout = layout_from_json(described);
	json_decref(described);
	if (self->layout == NULL)
		return error_set(error, EIO, "the daemon's layout cannot be read");
	return receipt_open(receipt, error);
}

static int keep_what_came(struct tapper *self, int cause, struct error *error)
{
	int rc = recorder_commit(self->receipt.recorder, error);
	if (rc != 0 || cause != -ECONNRESET)
		return rc != 0 ? rc : cause;
	log_info("the daemon has stopped");
	return 0;
}

static int follow(struct tapper *self, struct error *error)
{
	struct receipt *receipt = &self->receipt;
	int rc = 0;
	while (rc == 0 && receipt->records < receipt->wanted && !*receipt_interruption()) {
		uint64_t skipped = 0;
		usleep(PAUSE_US);
		if ((rc = fetch(self, &skipped, error)) != 0)
			return keep_what_came(self, rc, error);
		size_t count =
			MIN(self->size / self->layout->size, receipt->wanted - receipt->records);
		rc = receipt_take_records(receipt, self->bytes, count, error);
		if (skipped == 0 || receipt->records == receipt->wanted)
			continue;
		self->skipped += skipped;
		if (recorder_is_terminal(receipt->recorder))
			log_info("skipped %s%" PRIu64, self->is_exact ? "" : "up to ", skipped);
	}
	return rc == 0 ? recorder_commit(receipt->recorder, error) : rc;
}

static enum exit_status run(const struct cli *cli)
{
	struct tapper tapper = {
		{cli, .format = FORMAT_AUTO, .wanted = RECEIPT_UNLIMITED}, -1, .file = -1};
	struct error error;
	int rc = open_tap(&tapper, &error);
	if (rc == 0 && (rc = follow(&tapper, &error)) == 0)
		log_info("showed %" PRIu64 " records, and skipped %s%" PRIu64,
			 tapper.receipt.records, tapper.is_exact ? "" : "up to ", tapper.skipped);
	recorder_close(tapper.receipt.recorder);
	layout_destroy(tapper.layout);
	json_decref(tapper.request);
	free(tapper.bytes);
	close(tapper.connection);
	close(tapper.file);
	return rc == 0 ? STATUS_DONE : file_options_fail(rc, &error);
}

const struct cli_command command_tap = {
	.name = "tap",
	.arguments = "[FILE]",
	.max_arguments = 1,
	.summary = "Show live records of a running daemon, without taking them",
	.details = "Give it the daemon's settings. It shows up to 64 KiB of records ten times a "
		   "second,\n"
		   "and says how many it skipped. It stops at --count, on a signal or with the "
		   "daemon.",
	.examples = "structpipe tap -c structpipe.conf --count 10\n"
		    "structpipe tap -c lidar.conf --from unpack --output-format json | head",
	.options = {{"from", "STEP", "this step's results, or input; by default those of [output]"},
		    {"count", "N", "stop after this many records"},
		    WRITE_OPTIONS},
	.run = run,
};
