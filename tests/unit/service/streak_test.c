#include <criterion/criterion.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/util.h"
#include "service/landing.h"
#include "service/streak.h"

#define LARGE (200 * KIB)
#define SMALL KIB
#define NOTHING 0

static struct streak streak;
/* When messages are said to be read. While it is ahead of the real clock, there are no gaps. */
static uint64_t now;
static uint64_t interval = LARGE / 4; /* 4 GB/s. */

static void open_area(void)
{
	if (!LANDING_POSSIBLE)
		cr_skip_test("this build does not define malloc, so there is no landing area");
	cr_assert_not_null(landing_open((void (*)(void))zmq_msg_init_size, 4 * MIB, false).memory);
}

TestSuite(streak, .timeout = 120);

/* Reads a message of two frames while a frame of the next is arriving. */
static bool note(size_t payload, size_t trailer, size_t arriving)
{
	const size_t sizes[] = {payload, trailer, arriving};
	zmq_msg_t frames[ARRAY_LENGTH(sizes)];
	for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++)
		cr_assert_eq(zmq_msg_init_size(&frames[i], sizes[i]), 0);
	now += interval;
	bool in_streak = streak_note(&streak, &(struct message){.frames = frames, .count = 2}, now);
	for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++)
		zmq_msg_close(&frames[i]);
	return in_streak;
}

/* From a length of 0. */
static void build_streak(void)
{
	for (int i = 1; i < STREAK_MESSAGES; i++)
		cr_assert_not(note(LARGE, SMALL, LARGE), "message %d", i);
	cr_assert(note(LARGE, SMALL, LARGE));
	cr_assert(note(LARGE, LARGE, LARGE));
}

static void start_streak(void)
{
	open_area();
	now = clock_now() + 3600 * NS_PER_S;
	cr_assert_not(note(LARGE, SMALL, LARGE));
	build_streak();
}

static void check_no_streak(void)
{
	for (int i = 0; i < 4 * STREAK_MESSAGES; i++)
		cr_assert_not(note(LARGE, SMALL, LARGE), "message %d", i);
}

Test(streak, gaps_end_it)
{
	start_streak();
	now = 0;
	cr_assert(note(LARGE, SMALL, LARGE));
	check_no_streak();
}

Test(streak, it_outlasts_a_hiccup_but_not_a_slow_link)
{
	start_streak();
	now += 500 * NS_PER_US;
	cr_assert(note(LARGE, SMALL, LARGE));
	now += 2 * NS_PER_MS;
	interval = LARGE; /* 1 GB/s. */
	check_no_streak();
}

Test(streak, a_small_message_ends_it)
{
	start_streak();
	cr_assert_not(note(SMALL, SMALL, LARGE));
	build_streak();
}

Test(streak, a_message_with_none_behind_it_does_not_wait)
{
	start_streak();
	cr_assert_not(note(LARGE, SMALL, NOTHING));
	cr_assert_not(note(LARGE, LARGE, NOTHING), "its own trailer is not another message");
	cr_assert(note(LARGE, SMALL, LARGE));
}
