#include "cli/receipt.h"

#include <signal.h>

#include "base/clock.h"

/* timeout(1) signals its child, and then the child's group. */
#define ECHO_NS (250 * NS_PER_MS)

static atomic_bool interrupted;

/* A later one has its usual effect, for when the output is stuck. */
static void on_signal(int number)
{
	static _Atomic uint64_t first_at;
	uint64_t earlier = 0, now = clock_now();
	if (!atomic_compare_exchange_strong(&first_at, &earlier, now) && now > earlier + ECHO_NS) {
		signal(number, SIG_DFL);
		raise(number);
	}
	interrupted = true;
}

static void catch_signals(void)
{
	static const int stops[] = {SIGINT, SIGTERM, SIGHUP};
	const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
	for (size_t i = 0; i < ARRAY_LENGTH(stops); i++) {
		struct sigaction before;
		sigaction(stops[i], &action, &before);
		if (stops[i] == SIGHUP && before.sa_handler == SIG_IGN) /* Under nohup. */
			sigaction(stops[i], &before, NULL);
	}
}

int receipt_open(struct receipt *receipt, struct error *error)
{
	const struct cli *cli = receipt->cli;
	int rc = recorder_open(cli->argument_count > 0 ? cli->arguments[0] : "-", receipt->layout,
			       receipt->format, &receipt->recorder, error);
	if (rc == 0)
		catch_signals();
	return rc;
}

const atomic_bool *receipt_interruption(void)
{
	return &interrupted;
}

int receipt_take_records(struct receipt *receipt, const void *records, size_t given,
			 struct error *error)
{
	size_t count = MIN(given, receipt->wanted - receipt->records);
	if (count < given)
		log_info("--count leaves out the last %zu records of a message", given - count);
	receipt->records += count;
	return recorder_write(receipt->recorder, records, count, error);
}

int receipt_take_payload(struct receipt *receipt, const void *payload, size_t size,
			 struct error *error)
{
	struct contents contents;
	if (framing_read(&receipt->framing, payload, size, &contents, error) == 0)
		return receipt_take_records(receipt, contents.body, contents.count, error);
	log_limited(&receipt->warnings, "%s", error->text);
	receipt->bad_messages++;
	return 0;
}
