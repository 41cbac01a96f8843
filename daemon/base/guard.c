#include "base/guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

#define TICK_SIGNAL (SIGRTMIN + 1)
#define TICKS_PER_TIMEOUT 4
#define SIGNAL_STACK_SIZE (256 * KIB)

static const struct {
	int number;
	enum guard_result result;
} faults[] = {
	{SIGSEGV, GUARD_BAD_ACCESS}, {SIGBUS, GUARD_BAD_ACCESS}, {SIGFPE, GUARD_ARITHMETIC},
	{SIGILL, GUARD_TRAP},        {SIGTRAP, GUARD_TRAP},
};

static struct sigaction previous[ARRAY_LENGTH(faults)];

static _Thread_local struct {
	sigjmp_buf escape;
	volatile sig_atomic_t running;
	volatile sig_atomic_t ticks; /* Since the current run began. */
	volatile sig_atomic_t result;
	timer_t timer;
	stack_t stack, previous_stack;
} guard;

static void escape(enum guard_result result)
{
	guard.running = 0;
	guard.result = result;
	siglongjmp(guard.escape, 1);
}

static void on_fault(int number, siginfo_t *info, void *context UNUSED)
{
	size_t index = 0;
	while (faults[index].number != number)
		index++;
	int from_hardware = info->si_code > 0;
	if (guard.running && from_hardware)
		escape(faults[index].result);
	/* Our own bug: returning repeats the fault, and the process dies as it would have. */
	sigaction(number, &previous[index], NULL);
	if (!from_hardware || number == SIGTRAP)
		raise(number);
}

static void on_tick(int number UNUSED)
{
	if (guard.running && ++guard.ticks > TICKS_PER_TIMEOUT)
		escape(GUARD_TIMEOUT);
}

static void install_handlers(void)
{
	/* SA_NODEFER leaves the signal mask alone, so that no run has to save or restore it. */
	const int flags = SA_ONSTACK | SA_NODEFER | SA_RESTART;
	struct sigaction fault = {.sa_sigaction = on_fault, .sa_flags = flags | SA_SIGINFO};
	for (size_t i = 0; i < ARRAY_LENGTH(faults); i++)
		REQUIRE(sigaction(faults[i].number, &fault, &previous[i]) == 0);
	struct sigaction tick = {.sa_handler = on_tick, .sa_flags = flags};
	REQUIRE(sigaction(TICK_SIGNAL, &tick, NULL) == 0);
}

/* The timer counts this thread's CPU time: it costs nothing while the thread sleeps, and neither
 * a busy machine nor a stopped process makes good code look hung. */
static void start_timer(uint64_t timeout_ns)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
	event._sigev_un._tid = gettid();
	REQUIRE(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &guard.timer) == 0);
	uint64_t period_ns = MAX(timeout_ns / TICKS_PER_TIMEOUT, NS_PER_MS);
	struct timespec period = {(time_t)(period_ns / NS_PER_S), (long)(period_ns % NS_PER_S)};
	REQUIRE(timer_settime(guard.timer, 0, &(struct itimerspec){period, period}, NULL) == 0);
}

void guard_thread_init(uint64_t timeout_ns)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, install_handlers);

	guard.stack.ss_size = SIGNAL_STACK_SIZE;
	guard.stack.ss_sp = memory_resize(NULL, 1, SIGNAL_STACK_SIZE);
	REQUIRE(sigaltstack(&guard.stack, &guard.previous_stack) == 0);

	sigset_t wanted;
	sigemptyset(&wanted);
	sigaddset(&wanted, TICK_SIGNAL);
	for (size_t i = 0; i < ARRAY_LENGTH(faults); i++)
		sigaddset(&wanted, faults[i].number);
	pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
	start_timer(timeout_ns);
}

void guard_thread_finish(void)
{
	timer_delete(guard.timer);
	sigaltstack(&guard.previous_stack, NULL);
	free(guard.stack.ss_sp);
	guard.stack.ss_sp = NULL;
}

enum guard_result guard_run(void (*code)(void *), void *argument)
{
	REQUIRE(guard.stack.ss_sp != NULL);
	if (sigsetjmp(guard.escape, 0) != 0)
		return (enum guard_result)guard.result;
	guard.ticks = 0;
	guard.running = 1;
	code(argument);
	guard.running = 0;
	return GUARD_OK;
}

const char *guard_describe(enum guard_result result)
{
	static const char *const descriptions[] = {
		[GUARD_OK] = "succeeded",
		[GUARD_BAD_ACCESS] = "crashed on a bad memory access or a stack overflow",
		[GUARD_ARITHMETIC] = "divided by zero or overflowed a division",
		[GUARD_TRAP] = "crashed on an illegal instruction",
		[GUARD_TIMEOUT] = "ran longer than transform.timeout",
	};
	return descriptions[result];
}
