#include "service/control_packet.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

void control_packet_send(int fd, json_t *reply, int passed)
{
	alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof(int))] = "";
	char *text = json_dumps(reply, JSON_COMPACT | JSON_REAL_PRECISION(9));
	struct msghdr message = {.msg_iov = &(struct iovec){text, text != NULL ? strlen(text) : 0},
				 .msg_iovlen = 1};
	if (passed >= 0) {
		message.msg_control = room;
		message.msg_controllen = sizeof(room);
		struct cmsghdr *header = CMSG_FIRSTHDR(&message);
		header->cmsg_len = CMSG_LEN(sizeof(int));
		header->cmsg_level = SOL_SOCKET;
		header->cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(header), &passed, sizeof(passed));
	}
	if (text != NULL)
		sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	free(text);
	json_decref(reply);
}

ssize_t control_packet_receive(int fd, void *packet, size_t size, int *passed)
{
	alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof(int))];
	struct msghdr message = {
		.msg_iov = &(struct iovec){packet, size},
		.msg_iovlen = 1,
		.msg_control = room,
		.msg_controllen = CMSG_LEN(sizeof(int)),
	};
	*passed = -1;
	ssize_t got = recvmsg(fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	struct cmsghdr *header = got >= 0 ? CMSG_FIRSTHDR(&message) : NULL;
	if (header != NULL && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS &&
	    header->cmsg_len == CMSG_LEN(sizeof(int)))
		memcpy(passed, CMSG_DATA(header), sizeof(*passed));
	return got;
}
