#include "proto/client/sharing.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/support.h"

/* Pinning gigabytes takes seconds. */
#define REPLY_TIMEOUT_MS 10000
#define TOKEN_DIGITS (2 * WIRE_TOKEN_SIZE)

struct attachment {
	LIST_ENTRY(attachment) entry;
	const struct region *region;
	char digits[TOKEN_DIGITS + 1]; /* Empty if the daemon refused the region. */
	uint8_t token[WIRE_TOKEN_SIZE];
};

void sharing_init(struct sharing *sharing)
{
	*sharing = (struct sharing){.fd = -1};
}

void sharing_reset(struct sharing *sharing)
{
	for (struct attachment *item = LIST_FIRST(&sharing->attachments), *next; item != NULL;
	     item = next) {
		next = LIST_NEXT(item, entry);
		free(item);
	}
	if (sharing->fd >= 0)
		close(sharing->fd);
	free(sharing->instance);
	sharing_init(sharing);
}

bool sharing_ended(const struct sharing *sharing)
{
	struct pollfd item = {.fd = sharing->fd};
	return sharing->fd >= 0 && poll(&item, 1, 0) == 1;
}

static void give_up(struct sharing *sharing, const char *what, const char *why)
{
	sharing->unusable = true;
	support_describe(&sharing->problem, "no shared memory: %s: %s", what, why);
}

static void open_connection(struct sharing *sharing, const struct terms *terms)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	if (terms->control == NULL || strlen(terms->control) >= sizeof(address.sun_path)) {
		give_up(sharing, "the control socket", "the daemon offers none");
		return;
	}
	memcpy(address.sun_path, terms->control, strlen(terms->control));
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	    (sharing->instance = strdup(terms->instance)) != NULL) {
		sharing->fd = fd;
		return;
	}
	give_up(sharing, terms->control, strerror(errno));
	if (fd >= 0)
		close(fd);
}

static bool send_request(int socket, const char *text, int fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = {.bytes = {0}};
	struct iovec part = {(char *)text, strlen(text)};
	struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
	if (fd >= 0) {
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.bytes + CMSG_LEN(0), &fd, sizeof(fd));
	}
	return sendmsg(socket, &message, MSG_NOSIGNAL) >= 0;
}

static ssize_t receive_reply(int socket, char *reply, size_t size)
{
	int64_t deadline = support_deadline(REPLY_TIMEOUT_MS);
	ssize_t got;
	while ((got = recv(socket, reply, size, 0)) < 0 && errno == EAGAIN) {
		int64_t left = deadline - support_now_ms();
		if (left <= 0) {
			errno = ETIMEDOUT;
			break;
		}
		poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, (int)left);
	}
	return got;
}

/* NULL on failure. The connection then stays open, since its end is what frees our references. */
static json_t *ask(struct sharing *sharing, const char *text, int fd)
{
	char reply[4096];
	ssize_t size = send_request(sharing->fd, text, fd)
			       ? receive_reply(sharing->fd, reply, sizeof(reply))
			       : -1;
	json_t *answer = size > 0 ? json_loadb(reply, (size_t)size, 0, NULL) : NULL;
	if (answer == NULL)
		give_up(sharing, "the control socket", size < 0 ? strerror(errno) : "no reply");
	return answer;
}

static void take_token(struct attachment *attachment, const char *digits)
{
	memcpy(attachment->digits, digits, TOKEN_DIGITS);
	for (size_t i = 0; i < WIRE_TOKEN_SIZE; i++) {
		char pair[] = {digits[2 * i], digits[2 * i + 1], '\0'};
		attachment->token[i] = (uint8_t)strtoul(pair, NULL, 16);
	}
}

static struct attachment *attach(struct sharing *sharing, const struct region *region)
{
	struct attachment *attachment = calloc(1, sizeof(*attachment));
	if (attachment == NULL)
		return NULL;
	attachment->region = region;
	json_t *answer = ask(sharing, "{\"command\":\"attach\"}", region->fd);
	const char *digits = json_string_value(json_object_get(answer, "token"));
	const char *instance = json_string_value(json_object_get(answer, "instance"));
	const char *refusal = json_string_value(json_object_get(answer, "error"));
	if (digits == NULL || instance == NULL || strlen(digits) != TOKEN_DIGITS) {
		if (answer != NULL)
			support_describe(&sharing->problem, "no shared memory: %s",
					 refusal != NULL ? refusal : "the reply is malformed");
	} else if (strcmp(instance, sharing->instance) != 0) {
		/* The same path on another host. This one must not keep our memory pinned. */
		sharing_reset(sharing);
		give_up(sharing, "the control socket", "it is another daemon's");
	} else {
		take_token(attachment, digits);
	}
	json_decref(answer);
	LIST_INSERT_HEAD(&sharing->attachments, attachment, entry);
	return attachment;
}

static struct attachment *find(struct sharing *sharing, const struct region *region)
{
	struct attachment *attachment;
	LIST_FOREACH(attachment, &sharing->attachments, entry)
		if (attachment->region == region)
			break;
	return attachment;
}

bool sharing_locate(struct sharing *sharing, const struct terms *terms, const struct region *region,
		    const void *address, struct wire_range *range)
{
	if (sharing->fd < 0 && !sharing->unusable)
		open_connection(sharing, terms);
	if (sharing->fd < 0 || strcmp(sharing->instance, terms->instance) != 0)
		return false;
	struct attachment *attachment = find(sharing, region);
	if (attachment == NULL && !sharing->unusable)
		attachment = attach(sharing, region);
	if (attachment == NULL || attachment->digits[0] == '\0')
		return false;
	memcpy(range->token, attachment->token, sizeof(range->token));
	range->offset = (uint64_t)((const char *)address - region->base);
	return true;
}

void sharing_detach(struct sharing *sharing, const struct region *region)
{
	struct attachment *attachment = find(sharing, region);
	if (attachment == NULL)
		return;
	if (attachment->digits[0] != '\0' && !sharing->unusable) {
		char text[80];
		snprintf(text, sizeof(text), "{\"command\":\"detach\",\"token\":\"%s\"}",
			 attachment->digits);
		json_decref(ask(sharing, text, -1));
	}
	LIST_REMOVE(attachment, entry);
	free(attachment);
}
