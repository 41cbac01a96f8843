#include <errno.h>
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/file_options.h"
#include "cli/peer.h"
#include "cli/receipt.h"
#include "flow/output.h"

static int find_output(struct receipt *receipt, const struct cli *cli, struct error *error)
{
	const char *name = cli_option(cli, "output");
	int rc = settings_require_output(&cli->settings,
					 file_options_is_format(cli, name) ? NULL : name,
					 &receipt->output, error);
	if (rc == 0)
		rc = settings_check_destinations(&cli->settings, error);
	if (rc != 0)
		return rc;
	if (receipt->output->file.value != NULL)
		return error_set(error, EINVAL,
				 "%s: [%s] writes files, and has no socket to receive from",
				 receipt->output->file.origin, receipt->output->section);
	if (receipt->output->name == NULL && cli->settings.input.socket.kind == SOCKET_ROUTER)
		return error_set(error, EINVAL,
				 "a daemon with input.socket = router has no output; 'structpipe "
				 "send' gets the results");
	return 0;
}

static int read_options(struct receipt *receipt, struct error *error)
{
	const struct cli *cli = receipt->cli;
	int rc = find_output(receipt, cli, error);
	if (rc == 0)
		rc = cli_option_count(cli, "count", 1, UINT64_C(1) << 53, &receipt->wanted, error);
	if (rc == 0)
		rc = cli_option_time(cli, "timeout", &receipt->idle_limit, error);
	return rc != 0 ? rc : file_options_write_or_output(cli, &receipt->format, error);
}

static enum exit_status report(const struct receipt *receipt)
{
	bool too_few = receipt->wanted != RECEIPT_UNLIMITED && receipt->records < receipt->wanted;
	log_info("received %" PRIu64 " records", receipt->records);
	if (receipt->bad_messages > 0)
		log_error("%" PRIu64 " messages could not be read", receipt->bad_messages);
	if (too_few)
		log_error("stopped after %" PRIu64 " of the %" PRIu64 " records of --count",
			  receipt->records, receipt->wanted);
	return receipt->has_failed || receipt->bad_messages > 0 || too_few ? STATUS_FAILED
									   : STATUS_DONE;
}

static enum exit_status run(const struct cli *cli)
{
	struct receipt receipt = {cli, .format = FORMAT_AUTO, .wanted = RECEIPT_UNLIMITED,
				  .idle_limit = RECEIPT_UNLIMITED};
	struct transform *transform = NULL;
	struct error error;
	int rc = read_options(&receipt, &error);
	if (rc == 0 && transform_load(&cli->settings.transform, &transform, &error) != 0)
		rc = -EINVAL;
	if (rc == 0) {
		receipt.layout = output_layout(receipt.output, transform);
		receipt.framing =
			(struct framing){receipt.output->framing, 0, receipt.layout->size};
		rc = receipt.output->transport == TRANSPORT_NATS
			     ? receive_from_topics(&receipt, &error)
			     : receive_from_socket(&receipt, &error);
	}
	if (rc == 0 && (receipt.records > 0 || !receipt.keeps_former))
		rc = recorder_commit(receipt.recorder, &error);
	enum exit_status status = rc == 0 ? report(&receipt) : file_options_fail(rc, &error);
	recorder_close(receipt.recorder);
	transform_destroy(transform);
	return status;
}

const struct cli_command command_recv = {
	.name = "recv",
	.arguments = "[FILE]",
	.max_arguments = 1,
	.summary = "Receive a daemon's results",
	.details =
		"Give it the daemon's settings. It shows named fields on a terminal, and "
		"otherwise\n"
		"writes raw records, .npy or .csv. It stops at --count, at --timeout, at the end "
		"of\n"
		"the stream or on a signal, and keeps what it has. With output.sequence = true it\n"
		"names any loss and exits 1.",
	.examples = "structpipe recv\n"
		    "structpipe recv -c structpipe.conf --count 1000000 points.npy\n"
		    "structpipe recv --topic lidar --timeout 5s --output-format csv | head",
	.options =
		{
			{"output", "NAME", "receive from [output.NAME], not [output]"},
			{"count", "N", "stop after this many records"},
			{"timeout", "TIME", "stop when nothing has come for this long"},
			{"topic", "PREFIX", "subscribe to these topics only; may repeat"},
			{"partition", "K", "from NATS, read this partition and not all"},
			{"new", NULL, "from NATS, leave out what is stored already"},
			WRITE_OPTIONS,
			PEER_OPTIONS,
		},
	.run = run,
};
