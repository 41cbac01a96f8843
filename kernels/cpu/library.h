/* What the daemon and a transform's shared library agree on. Plain C without includes. */
#pragma once

/* Calls of a step that keeps something, in the order in which they are made. */
struct structpipe_visits {
	/* For the record with the number first, and on from there. */
	const void *in;
	void *out;
	unsigned char *keep;
	unsigned long first, position;

	const void *params;
	const unsigned *records; /* By number. */
	void *const *values;     /* Each one's cells. */
	unsigned long count;
};

struct structpipe_step {
	/* Makes the calls for count records, a stride apart, of which the first has this position.
	 * in and out may have any alignment unless there is a history, params has that of Params,
	 * and every byte of out is written. A filter writes every result in its place and sets
	 * keep[i] to 0 or 1; the other forms ignore keep. This is user code: run it under a guard.
	 */
	void (*run)(const void *in, void *out, unsigned char *keep, unsigned long count,
		    const void *params, unsigned long position);
	/* Filters only. Copies the results whose keep[i] is 1, in order, and returns how many they
	 * are. to may be from, and has room for count. */
	unsigned long (*compact)(void *to, const void *from, const unsigned char *keep,
				 unsigned long count);

	/* For a step that keeps something. A histogram's run makes its marks; any other such step
	 * has visit in place of run. The last two are user code. */
	void (*label)(const void *in, unsigned long *labels, unsigned long count);
	void (*visit)(const struct structpipe_visits *visits);
	void (*merge)(void *into, const void *later); /* A whole value. */
	unsigned long in_align, out_align, cell_align;
};

/* The library's one export, under the name structpipe_library. */
struct structpipe_library {
	const struct structpipe_step *const *steps; /* NULL where there is no function. */
	void (*defaults)(void *params);             /* NULL if the file has none. */
	/* Compiled code takes for granted that a bool holds 0 or 1, and a producer may send any
	 * byte. These put that right, and are NULL where there is no bool. */
	void (*mend_input)(void *records, unsigned long count);
	void (*mend_params)(void *params);
	unsigned long params_align;

	/* Set by the daemon. Returns page-aligned memory that is the calling thread's until its
	 * next call, or NULL. */
	void *(*scratch)(unsigned long size);
};
