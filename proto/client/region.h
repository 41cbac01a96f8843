/* Memory that can be shared: a sealed memfd and our mapping of it. */
#pragma once

#include <sys/queue.h>

#include "proto/structpipe.h"

struct region {
	LIST_ENTRY(region) entry;
	int fd;
	char *base;
	size_t size;
};

LIST_HEAD(region_list, region);

/* Adds it to list. */
int region_create(struct region **region, struct region_list *list, size_t size,
		  struct structpipe_error *error);
void region_destroy(struct region *region);

/* The one that holds all of these bytes, or NULL. */
struct region *region_find(const struct region_list *list, const void *start, size_t size);
