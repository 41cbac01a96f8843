#include <criterion/criterion.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/util.h"
#include "build_config.h"
#include "service/landing.h"
#include "service/streak.h"

#define LARGE (200 * KIB)
#define SMALL KIB
#define NOTHING 0

/* When a message is said to be read, which decides whether the next one comes after a gap. */
#define LONG_AGO 0
#define LATER (clock_now() + 3600 * NS_PER_S)

static struct streak streak;

static void open_area(void)
{
	if (SANITIZED)
		cr_skip_test("a sanitizer has its own malloc, so there is no landing area");
	cr_assert_not_null(landing_open((void (*)(void))zmq_msg_init_size, 4 * MIB, false).memory);
}

TestSuite(streak, .timeout = 120);

/* Reads a message of two frames while a frame of the next is arriving. */
static bool note(size_t payload, size_t trailer, size_t arriving, uint64_t now)
{
	const size_t sizes[] = {payload, trailer, arriving};
	zmq_msg_t frames[ARRAY_LENGTH(sizes)];
	for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++)
		cr_assert_eq(zmq_msg_init_size(&frames[i], sizes[i]), 0);
	bool in_streak = streak_note(&streak, &(struct message){.frames = frames, .count = 2}, now);
	for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++)
		zmq_msg_close(&frames[i]);
	return in_streak;
}

/* From a length of 0. */
static void build_streak(void)
{
	for (int i = 1; i < STREAK_MESSAGES; i++)
		cr_assert_not(note(LARGE, SMALL, LARGE, LATER), "message %d", i);
	cr_assert(note(LARGE, SMALL, LARGE, LATER));
	cr_assert(note(LARGE, LARGE, LARGE, LATER));
}

static void start_streak(void)
{
	open_area();
	cr_assert_not(note(LARGE, SMALL, LARGE, LATER));
	build_streak();
}

Test(streak, a_gap_ends_it)
{
	start_streak();
	cr_assert(note(LARGE, SMALL, LARGE, LONG_AGO));
	cr_assert_not(note(LARGE, SMALL, LARGE, LATER));
	build_streak();
}

Test(streak, a_small_message_ends_it)
{
	start_streak();
	cr_assert_not(note(SMALL, SMALL, LARGE, LATER));
	build_streak();
}

Test(streak, a_message_with_none_behind_it_does_not_wait)
{
	start_streak();
	cr_assert_not(note(LARGE, SMALL, NOTHING, LATER));
	cr_assert_not(note(LARGE, LARGE, NOTHING, LATER), "its own trailer is not another message");
	cr_assert(note(LARGE, SMALL, LARGE, LATER));
}
