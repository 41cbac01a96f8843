/* Whole files, folders and paths. These calls block. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

/* Bytes from malloc, with a NUL after the last one so that text is also a string. */
struct blob {
	char *data;
	size_t size;
};

/* A file over limit bytes is -EFBIG. The caller frees blob->data. */
int file_read(const char *path, size_t limit, struct blob *blob, struct error *error);

/* Writes all of data, or returns a negative errno. */
int file_write_all(int fd, const void *data, size_t size);

/* Makes a file that must not exist yet. A failure leaves none behind. */
int file_create(const char *path, mode_t mode, const void *data, size_t size, struct error *error);

/* Makes a folder and its missing parents. */
int file_make_folder(const char *path, mode_t mode, struct error *error);

/* path if it is absolute or folder is NULL, else folder/path. The caller frees it. */
char *file_resolve(const char *folder, const char *path);

/* That name in the folder of path. The caller frees it. */
char *file_beside(const char *path, const char *name);

/* That name in the folder of the program or library that this code is in. The caller frees it. */
char *file_beside_us(const char *name);

/* Unlike realpath, it follows a link to a file that does not exist yet. The caller frees it. */
char *file_follow_links(const char *path);

/* Gives a file the owner and mode of the one that it will replace, as far as it can. */
void file_inherit_rights(int fd, const char *path);
