#include "measure/subject.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "compile/command.h"
#include "compile/timing.h"

#define METRICS_LINE "metrics: http://127.0.0.1:"
#define COUNT_LINE "structpipe_step_records_in_total{"
#define PATIENCE_S 20

/* Whatever would touch a live daemon's sockets and files, or change what a message is. */
static const char *const isolation[] = {
	"input.socket=pull",
	"input.connect=",
	"input.subscribe=",
	"input.secret_key=",
	"input.allowed_keys=",
	"input.payload_frame=last",
	"input.params_frame=none",
	"input.max_message=1GiB",
	"input.header=0",
	"input.framing=records",
	"input.sequence=",
	"input.interface=",
	"input.subject=",
	"input.password_file=",
	"input.credentials_file=",
	"input.tls_ca=",
	"input.tls_cert=",
	"input.tls_key=",
	"output.subject=",
	"output.password_file=",
	"output.credentials_file=",
	"output.tls_ca=",
	"output.tls_cert=",
	"output.tls_key=",
	"output.framing=records",
	"output.socket=push",
	"output.connect=",
	"output.file=",
	"output.consumers=1",
	"output.secret_key=",
	"output.allowed_keys=",
	"output.when_full=block",
	"output.coalesce=false",
	"output.sequence=false",
	"metrics.listen=127.0.0.1:0",
	"monitor.listen=",
	"rejects.directory=",
	"state.file=",
	"control.enabled=false",
	"log.level=info",
	"input.bind=",
	"output.bind=",
};

/* While it is bound, nobody is given its port; libzmq can bind beside it, since it never listens.
 */
static int reserve_port(int *fd, int *port)
{
	struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);
	const int on = 1;
	*fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (*fd < 0 || bind(*fd, (struct sockaddr *)&address, size) != 0 ||
	    setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
	    getsockname(*fd, (struct sockaddr *)&address, &size) != 0)
		return -1;
	*port = ntohs(address.sin_port);
	return 0;
}

int endpoints_pick(struct endpoints *endpoints, size_t count, struct error *error)
{
	REQUIRE(count <= SETTINGS_MAX_ENDPOINTS);
	while (endpoints->count < count) {
		size_t index = endpoints->count++;
		int port = 0;
		if (reserve_port(&endpoints->reservations[index], &port) != 0)
			return error_errno(error, "cannot find a free loopback port");
		endpoints->addresses[index] = memory_printf("tcp://127.0.0.1:%d", port);
	}
	return 0;
}

void endpoints_finish(struct endpoints *endpoints)
{
	for (size_t i = 0; i < endpoints->count; i++) {
		if (endpoints->reservations[i] >= 0)
			close(endpoints->reservations[i]);
		free(endpoints->addresses[i]);
	}
	*endpoints = (struct endpoints){0};
}

/* Or all but the last window of a message would be late the second time. */
static void stretch_windows(struct command *command, const struct transform_settings *transform)
{
	for (size_t i = 0; i < transform->step_count; i++) {
		const struct step_settings *step = &transform->steps[i];
		if (step->window.value == NULL || step->time.value == NULL)
			continue;
		command_add(command, "--set=%s.window=%" PRId64, step->section, TIMING_MAX_LENGTH);
		command_add(command, "--set=%s.slide=", step->section);
	}
}

static void write_command(struct command *command, const struct subject *subject,
			  const struct subject_plan *plan)
{
	command_add_flags(command, "structpipe serve");
	if (plan->source->file != NULL)
		command_add(command, "--config=%s", plan->source->file);
	for (size_t i = 0; i < plan->source->override_count; i++)
		command_add(command, "--set=%s", plan->source->overrides[i]);
	for (size_t i = 0; i < ARRAY_LENGTH(isolation); i++)
		command_add(command, "--set=%s", isolation[i]);
	/* The first tap, also where [output] takes the input. */
	const struct transform_settings *transform = &plan->settings->transform;
	command_add(command, "--set=output.from=%s%s",
		    transform->step_count > 0 ? transform->steps[transform->taps[0].step].name
					      : "last",
		    transform->taps[0].filtered ? ".filtered" : "");
	for (size_t i = 1; i < plan->settings->output_count; i++)
		command_add(command, "--set=%s.enabled=false", plan->settings->outputs[i].section);
	stretch_windows(command, transform);
	for (size_t i = 0; i < subject->inputs.count; i++)
		command_add(command, "--set=input.bind=%s", subject->inputs.addresses[i]);
	for (size_t i = 0; i < subject->outputs.count; i++)
		command_add(command, "--set=output.bind=%s", subject->outputs.addresses[i]);
	for (const char *const *override = plan->overrides; *override != NULL; override++)
		command_add(command, "--set=%s", *override);
}

