/* The header of a NumPy .npy file, versions 1 to 3. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAX_RANK 32
#define NPY_PREAMBLE_SIZE 12 /* Enough of a file to tell the size of its header. */

/* A plain number type, such as '<f4'. */
struct npy_scalar {
	char kind; /* 'b' (bool), 'i', 'u' or 'f'; a column may have any of NumPy's. */
	size_t size;
	bool big_endian;
};

struct npy_header {
	/* The dtype as Python source, inside the parsed bytes and with no NUL after it: a quoted
	 * string, or a list for a structured array. */
	const char *descr;
	size_t descr_length;
	bool fortran_order;
	size_t rank;
	size_t shape[NPY_MAX_RANK];
	size_t count;       /* The product of shape. */
	size_t data_offset; /* From the start of the file. */
};

bool npy_has_magic(const void *bytes, size_t size);

/* bytes is the start of a file, and may be anything. The data need not be there. If the header
 * is cut short, this fails but sets data_offset, given NPY_PREAMBLE_SIZE bytes. */
int npy_parse_header(const void *bytes, size_t size, struct npy_header *header,
		     struct error *error);

/* False unless the dtype is a bool, an integer, or a float of 2, 4 or 8 bytes. */
bool npy_parse_scalar(const char *descr, size_t length, struct npy_scalar *scalar);

/* One value, at any alignment. A long double holds each of them exactly. */
long double npy_read_scalar(const struct npy_scalar *scalar, const void *bytes);

/* One value of an array's item. */
struct npy_column {
	char *name; /* "pose.position[0]"; empty for a plain dtype. */
	size_t offset;
	struct npy_scalar type;
};

struct npy_columns {
	struct npy_column *items;
	size_t count;
	size_t item_size; /* With padding. */
};

/* Lists the header's dtype, of up to limit values. Finish the list even on failure. */
int npy_list_columns(const struct npy_header *header, size_t limit, struct npy_columns *columns,
		     struct error *error);
void npy_finish_columns(struct npy_columns *columns);
