#include "compile/command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/writer.h"

#define MAX_OUTPUT (256 * KIB)

struct child {
	pid_t pid; /* Also that of its process group. */
	LIST_ENTRY(child) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, child) children;
static bool stopped;

void command_add(struct command *command, const char *format, ...)
{
	command->words = memory_resize(command->words, command->count + 2, sizeof(char *));
	va_list args;
	va_start(args, format);
	int length = vasprintf(&command->words[command->count], format, args);
	va_end(args);
	REQUIRE(length >= 0);
	command->words[++command->count] = NULL;
}

void command_add_flags(struct command *command, const char *flags)
{
	while (*(flags += strspn(flags, " ")) != '\0') {
		size_t length = strcspn(flags, " ");
		command_add(command, "%.*s", (int)length, flags);
		flags += length;
	}
}

void command_finish(struct command *command)
{
	for (size_t i = 0; i < command->count; i++)
		free(command->words[i]);
	free(command->words);
	*command = (struct command){0};
}

static bool is_inherited(const char *variable)
{
	/* The last four make a compiler read or write files that its arguments do not name. */
	static const char *const withheld[] = {
		"LC_ALL=",
		"TMPDIR=",
		"CPATH=",
		"C_INCLUDE_PATH=",
		"DEPENDENCIES_OUTPUT=",
		"SUNPRO_DEPENDENCIES=",
	};
	for (size_t i = 0; i < ARRAY_LENGTH(withheld); i++)
		if (strncmp(variable, withheld[i], strlen(withheld[i])) == 0)
			return false;
	return true;
}

/* Returns an errno, as posix_spawn does. */
static int spawn(const struct command *command, const char *folder, int output, pid_t *pid)
{
	struct command environment = {0};
	command_add(&environment, "LC_ALL=C");
	command_add(&environment, "TMPDIR=%s", folder);
	for (char **variable = environ; variable != NULL && *variable != NULL; variable++)
		if (is_inherited(*variable))
			command_add(&environment, "%s", *variable);

	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
#if __GLIBC_PREREQ(2, 34)
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif

	sigset_t none;
	sigset_t all;
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETPGROUP);

	int code = posix_spawnp(pid, command->words[0], &actions, &attributes, command->words,
				environment.words);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	command_finish(&environment);
	return code;
}

static void collect_output(int fd, uint64_t deadline, FILE *out)
{
	size_t total = 0;
	for (uint64_t now; (now = clock_now()) < deadline;) {
		struct pollfd readable = {.fd = fd, .events = POLLIN};
		if (poll(&readable, 1, (int)((deadline - now) / NS_PER_MS) + 1) <= 0)
			continue;
		char chunk[4096];
		ssize_t got = read(fd, chunk, sizeof(chunk));
		if (got == 0 || (got < 0 && errno != EINTR))
			return;
		if (got > 0 && total < MAX_OUTPUT)
			total += fwrite(chunk, 1, (size_t)got, out);
	}
}

static int await_exit(const char *name, pid_t pid, uint64_t deadline, struct error *error)
{
	int status = 0;
	pid_t done;
	while ((done = waitpid(pid, &status, WNOHANG)) == 0 && clock_now() < deadline)
		usleep(500);
	if (done < 0)
		return error_errno(error, "cannot wait for %s", name);
	if (done == 0) {
		kill(-pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
		return error_set(error, ETIMEDOUT, "%s took too long and was stopped", name);
	}
	if (WIFSIGNALED(status))
		return error_set(error, EIO, "%s was killed by signal %d", name, WTERMSIG(status));
	return WEXITSTATUS(status);
}

int command_run(const struct command *command, const char *folder, uint64_t timeout_ns,
		char **output, struct error *error)
{
	*output = NULL;
	const char *name = command->words[0];
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_errno(error, "cannot run %s", name);
	struct child child;
	pthread_mutex_lock(&lock);
	int code = stopped ? ECANCELED : spawn(command, folder, ends[1], &child.pid);
	if (code == 0)
		LIST_INSERT_HEAD(&children, &child, link);
	pthread_mutex_unlock(&lock);
	close(ends[1]);
	if (code != 0) {
		close(ends[0]);
		errno = code;
		return error_errno(error, "cannot run %s", name);
	}

	uint64_t deadline = clock_now() + timeout_ns;
	struct writer printed;
	collect_output(ends[0], deadline, writer_open(&printed));
	close(ends[0]);
	char *text = writer_close(&printed);
	int status = await_exit(name, child.pid, deadline, error);
	pthread_mutex_lock(&lock);
	LIST_REMOVE(&child, link);
	pthread_mutex_unlock(&lock);
	if (status < 0)
		free(text);
	else
		*output = text;
	return status;
}

void command_stop_all(void)
{
	pthread_mutex_lock(&lock);
	stopped = true;
	struct child *child = NULL;
	LIST_FOREACH(child, &children, link)
		kill(-child->pid, SIGKILL);
	pthread_mutex_unlock(&lock);
}