/* fork rather than posix_spawn, which cannot make the child die with its parent. */
static int spawn(struct subject *subject, char **words, struct error *error)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_errno(error, "cannot start a daemon to measure");
	subject->pid = fork();
	if (subject->pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(ends[1], STDERR_FILENO);
		execv("/proc/self/exe", words);
		_exit(EXIT_FAILURE);
	}
	int rc = subject->pid < 0 ? error_errno(error, "cannot start a daemon to measure") : 0;
	close(ends[1]);
	subject->log = fdopen(ends[0], "r");
	REQUIRE(subject->log != NULL);
	return rc;
}

static int await_ready(struct subject *subject, struct error *error)
{
	char line[1024];
	error_format(error, "the daemon to measure did not start");
	while (fgets(line, sizeof(line), subject->log) != NULL) {
		if (strncmp(line, "ready", strlen("ready")) == 0)
			return 0;
		if (strncmp(line, METRICS_LINE, strlen(METRICS_LINE)) == 0)
			subject->metrics_port = (int)strtol(line + strlen(METRICS_LINE), NULL, 10);
		if (strncmp(line, "error: ", strlen("error: ")) == 0)
			error_format(error, "the daemon to measure did not start: %s",
				     line + strlen("error: "));
	}
	return -EIO;
}

int subject_start(struct subject *subject, const struct subject_plan *plan, struct error *error)
{
	*subject = (struct subject){0};
	int rc = endpoints_pick(&subject->inputs, plan->inputs, error);
	if (rc == 0)
		rc = endpoints_pick(&subject->outputs, plan->outputs, error);
	if (rc != 0)
		return rc;
	struct command command = {0};
	write_command(&command, subject, plan);
	rc = spawn(subject, command.words, error);
	command_finish(&command);
	return rc != 0 ? rc : await_ready(subject, error);
}

void subject_stop(struct subject *subject)
{
	if (subject->pid > 0) {
		kill(subject->pid, SIGKILL);
		waitpid(subject->pid, NULL, 0);
	}
	if (subject->log != NULL)
		fclose(subject->log);
	endpoints_finish(&subject->inputs);
	endpoints_finish(&subject->outputs);
}

static FILE *ask_for_metrics(const struct subject *subject)
{
	static const char request[] = "GET /metrics HTTP/1.0\r\n\r\n";
	const struct sockaddr_in address = {AF_INET, htons((uint16_t)subject->metrics_port),
					    .sin_addr = {htonl(INADDR_LOOPBACK)}};
	const struct timeval patience = {.tv_sec = PATIENCE_S};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return NULL;
	bool asked = setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
		     connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
		     send(fd, request, strlen(request), MSG_NOSIGNAL) > 0;
	FILE *reply = asked ? fdopen(fd, "r") : NULL;
	if (reply == NULL)
		close(fd);
	return reply;
}

bool subject_count(const struct subject *subject, uint64_t *records)
{
	FILE *reply = ask_for_metrics(subject);
	if (reply == NULL)
		return false;
	char *line = NULL;
	bool found = false;
	for (size_t room = 0; !found && getline(&line, &room, reply) > 0;)
		found = strncmp(line, COUNT_LINE, strlen(COUNT_LINE)) == 0;
	if (found)
		*records = strtoull(strrchr(line, ' '), NULL, 10);
	free(line);
	fclose(reply);
	return found;
}
