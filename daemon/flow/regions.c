#include "flow/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/table.h"
#include "base/text.h"

struct region {
	struct table_entry entry; /* Listed while it is mapped and not detached. */
	uint8_t token[WIRE_TOKEN_SIZE];
	struct regions *regions;
	void *owner; /* NULL once that is forgotten. */
	const struct region_callbacks *callbacks;
	LIST_ENTRY(region) link;
	size_t users; /* The owner until it detaches, the mapping under way, and each span. */
	bool listed, detached;

	uv_work_t work;
	int fd;
	dev_t device;
	ino_t inode;
	size_t size;
	unsigned char *memory;
	char *failure;
};

struct regions {
	uv_loop_t *loop;
	struct engine *engine;
	const struct shared_memory_settings *settings;
	struct table tokens;
	LIST_HEAD(, region) alive; /* Those being unmapped too. */
	struct region_totals totals;
	void (*closed)(void *context); /* Set once it is closing. */
	void *context;
};

struct regions *regions_create(uv_loop_t *loop, struct engine *engine,
			       const struct shared_memory_settings *settings)
{
	struct regions *regions = memory_alloc(1, sizeof(*regions));
	*regions = (struct regions){.loop = loop, .engine = engine, .settings = settings};
	return regions;
}

void regions_close(struct regions *regions, void (*closed)(void *context), void *context)
{
	if (regions != NULL && !LIST_EMPTY(&regions->alive)) {
		regions->closed = closed;
		regions->context = context;
		return;
	}
	if (regions != NULL)
		table_finish(&regions->tokens, NULL);
	free(regions);
	closed(context);
}

static void unmap(uv_work_t *work)
{
	struct region *region = work->data;
	if (region->memory == NULL)
		return;
	engine_unpin(region->regions->engine, region->memory);
	munmap(region->memory, region->size);
}

static void on_unmapped(uv_work_t *work, int status UNUSED)
{
	struct region *region = work->data;
	struct regions *regions = region->regions;
	LIST_REMOVE(region, link);
	if (region->owner != NULL)
		region->callbacks->unmapped(region->owner);
	free(region->failure);
	free(region);
	if (regions->closed != NULL)
		regions_close(regions, regions->closed, regions->context);
}

static void release(struct region *region)
{
	if (--region->users > 0)
		return;
	struct regions *regions = region->regions;
	regions->totals.count--;
	regions->totals.bytes -= region->size;
	REQUIRE(uv_queue_work(regions->loop, &region->work, unmap, on_unmapped) == 0);
}

static void detach(struct region *region)
{
	if (region->detached)
		return;
	if (region->listed)
		table_remove(&region->regions->tokens, &region->entry);
	region->detached = true;
	release(region);
}

static void map(uv_work_t *work)
{
	struct region *region = work->data;
	struct error error;
	void *memory = mmap(NULL, region->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
			    region->fd, 0);
	int rc = memory == MAP_FAILED
			 ? error_errno(&error, "cannot map the region for reading and writing")
			 : engine_pin(region->regions->engine, memory, region->size, &error);
	close(region->fd);
	if (rc == 0) {
		region->memory = memory;
		return;
	}
	if (memory != MAP_FAILED)
		munmap(memory, region->size);
	region->failure = memory_strdup(error.text);
}

static void on_mapped(uv_work_t *work, int status UNUSED)
{
	struct region *region = work->data;
	if (!region->detached && region->memory != NULL) {
		table_insert(&region->regions->tokens, &region->entry);
		region->listed = true;
		region->callbacks->attached(region->owner, region->token, NULL);
	} else if (!region->detached) {
		detach(region);
		region->callbacks->attached(region->owner, NULL, region->failure);
	}
	release(region);
}

