/* What the host and the kernel agree on. Plain C without includes, which NVRTC lacks. */
#pragma once

/* The kernel's one argument. Pointers are ones that the GPU can use; in and out have their types'
 * alignment, and run at full speed when it is also 16 bytes. */
struct kernel_launch {
	const void *in;
	void *out;
	unsigned char *keep; /* Filters only: a 0 or 1 for each record. */
	const void *params;  /* An array of Params, one for each run. */
	/* A run is consecutive records that share parameters, and ends before record run_ends[i].
	 * With fewer than two runs this is not read. */
	const unsigned *run_ends;
	unsigned run_count;
	unsigned count;   /* Records. The element form takes under 2^31 elements in all. */
	unsigned on_host; /* A hint: 1 if in is pinned host memory. */
};

/* How to launch it: a block of threads covers block_items items. */
struct kernel_shape {
	unsigned threads;
	unsigned block_items;
	unsigned record_items; /* 1, or the elements in an output record. */
};
