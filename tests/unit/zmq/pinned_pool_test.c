#include <criterion/criterion.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zmq.h>

#include "base/util.h"
#include "io/zmq/pinned_pool.h"

#define BLOCKS 4
#define BLOCK_BYTES (512 * KIB)
#define LARGE (BLOCK_BYTES - KIB) /* libzmq puts a header before the bytes. */
#define HALF (BLOCK_BYTES / 2 - KIB)

TestSuite(pinned_pool, .timeout = 120);

static zmq_msg_t held[BLOCKS];

static void open_area(void (*function)(void), bool patient)
{
	if (!PINNED_POOL_POSSIBLE)
		cr_skip_test("this build does not define malloc, so there is no pinned pool");
	struct pinned_pool area = pinned_pool_open(function, BLOCKS * BLOCK_BYTES, patient);
	cr_assert(area.memory != NULL && area.size == BLOCKS * BLOCK_BYTES);
}

static bool lands(zmq_msg_t *message, size_t size)
{
	REQUIRE(zmq_msg_init_size(message, size) == 0);
	return pinned_pool_holds(zmq_msg_data(message));
}

static bool would_land(size_t size)
{
	zmq_msg_t message;
	bool landed = lands(&message, size);
	zmq_msg_close(&message);
	return landed;
}

static void fill(int block)
{
	cr_assert(lands(&held[block], LARGE));
	memset(zmq_msg_data(&held[block]), block, LARGE);
}

static void open_and_fill(bool patient)
{
	open_area((void (*)(void))zmq_msg_init_size, patient);
	for (int i = 0; i < BLOCKS; i++)
		fill(i);
}

static bool is_all(const unsigned char *bytes, size_t size, int value)
{
	return bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0;
}

Test(pinned_pool, only_the_large_messages_of_libzmq_land)
{
	open_area((void (*)(void))zmq_msg_init_size, false);
	cr_assert(would_land(128 * KIB) && would_land(LARGE));
	cr_assert_not(would_land(100 * KIB));
	cr_assert_not(would_land(BLOCK_BYTES + 1));
	void *volatile ours = malloc(LARGE);
	cr_assert_not(pinned_pool_holds(ours));
	free(ours);
}

Test(pinned_pool, nothing_lands_once_the_area_is_closed)
{
	open_area((void (*)(void))zmq_msg_init_size, true);
	void *area = pinned_pool_open(NULL, 0, false).memory;
	pinned_pool_close();
	cr_assert_not(would_land(LARGE));
	cr_assert_eq(msync(area, BLOCK_BYTES, MS_ASYNC), -1, "it is still mapped");
}

Test(pinned_pool, a_full_area_is_passed_over_and_its_gaps_are_used_again)
{
	open_and_fill(false);
	cr_assert_not(would_land(HALF));

	void *gap = zmq_msg_data(&held[1]);
	zmq_msg_close(&held[1]);
	zmq_msg_t halves[2];
	cr_assert(lands(&halves[0], HALF));
	cr_assert_eq(zmq_msg_data(&halves[0]), gap);
	cr_assert_not(would_land(LARGE));
	cr_assert(lands(&halves[1], HALF));
	for (int i = 0; i < 2; i++) {
		memset(zmq_msg_data(&halves[i]), 0xff, HALF);
		zmq_msg_close(&halves[i]);
	}
	fill(1);
	for (int i = 0; i < BLOCKS; i++)
		cr_assert(is_all(zmq_msg_data(&held[i]), LARGE, i));
}

/* libzmq never resizes a message, so this takes the block from under one. */
Test(pinned_pool, realloc_moves_a_block_out)
{
	open_area((void (*)(void))zmq_msg_init_size, false);
	unsigned char *area = pinned_pool_open(NULL, 0, false).memory;
	const size_t sizes[] = {4 * MIB, 10 * KIB};
	for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
		cr_assert(lands(&held[i], LARGE));
		unsigned char *bytes = zmq_msg_data(&held[i]);
		size_t header = (size_t)(bytes - area);
		cr_assert_lt(header, KIB, "the last block was not given back");
		memset(bytes, 7, LARGE);
		unsigned char *moved = realloc(pinned_pool_open(NULL, 0, false).memory, sizes[i]);
		cr_assert(moved != NULL && !pinned_pool_holds(moved));
		cr_assert(is_all(moved + header, MIN(LARGE, sizes[i] - header), 7));
		free(moved);
	}
}

