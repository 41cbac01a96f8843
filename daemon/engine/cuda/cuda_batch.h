/* One batch's memory on a GPU and beside it. cuda_pass.h works with it. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>

#include "engine/backend.h"
#include "engine/cpu/cpu_pass.h"
#include "engine/cuda/cuda_buffer.h"
#include "engine/cuda/cuda_fft.h"

/* A stream of records. Its buffer starts with the room for its tail. */
struct cuda_records {
	struct cuda_buffer buffer;
	cudaEvent_t tail_written;
	bool on_host, on_device; /* Where they are on this trip. */
};

/* Two marks around some of a trip's work. */
struct cuda_timer {
	cudaEvent_t start, end;
	double ns_per_record; /* Of the input, when the marks were last set. */
};

struct cuda_entries {
	struct cuda_array labels, values;
	size_t count;
};

enum waiter {
	WAITER_NONE,
	WAITER_ASLEEP,
	WAITER_ABANDONED, /* By the watchdog, which has handed the batch back. */
};

struct cuda_batch {
	struct batch batch;
	struct pass pass;
	struct cpu_pass cpu;
	struct cuda_records records[PLAN_MAX_STREAMS];
	struct cuda_fft *ffts[PLAN_MAX_GROUPS];
	/* On the device: a filter's results and flags before compaction, or a histogram's marks;
	 * and a copy of regrouped records whose place is not aligned. */
	struct cuda_buffer uncompacted, keep, scratch, realigned;
	struct cuda_buffer cuts;
	struct cuda_entries closed;          /* By the window that this trip is at. */
	struct cuda_buffer params, run_ends; /* The ends have a row for each group. */
	struct params_slot *slots;           /* Over params, one for each run. */

	/* A pass that may have to wait goes on here, so that it holds up no other. */
	cudaStream_t own_stream;
	/* A thread can sleep on the first, at the price of an interrupt. */
	cudaEvent_t done, polled_done;
	struct cuda_timer upload, download, groups[PLAN_MAX_GROUPS];
	unsigned unpolled_trips;
	atomic_uint *stalled_ticks; /* The device's, since a wait for it last ended. */

	/* On this trip. */
	cudaStream_t stream;
	bool mapped, polled, marked;
	atomic_int waiter;
};

/* On the current device. Finish it on failure too. */
int cuda_batch_init(struct cuda_batch *self, const struct backend_config *config,
		    const struct backend *backend, struct error *error);
void cuda_batch_finish(struct cuda_batch *self);

/* The pinned memory that it holds. */
size_t cuda_batch_host_bytes(const struct cuda_batch *self);

/* Whether a batch's thread may come to run the user's code. */
bool cuda_batch_uses_cpu(const struct plan *plan);
