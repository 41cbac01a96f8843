/* A record as a JSON object. Any thread. */
#pragma once

#include <stdio.h>

#include "layout/layout.h"

/* One line, with its newline. */
void json_record_write(const struct layout *layout, const void *record, FILE *out);