Test(pinned_pool, a_wait_for_room_ends_without_any)
{
	open_and_fill(true);
	pinned_pool_reserve();
	cr_assert_not(would_land(LARGE));
}

static void *try_to_land(void *landed)
{
	*(bool *)landed = would_land(LARGE);
	return NULL;
}

static bool would_land_elsewhere(void)
{
	pthread_t thread;
	bool landed = false;
	cr_assert_eq(pthread_create(&thread, NULL, try_to_land, &landed), 0);
	pthread_join(thread, NULL);
	return landed;
}

Test(pinned_pool, a_reserved_block_is_its_threads_until_it_is_used_or_cancelled)
{
	open_and_fill(true);
	zmq_msg_close(&held[1]);
	pinned_pool_reserve();
	cr_assert_not(would_land_elsewhere());
	cr_assert(would_land(LARGE));

	pinned_pool_reserve();
	cr_assert(would_land(HALF));
	cr_assert(would_land_elsewhere());

	pinned_pool_reserve();
	cr_assert_not(would_land_elsewhere());
	pinned_pool_cancel();
	cr_assert(would_land_elsewhere());
}

struct waiter {
	pthread_t thread;
	_Atomic pid_t id;
	atomic_bool done;
	bool landed;
	zmq_msg_t message;
};

static void *allocate(void *argument)
{
	struct waiter *waiter = argument;
	would_land(HALF);
	waiter->id = gettid();
	pinned_pool_reserve();
	waiter->landed = lands(&waiter->message, HALF);
	waiter->done = true;
	return NULL;
}

static bool is_asleep(pid_t id)
{
	char text[256];
	snprintf(text, sizeof(text), "/proc/self/task/%d/stat", id);
	FILE *file = fopen(text, "re");
	if (file == NULL)
		return false;
	bool asleep = fgets(text, sizeof(text), file) != NULL && strstr(text, ") S ") != NULL;
	fclose(file);
	return asleep;
}

/* A busy machine can outlast a waiter's patience, so it has many tries. */
Test(pinned_pool, a_waiter_gets_the_room_that_is_freed)
{
	open_and_fill(true);
	struct waiter waiter = {0};
	for (int try = 0; try < 200 && !waiter.landed; try++) {
		waiter = (struct waiter){0};
		cr_assert_eq(pthread_create(&waiter.thread, NULL, allocate, &waiter), 0);
		while (!waiter.done && !is_asleep(waiter.id))
			sched_yield();
		zmq_msg_close(&held[2]);
		pthread_join(waiter.thread, NULL);
		zmq_msg_close(&waiter.message);
		fill(2);
	}
	cr_assert(waiter.landed);
}

/* What the kernel says of the mapping that holds the middle of a new message. */
static bool is_advised_huge(size_t size)
{
	zmq_msg_t message;
	cr_assert(!lands(&message, size));
	uintptr_t middle = (uintptr_t)zmq_msg_data(&message) + size / 2;
	FILE *file = fopen("/proc/self/smaps", "re");
	cr_assert_not_null(file);
	bool inside = false, advised = false;
	for (char line[512], *rest; fgets(line, sizeof(line), file) != NULL;) {
		uintptr_t start = strtoul(line, &rest, 16);
		if (*rest == '-')
			inside = start <= middle && middle < strtoul(rest + 1, NULL, 16);
		else if (inside && strstr(line, "VmFlags:") == line)
			advised = strstr(line, " hg") != NULL;
	}
	fclose(file);
	zmq_msg_close(&message);
	return advised;
}

Test(pinned_pool, a_message_too_large_for_malloc_to_keep_asks_for_huge_pages)
{
	if (!PINNED_POOL_POSSIBLE || access("/sys/kernel/mm/transparent_hugepage", F_OK) != 0)
		cr_skip_test("needs our own malloc, and a kernel with transparent huge pages");
	cr_assert(!is_advised_huge(15 * MIB));
	cr_assert(is_advised_huge(16 * MIB));
	cr_assert(is_advised_huge(64 * MIB));
}
