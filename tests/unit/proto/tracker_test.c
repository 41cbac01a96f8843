#include <criterion/criterion.h>

#include "proto/tracker.h"

#define RECORDS 10 /* In each message. */

static struct tracker *tracker;

static void set_up(void)
{
	tracker = tracker_create();
}

static void tear_down(void)
{
	tracker_destroy(tracker);
}

TestSuite(tracker, .init = set_up, .fini = tear_down);

static struct tracker_finding note(enum wire_kind kind, uint64_t run, uint16_t stream,
				   uint64_t number)
{
	struct wire_sequence sequence = {kind, stream, run, number, number * RECORDS};
	return tracker_note(tracker, &sequence, kind == WIRE_END ? 0 : RECORDS);
}

Test(tracker, gaps_and_a_lost_tail_are_counted)
{
	note(WIRE_SEQUENCE, 7, 0, 0);
	cr_assert_eq(note(WIRE_SEQUENCE, 7, 0, 1).missing_messages, 0);
	struct tracker_finding gap = note(WIRE_SEQUENCE, 7, 0, 4);
	cr_assert(gap.missing_messages == 2 && gap.missing_records == 20);
	cr_assert_eq(note(WIRE_END, 7, 0, 6).missing_records, 10);
}

Test(tracker, joining_late_is_not_loss)
{
	struct tracker_finding first = note(WIRE_SEQUENCE, 7, 0, 5);
	cr_assert(first.earlier_records == 50 && first.missing_records == 0);
}

Test(tracker, a_straggler_does_not_move_the_stream_back)
{
	note(WIRE_SEQUENCE, 7, 0, 0);
	note(WIRE_SEQUENCE, 7, 0, 2);
	cr_assert(note(WIRE_SEQUENCE, 7, 0, 1).out_of_order);
	cr_assert_eq(note(WIRE_SEQUENCE, 7, 0, 3).missing_messages, 0);
}

Test(tracker, it_ends_with_the_last_stream)
{
	cr_assert_not(tracker_ended(tracker));
	note(WIRE_SEQUENCE, 7, 1, 0);
	note(WIRE_SEQUENCE, 7, UINT16_MAX, 0);
	cr_assert_eq(note(WIRE_END, 7, 1, 1).missing_messages, 0);
	cr_assert_not(tracker_ended(tracker));
	note(WIRE_END, 7, UINT16_MAX, 1);
	cr_assert(tracker_ended(tracker));
}

Test(tracker, a_new_run_tells_whether_the_last_one_ended)
{
	note(WIRE_SEQUENCE, 7, 0, 3);
	struct tracker_finding restart = note(WIRE_SEQUENCE, 8, 0, 0);
	cr_assert(restart.cut_short && !restart.out_of_order);
	note(WIRE_END, 8, 0, 1);
	cr_assert_not(note(WIRE_SEQUENCE, 9, 0, 0).cut_short);
}

Test(tracker, records_that_a_later_daemon_filtered_or_regrouped_are_no_gap)
{
	static const uint64_t received[] = {3, 0, 30, RECORDS};
	for (uint64_t i = 0; i < 4; i++) {
		struct wire_sequence sequence = {WIRE_SEQUENCE, 0, 7, i, i * RECORDS};
		struct tracker_finding found = tracker_note(tracker, &sequence, received[i]);
		cr_assert(!found.out_of_order && found.missing_records == 0);
	}
	cr_assert_eq(note(WIRE_END, 7, 0, 5).missing_messages, 1);
}
