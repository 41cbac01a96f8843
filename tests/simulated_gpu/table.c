/* Takes the place of cuda_table.cu. It does the same work on each item, from the last to the first.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "engine/cuda/cuda_table.h"
#include "tests/simulated_gpu/address_space.h"
#include "tests/simulated_gpu/device.h"
#include "tests/simulated_gpu/stream.h"

#define TABLE_ITEM static inline
#define table_count(counter) ((*(counter))++)
#define table_set_bits(bits, more) (*(bits) |= (more))
#define table_add_uint32(place, value) (*(place) += (value))
#define table_add_uint64 table_add_uint32
#define table_add_float table_add_uint32
#define table_add_double table_add_uint32

static uint32_t table_claim(uint32_t *place, uint32_t number)
{
	return *place == TABLE_NONE ? *place = number : *place;
}

#include "engine/cuda/table_work.h"

struct call {
	struct table_work work;
	enum table_operation operation;
	size_t items;
	int bits;
};

static struct table_work *resolve(struct call *call)
{
	const void *pointers[offsetof(struct table_work, scratch_size) / sizeof(void *)];
	memcpy(pointers, &call->work, sizeof(pointers));
	for (size_t i = 0; i < ARRAY_LENGTH(pointers); i++)
		pointers[i] = address_space_find(pointers[i]);
	memcpy(&call->work, pointers, sizeof(pointers));
	return &call->work;
}

static void run_items(void *argument)
{
#define FUNCTION(operation, function) function,
	static void (*const functions[])(const struct table_work *,
					 size_t) = {TABLE_OPERATIONS(FUNCTION)};
	struct call *call = argument;
	const struct table_work *work = resolve(call);
	for (size_t item = call->items; item-- > 0;)
		functions[call->operation](work, item);
}

static cudaError_t enqueue(void (*run)(void *), struct call call, cudaStream_t stream)
{
	stream_enqueue(stream, run, &call, sizeof(call));
	return device_status();
}

cudaError_t cuda_table_run(enum table_operation operation, const struct table_work *work,
			   size_t items, cudaStream_t stream)
{
	return enqueue(run_items, (struct call){*work, operation, items, 0}, stream);
}

cudaError_t cuda_table_scratch(size_t items, size_t *size)
{
	*size = items * sizeof(uint64_t);
	return cudaSuccess;
}

static int compare(const void *left, const void *right)
{
	return *(const uint64_t *)left < *(const uint64_t *)right ? -1 : 1;
}

static void run_sort(void *argument)
{
	struct call *call = argument;
	const struct table_work *work = resolve(call);
	uint64_t *pairs = work->scratch;
	REQUIRE(call->items * sizeof(*pairs) <= work->scratch_size);
	for (size_t i = 0; i < call->items; i++)
		pairs[i] = (uint64_t)(work->keys[i] << (32 - call->bits)) << 32 | i;
	qsort(pairs, call->items, sizeof(*pairs), compare);
	for (size_t i = 0; i < call->items; i++) {
		work->sorted_keys[i] = work->keys[(uint32_t)pairs[i]];
		work->sorted_items[i] = work->items[(uint32_t)pairs[i]];
	}
}

cudaError_t cuda_table_sort(const struct table_work *work, size_t items, int bits,
			    cudaStream_t stream)
{
	return enqueue(run_sort, (struct call){*work, .items = items, .bits = bits}, stream);
}

static void run_scan(void *argument)
{
	const struct table_work *work = resolve(argument);
	for (size_t i = 1; i < work->count; i++)
		work->latest[i] = timing_later(work->latest[i], work->latest[i - 1]);
}

cudaError_t cuda_table_scan(const struct table_work *work, cudaStream_t stream)
{
	return enqueue(run_scan, (struct call){.work = *work}, stream);
}
