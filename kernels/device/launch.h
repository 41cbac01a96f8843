/* What the host and the kernel agree on. Plain C without includes, which NVRTC lacks. */
#pragma once

/* The kernel's argument. Pointers are ones that the GPU can use; in and out have their types'
 * alignment, and run at full speed when it is also 16 bytes. */
struct kernel_launch {
	const void *in; /* The first record that gets a call. */
	void *out;
	unsigned char *keep; /* Filters only: a 0 or 1 for each call. */
	const void *params;  /* An array of Params, one for each run. */
	/* A run is consecutive records that share parameters, and ends before record run_ends[i].
	 * With fewer than two runs this is not read. */
	const unsigned *run_ends;
	/* Of the first record. In halves that lie apart, because compile/gpu/ptx_values.c takes any
	 * 64 bits of this struct for an aligned address. */
	unsigned position_low;
	unsigned run_count;
	unsigned count; /* Records that get a call; under 2^31 calls or elements in all. */
	unsigned position_high;
};

#define CELLS_SPAN 16U
#define CELLS_THREADS 128
#define CELLS_EXPIRED 0x80000000U

/* The other argument of the kernels of a step that keeps something. */
struct cells_launch {
	void *values; /* Of the entries. */
	void *parts;  /* With merge: room for a value for each span but the first. */
	/* The launch's records, by number, in the order of their entries; with CELLS_EXPIRED if the
	 * state starts afresh. */
	const unsigned *records, *entries;
	unsigned count;
};

/* How to launch it: a block of threads takes a piece of piece_items items at a time. */
struct kernel_shape {
	unsigned threads;
	unsigned piece_items;
	unsigned record_items; /* The calls for a record, or the elements of its result. */
};
