/* A datagram's size is not known until it has been received. So each is given room in the block for
 * as many bytes as the last one had, and a slot of its own for its header and for any more. Where
 * the guess holds, nothing is copied. */
#include "io/udp/receiver.h"

#include <linux/filter.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "flow/gnuradio.h"
#include "io/udp/sockets.h"

#define BATCH 64
#define SLOT_BYTES (64 * KIB) /* More than any datagram. */
#define AWAIT_ROOM_US 1000
/* In a dense stream, sleeping while a few datagrams gather costs the kernel, the loop and this
 * thread far less than a wake-up for each. */
#define GATHER_US 100

enum command {
	RECEIVE,
	DRAIN,
	STOP
};

struct receiver {
	struct receiver_config config;
	pthread_t thread;
	bool joined;
	bool refuses; /* The socket takes no more datagrams. */
	int command_fd;
	_Atomic enum command command;
	atomic_bool ended;
	_Atomic uint64_t received, dropped;
	uint64_t lost; /* The loop's. */

	/* The thread's. */
	struct block *block;
	size_t used, count; /* Of the block. */
	size_t expected;    /* Bytes of records in the next datagram, or 0. */
	uint64_t abandoned; /* They were waiting for room when it was stopped. */
	uint8_t *slots;
	struct mmsghdr messages[BATCH];
	struct iovec parts[BATCH][3];
};

static bool make_room(struct receiver *self, size_t size)
{
	if (self->used + size <= BLOCK_BYTES && self->count < BLOCK_DATAGRAMS)
		return true;
	struct block *next = NULL;
	while ((next = block_pool_take(self->config.pool)) == NULL && self->command == DRAIN)
		usleep(AWAIT_ROOM_US);
	if (next == NULL)
		return false;
	self->block->count = self->count;
	self->block->next = next;
	self->block = next;
	self->used = self->count = 0;
	uv_async_send(self->config.wake);
	return true;
}

static void append(struct receiver *self, size_t size, bool is_raw)
{
	self->block->datagrams[self->count++] = (struct datagram){(uint32_t)size, is_raw};
	self->used += size;
}

/* What is rejected, or is more than records, goes to the loop as it came. */
static void copy_datagram(struct receiver *self, const uint8_t *payload, size_t size)
{
	const struct framing *framing = &self->config.framing;
	struct contents contents;
	struct error ignored;
	bool fits = framing_read(framing, payload, size, &contents, &ignored) == 0;
	size_t bytes = contents.count * framing->record_size;
	bool is_raw = !fits || contents.tags_size > 0 || contents.hides_tags ||
		      bytes > BLOCK_BYTES || MAX(size, bytes) > self->config.max_message;
	if (!is_raw && contents.size == bytes &&
	    (framing->kind == FRAMING_RECORDS || framing->kind == FRAMING_SINGLE))
		self->expected = bytes;
	if (!make_room(self, is_raw ? size : bytes)) {
		if (self->command == STOP)
			self->abandoned++;
		else
			self->dropped++;
		return;
	}
	if (is_raw)
		memcpy(self->block->bytes + self->used, payload, size);
	else
		framing_unpack(framing, &contents, self->block->bytes + self->used);
	append(self, is_raw ? size : bytes, is_raw);
}

static unsigned aim(struct receiver *self, size_t body)
{
	size_t header = body > 0 ? self->config.framing.header : 0;
	size_t count = BATCH;
	if (body > 0)
		count = MIN(count,
			    MIN((BLOCK_BYTES - self->used) / body, BLOCK_DATAGRAMS - self->count));
	for (size_t i = 0; i < count; i++) {
		uint8_t *slot = self->slots + i * SLOT_BYTES;
		self->parts[i][0] = (struct iovec){slot, header};
		self->parts[i][1] =
			(struct iovec){self->block->bytes + self->used + i * body, body};
		self->parts[i][2] =
			(struct iovec){slot + header + body, SLOT_BYTES - header - body};
		self->messages[i].msg_hdr =
			(struct msghdr){.msg_iov = self->parts[i], .msg_iovlen = 3};
	}
	return (unsigned)count;
}

static bool is_as_expected(const struct receiver *self, size_t index, size_t body)
{
	return body > 0 && self->messages[index].msg_len == self->config.framing.header + body &&
	       gnuradio_measure_header(self->parts[index][1].iov_base, body) == 0;
}

