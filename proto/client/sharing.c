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
	const struct region *region;   /* NULL once it is to be detached. */
	char digits[TOKEN_DIGITS + 1]; /* Empty unless the daemon holds the region. */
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

/* After a failure the connection stays open, since its end is what frees our references. */
static void ask(struct sharing *sharing, struct attachment *attachment, const char *text, int fd)
{
	if (!send_request(sharing->fd, text, fd)) {
		give_up(sharing, "the control socket", strerror(errno));
		return;
	}
	sharing->asking = attachment;
	sharing->due_ms = support_deadline(REPLY_TIMEOUT_MS);
}

static void take_token(struct attachment *attachment, const char *digits)
{
	memcpy(attachment->digits, digits, TOKEN_DIGITS);
	for (size_t i = 0; i < WIRE_TOKEN_SIZE; i++) {
		char pair[] = {digits[2 * i], digits[2 * i + 1], '\0'};
		attachment->token[i] = (uint8_t)strtoul(pair, NULL, 16);
	}
}

static void on_attached(struct sharing *sharing, struct attachment *attachment,
			const json_t *answer)
{
	const char *digits = json_string_value(json_object_get(answer, "token"));
	const char *instance = json_string_value(json_object_get(answer, "instance"));
	const char *refusal = json_string_value(json_object_get(answer, "error"));
	if (digits == NULL || instance == NULL || strlen(digits) != TOKEN_DIGITS) {
		support_describe(&sharing->problem, "no shared memory: %s",
				 refusal != NULL ? refusal : "the reply is malformed");
	} else if (strcmp(instance, sharing->instance) != 0) {
		/* The same path on another host. This one must not keep our memory pinned. */
		sharing_reset(sharing);
		give_up(sharing, "the control socket", "it is another daemon's");
	} else {
		take_token(attachment, digits);
	}
}

static void read_reply(struct sharing *sharing)
{
	char reply[4096];
	ssize_t size = recv(sharing->fd, reply, sizeof(reply), 0);
	bool late = size < 0 && errno == EAGAIN;
	if (late && support_now_ms() < sharing->due_ms)
		return;
	struct attachment *attachment = sharing->asking;
	sharing->asking = NULL;
	json_t *answer = size > 0 ? json_loadb(reply, (size_t)size, 0, NULL) : NULL;
	if (answer == NULL)
		give_up(sharing, "the control socket",
			size < 0 && !late ? strerror(errno) : "no reply");
	else if (attachment->digits[0] == '\0')
		on_attached(sharing, attachment, answer);
	else
		attachment->digits[0] = '\0';
	json_decref(answer);
}

static struct attachment *find(const struct sharing *sharing, const struct region *region)
{
	struct attachment *attachment;
	LIST_FOREACH(attachment, &sharing->attachments, entry)
		if (attachment->region == region)
			break;
	return attachment;
}

void sharing_update(struct sharing *sharing)
{
	if (sharing->asking != NULL)
		read_reply(sharing);
	for (struct attachment *item = LIST_FIRST(&sharing->attachments), *next;
	     item != NULL && sharing->asking == NULL; item = next) {
		next = LIST_NEXT(item, entry);
		if (item->region != NULL)
			continue;
		if (item->digits[0] == '\0' || sharing->unusable) {
			LIST_REMOVE(item, entry);
			free(item);
			continue;
		}
		char text[80];
		snprintf(text, sizeof(text), "{\"command\":\"detach\",\"token\":\"%s\"}",
			 item->digits);
		ask(sharing, item, text, -1);
	}
}

void sharing_settle(struct sharing *sharing, int64_t deadline_ms)
{
	for (int64_t left;
	     sharing->asking != NULL && (left = deadline_ms - support_now_ms()) > 0;) {
		poll(&(struct pollfd){.fd = sharing->fd, .events = POLLIN}, 1, (int)left);
		sharing_update(sharing);
	}
}

static bool reaches(const struct sharing *sharing, const struct terms *terms)
{
	return sharing->fd >= 0 && strcmp(sharing->instance, terms->instance) == 0;
}

bool sharing_prepare(struct sharing *sharing, const struct terms *terms,
		     const struct region *region)
{
	if (sharing->asking != NULL)
		return false;
	if (region == NULL || sharing->unusable || find(sharing, region) != NULL)
		return true;
	if (sharing->fd < 0)
		open_connection(sharing, terms);
	struct attachment *attachment =
		reaches(sharing, terms) ? calloc(1, sizeof(*attachment)) : NULL;
	if (attachment == NULL)
		return true;
	attachment->region = region;
	LIST_INSERT_HEAD(&sharing->attachments, attachment, entry);
	ask(sharing, attachment, "{\"command\":\"attach\"}", region->fd);
	return sharing->asking == NULL;
}

bool sharing_locate(const struct sharing *sharing, const struct terms *terms,
		    const struct region *region, const void *address, struct wire_range *range)
{
	const struct attachment *attachment = region != NULL ? find(sharing, region) : NULL;
	if (attachment == NULL || attachment->digits[0] == '\0' || !reaches(sharing, terms))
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
	attachment->region = NULL;
	sharing_update(sharing);
}
