/* Puts the embedded sources where the C compiler can read them. */
#pragma once

#include "base/error.h"

/* Writes cpu/, libc/ and transforms/ into an empty folder, and in include/ a stand-in for each
 * system header that a transform may name. */
int headers_unpack(const char *folder, struct error *error);

/* Fails, listing the shipped transforms, unless name is one of them. */
int headers_check_shipped(const char *name, struct error *error);