/* Returns how many it took; *more if the socket may hold others. */
static size_t receive_batch(struct receiver *self, bool *more)
{
	size_t body = self->expected > 0 && make_room(self, self->expected) ? self->expected : 0;
	unsigned most = aim(self, body);
	int got = recvmmsg(self->config.fd, self->messages, most, 0, NULL);
	*more = got == (int)most;
	if (got <= 0)
		return 0;
	size_t count = (size_t)got, direct = 0;
	for (; direct < count && is_as_expected(self, direct, body); direct++)
		append(self, body, false);
	for (size_t i = direct; i < count; i++) {
		const struct iovec *parts = self->parts[i];
		size_t after_header = self->messages[i].msg_len -
				      MIN(self->messages[i].msg_len, parts[0].iov_len);
		memcpy((uint8_t *)parts[0].iov_base + parts[0].iov_len, parts[1].iov_base,
		       MIN(after_header, body));
	}
	for (size_t i = direct; i < count; i++)
		copy_datagram(self, self->slots + i * SLOT_BYTES, self->messages[i].msg_len);
	self->received += count;
	return count;
}

/* While the socket holds more, the loop gets whole blocks alone. Waking it for each batch would
 * cost a third more CPU, just when there is none to spare. */
static void hand_over_part(struct receiver *self)
{
	if (atomic_exchange(&self->block->count, self->count) != self->count)
		uv_async_send(self->config.wake);
}

static void *receive(void *argument)
{
	struct receiver *self = argument;
	pthread_setname_np(pthread_self(), "udp");
	struct pollfd sources[] = {{self->config.fd, POLLIN, 0}, {self->command_fd, POLLIN, 0}};
	for (enum command command; (command = self->command) != STOP;) {
		bool more = false;
		size_t count = receive_batch(self, &more);
		if (more)
			continue;
		hand_over_part(self);
		if (command == DRAIN)
			break;
		if (count > 0)
			usleep(GATHER_US);
		else
			poll(sources, ARRAY_LENGTH(sources), -1);
	}
	hand_over_part(self);
	self->ended = true;
	uv_async_send(self->config.wake);
	return NULL;
}

struct receiver *receiver_start(const struct receiver_config *config)
{
	struct receiver *self = memory_alloc(1, sizeof(*self));
	self->config = *config;
	self->block = config->first;
	self->slots = memory_alloc(BATCH, SLOT_BYTES);
	self->command_fd = eventfd(0, EFD_CLOEXEC);
	REQUIRE(self->command_fd >= 0 && pthread_create(&self->thread, NULL, receive, self) == 0);
	return self;
}

static void give_command(struct receiver *self, enum command command)
{
	self->command = command;
	eventfd_write(self->command_fd, 1);
}

void receiver_drain(struct receiver *receiver)
{
	receiver_count(receiver, &(struct datagram_counts){0});
	/* An instrument does not stop for us, so from here on it is as if we had gone. */
	struct sock_filter refuse = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog filter = {1, &refuse};
	receiver->refuses = setsockopt(receiver->config.fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter,
				       sizeof(filter)) == 0;
	give_command(receiver, DRAIN);
}

bool receiver_has_ended(const struct receiver *receiver)
{
	return receiver->ended;
}

void receiver_stop(struct receiver *receiver)
{
	if (receiver->joined)
		return;
	give_command(receiver, STOP);
	pthread_join(receiver->thread, NULL);
	receiver->joined = true;
}

uint64_t receiver_discard(struct receiver *receiver)
{
	REQUIRE(receiver->joined);
	uint64_t count = 0;
	while (receiver->refuses && recv(receiver->config.fd, NULL, 0, 0) >= 0)
		count++;
	return receiver->abandoned + count;
}

void receiver_destroy(struct receiver *receiver)
{
	receiver_stop(receiver);
	close(receiver->command_fd);
	close(receiver->config.fd);
	free(receiver->slots);
	free(receiver);
}

void receiver_count(struct receiver *receiver, struct datagram_counts *counts)
{
	if (receiver->command == RECEIVE)
		receiver->lost += (uint32_t)(udp_drops(receiver->config.fd) - receiver->lost);
	counts->dropped += receiver->dropped;
	counts->received += receiver->received;
	counts->lost += receiver->lost;
}
