/* The header of a NumPy .npy file, versions 1 to 3. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/npy_value.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAX_RANK 32
#define NPY_PREAMBLE_SIZE 12 /* Enough of a file to tell the size of its header. */

struct npy_header {
	/* The dtype as Python source, inside the parsed bytes and with no NUL after it: a quoted
	 * string, or a list for a structured array. */
	const char *descr;
	size_t descr_length;
	bool is_latin1; /* Or else UTF-8. */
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

/* One value of an array's item. */
struct npy_column {
	char *name; /* "pose.position[0]", in UTF-8; empty for a plain dtype. */
	size_t offset;
	struct npy_scalar type;
};

struct npy_columns {
	struct npy_column *items;
	size_t count;
	size_t item_size; /* With padding. */
};

/* Lists the header's dtype, of up to limit values. After them come the parts of each complex number
 * z, as floats: z.re and z.im, z.real and z.imag, z[0] and z[1]. Finish the list even on failure.
 */
int npy_list_columns(const struct npy_header *header, size_t limit, struct npy_columns *columns,
		     struct error *error);
void npy_finish_columns(struct npy_columns *columns);
