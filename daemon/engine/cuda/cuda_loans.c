#include "engine/cuda/cuda_loans.h"

#include <stdlib.h>

#include "base/memory.h"
#include "engine/cuda/cuda_check.h"

enum loan_state {
	LOAN_IN,
	LOAN_OUT,
	LOAN_ORPHANED, /* Whoever gives it back frees it. */
};

struct cuda_loan {
	struct job_loan loan;
	atomic_int state;
	struct cuda_buffer buffer;
};

static void free_unpinned(struct cuda_loan *self)
{
	memory_unmap(self->buffer.host, self->buffer.size);
	free(self);
}

static void give_back(struct job_loan *loan)
{
	struct cuda_loan *self = CONTAINER_OF(loan, struct cuda_loan, loan);
	if (atomic_exchange(&self->state, LOAN_IN) == LOAN_ORPHANED)
		free_unpinned(self);
}

void cuda_loans_init(struct cuda_loans *loans)
{
	for (size_t i = 0; i < CUDA_LOANS; i++) {
		loans->items[i] = memory_alloc(1, sizeof(struct cuda_loan));
		loans->items[i]->loan.give_back = give_back;
	}
}

void cuda_loans_finish(struct cuda_loans *loans)
{
	for (size_t i = 0; i < CUDA_LOANS; i++) {
		struct cuda_loan *loan = loans->items[i];
		if (loan->buffer.host != NULL)
			cuda_release(cudaHostUnregister(loan->buffer.host));
		if (atomic_exchange(&loan->state, LOAN_ORPHANED) == LOAN_IN)
			free_unpinned(loan);
	}
}

/* Pinning is slow, so this leaves room for the next window to be larger. */
static bool make_room(struct cuda_buffer *buffer, size_t size)
{
	if (buffer->size >= size)
		return true;
	cuda_buffer_finish(buffer);
	if (cuda_buffer_init(buffer, size + size / 4, 0) == cudaSuccess)
		return true;
	(void)cudaGetLastError(); /* Or the next launch would report it. */
	cuda_buffer_finish(buffer);
	*buffer = (struct cuda_buffer){0};
	return false;
}

bool cuda_loans_take(struct cuda_loans *loans, size_t size, struct job_results *results)
{
	for (size_t i = 0; i < CUDA_LOANS; i++) {
		struct cuda_loan *loan = loans->items[i];
		if (!atomic_compare_exchange_strong(&loan->state, &(int){LOAN_IN}, LOAN_OUT))
			continue;
		if (!make_room(&loan->buffer, size)) {
			loan->state = LOAN_IN;
			return false;
		}
		results->data = loan->buffer.host;
		results->loan = &loan->loan;
		return true;
	}
	return false;
}
