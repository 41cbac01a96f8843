/* A layout as JSON that says all of it, as docs/state-file.md describes. Any thread. */
#pragma once

#include <jansson.h>

#include "layout/layout.h"

/* The caller owns the reference. */
json_t *layout_to_json(const struct layout *layout);

/* NULL unless it is a layout that a C type could have, so json may come from anywhere. */
struct layout *layout_from_json(json_t *json);
