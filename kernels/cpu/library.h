/* What the daemon and a transform's shared library agree on. Plain C without includes. */
#pragma once

/* The library's one export, under the name structpipe_library. */
struct structpipe_library {
	/* transform_run_fn and transform_compact_fn. */
	void (*run)(const void *in, void *out, unsigned char *keep, unsigned long count,
		    const void *params);
	unsigned long (*compact)(void *records, const unsigned char *keep, unsigned long count);
	void (*defaults)(void *params);    /* NULL if the file has none. */
	void (*mend_params)(void *params); /* NULL if they have no bool. */
	unsigned long in_align, out_align, params_align;

	/* Set by the daemon. Returns page-aligned memory that is the calling thread's until its
	 * next call, or NULL. */
	void *(*scratch)(unsigned long size);
};
