/* Finds the place in a record that a user has named. Any thread. */
#pragma once

#include "layout/layout.h"

/* path is like "a", "a.b" or "a[2].b". whole is what an error calls the record. */
int layout_find_place(const struct layout *layout, const char *whole, const char *path,
		      struct layout_field *place, struct error *error);
