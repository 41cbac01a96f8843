/* The sources that are compiled at run time, as text inside the binary. */
#pragma once

#include <string.h>

struct embedded_file {
	const char *path; /* Under kernels/: "cpu/loop.h". */
	const char *text;
};

/* Ends with a NULL path. */
extern const struct embedded_file embedded_files[];

/* The rest of the file's path if it lies in folder ("cpu/"), else NULL. */
static inline const char *embedded_name_in(const struct embedded_file *file, const char *folder)
{
	size_t length = strlen(folder);
	return strncmp(file->path, folder, length) == 0 ? file->path + length : NULL;
}
