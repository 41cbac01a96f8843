/* How the axes of a plain .npy array line up with a record. */
#pragma once

#include "base/npy.h"
#include "layout/layout.h"

/* Whether the record is nothing but pairs of floats, which complex numbers can fill. */
bool npy_shape_is_complex(const struct layout *layout);

/* The items in a row, which is the last axes that hold so many, or else the very last. */
size_t npy_shape_row(const struct npy_header *header, size_t items);

/* Fails unless a row is a record. An item has parts values: 2 if it is complex, else 1. */
int npy_shape_check(const struct npy_header *header, const struct layout *layout, size_t parts,
		    size_t *items, struct error *error);
