/* kernel-bench. The measuring is done by a child process, replaced whenever a kernel faults, so one
 * bad variant costs only its own figure. This process never touches the GPU. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "options.h"
#include "report.h"
#include "worker.h"

static bool is_pending(const struct bench_plan *plan)
{
	return plan_memory_pending(plan, MEMORY_RESIDENT) ||
	       plan_memory_pending(plan, MEMORY_PINNED);
}

static void fail_pending(struct bench_plan *plan, const char *reason)
{
	for (size_t index = 0; index < WORKLOAD_COUNT; index++)
		for (int memory = 0; memory < MEMORY_COUNT; memory++)
			for (int kind = 0; kind < VARIANT_COUNT; kind++)
				if (plan->results[index][memory][kind].outcome == OUTCOME_PENDING)
					result_fail(&plan->results[index][memory][kind], reason);
}

static void run_child(struct bench_plan *plan, unsigned seconds_left)
{
	alarm(seconds_left);
	struct error error;
	if (worker_run(plan, &error) < 0)
		fail_pending(plan, error.text);
	exit(EXIT_SUCCESS);
}

/* Every child settles at least one result, so the loop ends. */
static void run_children(struct bench_plan *plan, unsigned time_limit_s)
{
	uint64_t start = clock_now();
	while (is_pending(plan)) {
		unsigned spent = (unsigned)((clock_now() - start) / NS_PER_S);
		if (time_limit_s > 0 && spent >= time_limit_s) {
			fail_pending(plan, "not run within --time-limit");
			return;
		}
		plan->running = NULL;
		pid_t child = fork();
		if (child == 0)
			run_child(plan, time_limit_s > 0 ? time_limit_s - spent : 0);

		int status;
		if (child < 0 || waitpid(child, &status, 0) < 0) {
			fail_pending(plan, "cannot run a child process");
		} else if (status != 0) {
			const char *cause = !WIFSIGNALED(status) ? "the child process failed"
					    : WTERMSIG(status) == SIGALRM
						    ? "stopped by --time-limit"
						    : strsignal(WTERMSIG(status));
			if (plan->running != NULL)
				result_fail(plan->running, cause);
			else
				fail_pending(plan, cause);
		}
	}
}

int main(int argc, char **argv)
{
	struct bench_plan *plan = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	REQUIRE(plan != MAP_FAILED);

	struct options options;
	struct error error;
	if (options_parse(argc, argv, &options, plan, &error) < 0) {
		log_error("%s; see --help", error.text);
		return 2;
	}
	if (options.help) {
		options_print_help();
		return EXIT_SUCCESS;
	}

	uint64_t start = clock_now();
	run_children(plan, options.time_limit_s);
	unsigned failures = report_print(plan);
	printf("%u failed, in %.1f s\n", failures, clock_seconds(clock_now() - start));
	if (options.json != NULL && report_write_json(plan, options.json, &error) < 0) {
		log_error("%s", error.text);
		return EXIT_FAILURE;
	}
	return failures > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
