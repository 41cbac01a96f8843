/* Carries values over from one layout to a later one of the same struct, field by field by name. */
#pragma once

#include "layout/layout.h"

/* Fails, naming the field under path and the cure, if a value could be lost. */
int layout_check_carry(const struct layout *before, const struct layout *after, const char *path,
		       struct error *error);

/* For count records, once that check has passed. What is new starts zeroed. */
void layout_carry(const struct layout *before, const void *from, const struct layout *after,
		  void *to, size_t count);
