/* Large reads of a regular file, on several threads. One thread copies from the page cache at a
 * fraction of the rate at which a large machine transforms. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct spread_read;

/* NULL if so many cores leave none to spare. */
struct spread_read *spread_read_create(int fd, size_t cores);
void spread_read_destroy(struct spread_read *self);

/* Whether it got every byte. It leaves the file's position alone, and declines a small read. */
bool spread_read(struct spread_read *self, void *bytes, size_t size, uint64_t offset);