/* Were it to shrink, a read of the lost pages would kill the daemon. */
static int check_file(const struct regions *regions, int fd, struct stat *file, struct error *error)
{
	int seals = fcntl(fd, F_GET_SEALS);
	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, file) != 0)
		return error_set(error, EINVAL,
				 "a region must be a memfd sealed with F_SEAL_SHRINK");
	if (file->st_size == 0)
		return error_set(error, EINVAL, "the region is empty");
	const struct shared_memory_settings *limits = regions->settings;
	if (regions->totals.count >= (size_t)limits->max_regions)
		return error_set(error, ENOSPC,
				 "%zu regions are attached, which is shared_memory.max_regions",
				 regions->totals.count);
	if ((size_t)file->st_size > limits->max_size - regions->totals.bytes)
		return error_set(error, ENOSPC,
				 "a region of %s beside the %s attached is over "
				 "shared_memory.max_size, %s",
				 text_size((uint64_t)file->st_size).text,
				 text_size(regions->totals.bytes).text,
				 text_size(limits->max_size).text);
	return 0;
}

int regions_attach(struct regions *regions, int fd, void *owner,
		   const struct region_callbacks *callbacks, struct error *error)
{
	struct stat file;
	int rc = check_file(regions, fd, &file, error);
	if (rc != 0) {
		close(fd);
		return rc;
	}
	struct region *region = memory_alloc(1, sizeof(*region));
	*region = (struct region){
		.entry = {.key = region->token, .key_size = sizeof(region->token)},
		.regions = regions,
		.owner = owner,
		.callbacks = callbacks,
		.users = 2,
		.work.data = region,
		.fd = fd,
		.device = file.st_dev,
		.inode = file.st_ino,
		.size = (size_t)file.st_size,
	};
	REQUIRE(getentropy(region->token, sizeof(region->token)) == 0);
	LIST_INSERT_HEAD(&regions->alive, region, link);
	regions->totals.count++;
	regions->totals.bytes += region->size;
	REQUIRE(uv_queue_work(regions->loop, &region->work, map, on_mapped) == 0);
	return 0;
}

static struct region *find(const struct regions *regions, const uint8_t *token, struct error *error)
{
	struct table_entry *entry = table_find(&regions->tokens, token, WIRE_TOKEN_SIZE);
	if (entry != NULL)
		return CONTAINER_OF(entry, struct region, entry);
	/* Clients know the start of this text as WIRE_STALE_TOKEN_STATUS. */
	error_format(error, "unknown shared-memory token: the region was released, its owner has "
			    "gone, or the daemon has restarted");
	return NULL;
}

int regions_detach(struct regions *regions, const uint8_t token[WIRE_TOKEN_SIZE], const void *owner,
		   struct error *error)
{
	struct region *region = find(regions, token, error);
	if (region == NULL)
		return -ENOENT;
	if (region->owner != owner)
		return error_set(error, EPERM, "that region was attached on another connection");
	detach(region);
	return 0;
}

void regions_detach_all(struct regions *regions, const void *owner)
{
	struct region *region = NULL;
	LIST_FOREACH(region, &regions->alive, link) {
		if (region->owner == owner)
			detach(region);
	}
}

bool regions_detaching(const struct regions *regions, const void *owner)
{
	const struct region *region = NULL;
	LIST_FOREACH(region, &regions->alive, link) {
		if (region->owner == owner && region->detached)
			return true;
	}
	return false;
}

void regions_forget_owner(struct regions *regions, const void *owner)
{
	regions_detach_all(regions, owner);
	struct region *region = NULL;
	LIST_FOREACH(region, &regions->alive, link) {
		if (region->owner == owner)
			region->owner = NULL;
	}
}

struct region_totals regions_totals(const struct regions *regions)
{
	return regions->totals;
}

int regions_acquire(struct regions *regions, const struct wire_range *range, size_t size,
		    struct region_span *span, struct error *error)
{
	struct region *region = find(regions, range->token, error);
	if (region == NULL)
		return -ENOENT;
	if (range->offset > region->size || size > region->size - range->offset)
		return error_set(error, ERANGE,
				 "a reference to %zu bytes at offset %" PRIu64
				 " is out of bounds in a region of %zu",
				 size, range->offset, region->size);
	region->users++;
	*span = (struct region_span){region, region->memory + range->offset, range->offset, size};
	return 0;
}

void region_span_release(struct region_span *span)
{
	if (span->region != NULL)
		release(span->region);
	*span = (struct region_span){0};
}

bool region_spans_overlap(const struct region_span *left, const struct region_span *right)
{
	return left->region->device == right->region->device &&
	       left->region->inode == right->region->inode &&
	       MAX(left->offset, right->offset) <
		       MIN(left->offset + left->size, right->offset + right->size);
}
