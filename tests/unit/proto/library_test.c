/* What the end-to-end tests cannot arrange: other releases' options, and exact orders of events. */
#include <criterion/criterion.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proto/client/work.h"

static const int one = 1, another = 2; /* Their addresses stand for daemons. */

Test(options, from_an_earlier_and_a_later_release)
{
	struct {
		struct structpipe_consumer_options known;
		uint64_t added;
	} options = {{.connect = STRUCTPIPE_LIST("inproc://nobody"), .record_size = 1}, 0};
	struct structpipe_consumer *consumer;
	cr_assert_eq(
		structpipe_consumer_create_sized(&consumer, &options.known, sizeof(options), NULL),
		0);
	structpipe_consumer_destroy(consumer);
	options.added = 1;
	cr_assert_eq(
		structpipe_consumer_create_sized(&consumer, &options.known, sizeof(options), NULL),
		-ENOTSUP);

	options.known.curve.server_key = "beyond what the caller has";
	size_t earlier = offsetof(struct structpipe_consumer_options, curve);
	cr_assert_eq(structpipe_consumer_create_sized(&consumer, &options.known, earlier, NULL), 0);
	structpipe_consumer_destroy(consumer);
}

static struct piece *send_next(struct work *work, size_t limit, const void *owner, bool reference)
{
	struct piece *piece = TAILQ_FIRST(&work->waiting);
	cr_assert(work_assign(work, piece, limit, owner, reference));
	return piece;
}

Test(work, filtered_results_close_up_whatever_order_they_come_in)
{
	struct work work = {.out_size = 1, .most_results = 1};
	work_init(&work);
	char out[] = "a..bcdef.";
	work_add(&work, "123456789", 9, out, (struct structpipe_frame){0});
	struct piece *pieces[3];
	for (int i = 0; i < 3; i++)
		pieces[i] = send_next(&work, 3, &one, false);
	work_complete(&work, pieces[2], 2);
	work_complete(&work, pieces[0], 1);
	cr_assert_null(work_pop(&work));
	work_complete(&work, pieces[1], 3);
	struct job *job = work_pop(&work);
	cr_assert(job->kept == 6 && memcmp(out, "abcdef", 6) == 0);
	free(job);
}

Test(work, a_piece_that_is_cut_again_no_longer_answers_to_its_id)
{
	struct work work = {.out_size = 1, .most_results = 1};
	work_init(&work);
	char out[8];
	work_add(&work, "12345678", 8, out, (struct structpipe_frame){0});
	uint64_t id = send_next(&work, 4, &one, false)->id;
	cr_assert_eq(work_take_back_all(&work, &one, false), 1);
	cr_assert_not_null(work_find(&work, id));
	cr_assert_eq(send_next(&work, 2, &another, false)->first, 0);
	cr_assert_null(work_find(&work, id));
	work_finish(&work);
}

Test(work, a_failed_job_is_not_over_while_a_daemon_has_its_memory)
{
	struct work work = {.out_size = 1, .most_results = 1};
	work_init(&work);
	char out[6];
	struct job *job = work_add(&work, "123456", 6, out, (struct structpipe_frame){0});
	send_next(&work, 2, &one, true);
	send_next(&work, 2, &another, false);
	work_fail(&work, job, -EBADMSG, "rejected");
	cr_assert_null(work_pop(&work));
	work_take_back_all(&work, &one, true);
	cr_assert(work_pop(&work) == job && job->status == -EBADMSG);
	free(job);
}
