/* The kernels that know nothing of a transform's types, and so are built ahead of time. Each call
 * queues its work on a stream of the current device. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A copy by a kernel, which does not queue behind other batches' transfers. Either side may be
 * pinned host memory. */
cudaError_t cuda_move(void *to, const void *from, size_t size, cudaStream_t stream);

/* Multiplies count floats or doubles by a factor. */
cudaError_t cuda_scale(void *values, size_t count, bool is_double, double factor,
		       cudaStream_t stream);

/* Copies the records whose keep[i] is wanted, in order. */
struct compaction {
	void *to;
	const void *from;
	size_t size, pitch; /* Of a record, and from one to the next in from. */
	uint32_t count;
	const uint8_t *keep;
	uint8_t wanted;
	uint32_t *scratch; /* Of cuda_compaction_scratch bytes. */
	/* Positions among the records. Each becomes the number copied from before it. */
	uint32_t *cuts;
	uint32_t cut_count;
};

#define COMPACTION_BLOCK_BYTES ((size_t)32 << 10)
#define COMPACTION_BLOCK_RECORDS 2048

static inline size_t cuda_compaction_block_records(size_t size)
{
	size_t fitting = COMPACTION_BLOCK_BYTES / size;
	return fitting > COMPACTION_BLOCK_RECORDS ? COMPACTION_BLOCK_RECORDS
						  : fitting + (fitting == 0);
}

static inline size_t cuda_compaction_scratch(size_t count, size_t size)
{
	return (count / cuda_compaction_block_records(size) + 1) * sizeof(uint32_t);
}

cudaError_t cuda_compact(const struct compaction *compaction, cudaStream_t stream);

/* CUDA loads code on first use; this keeps that wait out of the first batch. */
cudaError_t cuda_moves_load(void);

#ifdef __cplusplus
}
#endif
