#include "proto/client/region.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "proto/support.h"

int region_create(struct region **region, struct region_list *list, size_t size,
		  struct structpipe_error *error)
{
	if (size == 0 || size > PTRDIFF_MAX / 2)
		return support_fail(error, EINVAL, "shared memory cannot have %zu bytes", size);
	struct region *made = malloc(sizeof(*made));
	if (made == NULL)
		return support_no_memory(error);
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	made->size = roundup(size, page);
	made->fd = memfd_create("structpipe", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	made->base = MAP_FAILED;
	if (made->fd >= 0 && ftruncate(made->fd, (off_t)made->size) == 0 &&
	    fcntl(made->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
		made->base =
			mmap(NULL, made->size, PROT_READ | PROT_WRITE, MAP_SHARED, made->fd, 0);
	if (made->base == MAP_FAILED) {
		int code = errno;
		if (made->fd >= 0)
			close(made->fd);
		free(made);
		return support_fail(error, code, "cannot make %zu bytes of shared memory: %s", size,
				    strerror(code));
	}
	madvise(made->base, made->size, MADV_HUGEPAGE);
	LIST_INSERT_HEAD(list, made, entry);
	*region = made;
	return 0;
}

void region_destroy(struct region *region)
{
	LIST_REMOVE(region, entry);
	munmap(region->base, region->size);
	close(region->fd);
	free(region);
}

struct region *region_find(const struct region_list *list, const void *start, size_t size)
{
	struct region *region;
	LIST_FOREACH(region, list, entry) {
		uintptr_t offset = (uintptr_t)start - (uintptr_t)region->base;
		if (offset < region->size && size <= region->size - offset)
			return region;
	}
	return NULL;
}
