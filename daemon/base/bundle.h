/* Files inside the binary, which packaging/bundle.py has put there: the examples with their sample
 * data, and the live page. */
#pragma once

#include <stddef.h>

struct bundled_file {
	const char *path; /* "examples/lidar/lidar.c", "page/index.html". */
	const char *bytes;
	size_t size;
};

/* In the order of their paths. Ends with a NULL path. */
extern const struct bundled_file bundled_files[];
