/* Single values as a NumPy array holds them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A plain type, such as '<f4'. */
struct npy_scalar {
	char kind; /* 'b' (bool), 'i', 'u' or 'f'; a column may have any of NumPy's. */
	size_t size;
	bool big_endian;
};

/* True for a bool, an integer, or a float of 2, 4 or 8 bytes. */
bool npy_is_number(const struct npy_scalar *scalar);

/* One number, at any alignment. A long double holds each of them exactly. */
long double npy_read_scalar(const struct npy_scalar *scalar, const void *bytes);

/* One string of kind 'S' or 'U', the latter as UTF-8. The caller frees it. */
char *npy_read_text(const struct npy_scalar *scalar, const void *bytes);
