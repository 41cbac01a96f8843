#include "service/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

#include "base/util.h"
#include "compile/command.h"

static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};

static sigset_t awaited;
static pthread_t waiter;
static int pipe_ends[2];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool diverted;

static void die_of(int number)
{
	command_stop_all();
	signal(number, SIG_DFL);
	raise(number);
	pthread_sigmask(SIG_UNBLOCK, &awaited, NULL);
	_exit(128 + number); /* The first process of a container is immune to its own signals. */
}

static void *await_signals(void *argument UNUSED)
{
	pthread_setname_np(pthread_self(), "signals");
	for (int number = 0; sigwait(&awaited, &number) == 0;) {
		pthread_mutex_lock(&lock);
		/* A full pipe loses nothing that has not been said already. */
		if (diverted)
			TEMP_FAILURE_RETRY(write(pipe_ends[1], &(unsigned char){number}, 1));
		else if (number != SIGHUP)
			die_of(number);
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

/* For a thread that does not block them, such as one that a preloaded library has started. */
static void pass_on(int number)
{
	pthread_kill(waiter, number);
}

void signals_init(void)
{
	sigemptyset(&awaited);
	for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
		sigaddset(&awaited, numbers[i]);
	pthread_sigmask(SIG_BLOCK, &awaited, NULL);
	REQUIRE(pipe2(pipe_ends, O_CLOEXEC | O_NONBLOCK) == 0);
	pthread_mutex_lock(&lock);
	REQUIRE(pthread_create(&waiter, NULL, await_signals, NULL) == 0);
	for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
		signal(numbers[i], pass_on);
	pthread_mutex_unlock(&lock);
}

int signals_divert(void)
{
	pthread_mutex_lock(&lock);
	diverted = true;
	pthread_mutex_unlock(&lock);
	return pipe_ends[0];
}
