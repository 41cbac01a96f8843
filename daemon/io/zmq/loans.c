#include "io/zmq/loans.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/handle.h"
#include "base/memory.h"

struct loan {
	struct loan *_Atomic next;
	struct loans *loans;
	struct buffer *buffer;
	struct unsent charge;
	void *account;
};

struct loans {
	struct unsent unsent;
	struct unsent copied; /* Since the last loan. */
	void (*on_return)(void *context, void *account, size_t bytes);
	void *context;
	uv_async_t *wake;
	/* Shared with libzmq's threads, and kept off the loop's cache lines. */
	alignas(64) struct loan *_Atomic returned;
	atomic_bool wants_wake;
};

/* The loan that this thread is sending; libzmq letting go of it clears this. */
static _Thread_local struct loan *being_sent;

static void add(struct unsent *total, struct unsent more)
{
	total->bytes += more.bytes;
	total->records += more.records;
}

struct loans *loans_create(uv_loop_t *loop,
			   void (*returned)(void *context, void *account, size_t bytes),
			   void *context)
{
	struct loans *loans = memory_aligned(alignof(struct loans), sizeof(*loans));
	*loans = (struct loans){
		.on_return = returned, .context = context, .wake = handle_async(loop, NULL, loans)};
	return loans;
}

void loans_destroy(struct loans *loans)
{
	if (loans == NULL)
		return;
	REQUIRE(loans_collect(loans, false).bytes == 0);
	handle_close(loans->wake);
	free(loans);
}

struct unsent loans_collect(struct loans *loans, bool wake)
{
	if (wake)
		loans->wants_wake = true;
	struct loan *next =
		loans->returned != NULL ? atomic_exchange(&loans->returned, NULL) : NULL;
	for (struct loan *loan; (loan = next) != NULL;) {
		next = loan->next;
		loans->unsent.bytes -= loan->charge.bytes;
		loans->unsent.records -= loan->charge.records;
		if (loan->account != NULL)
			loans->on_return(loans->context, loan->account, loan->charge.bytes);
		buffer_put(loan->buffer);
		free(loan);
	}
	return loans->unsent;
}

struct unsent loans_unsent(const struct loans *loans)
{
	return loans->unsent;
}

/* Any thread, and also for messages that libzmq drops. */
static void on_released(void *data UNUSED, void *hint)
{
	struct loan *loan = hint;
	if (loan == being_sent) {
		being_sent = NULL;
		return;
	}
	/* Pairs with the store in loans_begin: libzmq's own ordering is invisible to tools. */
	struct loan *head = atomic_load_explicit(&loan->next, memory_order_acquire);
	struct loans *loans = loan->loans;
	do
		atomic_store_explicit(&loan->next, head, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&loans->returned, &head, loan));
	if (loans->wants_wake && atomic_exchange(&loans->wants_wake, false))
		uv_async_send(loans->wake);
}

struct loan *loans_begin(struct loans *loans, struct buffer *buffer, size_t size, zmq_msg_t *frame)
{
	struct loan *loan = malloc(sizeof(*loan));
	REQUIRE(loan != NULL &&
		zmq_msg_init_data(frame, buffer->data, size, on_released, loan) == 0);
	loan->loans = loans;
	loan->buffer = buffer;
	being_sent = loan;
	atomic_store_explicit(&loan->next, NULL, memory_order_release);
	return loan;
}

bool loans_end(struct loan *loan, struct unsent charge, void *account)
{
	if (being_sent != loan) {
		free(loan);
		return false;
	}
	being_sent = NULL;
	struct loans *loans = loan->loans;
	add(&charge, loans->copied);
	add(&loans->unsent, charge);
	loans->copied = (struct unsent){0};
	loan->charge = charge;
	loan->account = account;
	buffer_hold(loan->buffer);
	return true;
}

void loans_note_copy(struct loans *loans, struct unsent charge)
{
	add(&loans->copied, charge);
}
