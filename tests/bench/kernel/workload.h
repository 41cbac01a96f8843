/* A workload is one transform, with the hand-written kernels that compete with the daemon's. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WORKLOAD_COUNT 14

/* Queues work on count records, a multiple of the workload's granule. */
typedef cudaError_t launch_fn(const void *in, void *out, size_t count, cudaStream_t stream);

struct workload {
	const char *name;
	const char *source; /* The setting that names the transform. */
	int record_bytes;   /* The transform's RECORD_BYTES; 0 if it has none. */
	size_t in_size, out_size;
	size_t in_needed;  /* How much of an input record the result depends on. */
	size_t granule;    /* Counts are multiples of this, so the kernels here have no tails. */
	size_t field_size; /* A struct of arrays has a plane for each so many bytes of a record. */
	bool floating;     /* The input must be finite numbers. */
	void (*host_loop)(const void *in, void *out, size_t count);

	/* All but naive are NULL where the technique does not apply. */
	launch_fn *naive, *ldg, *shuffle, *cub;
	launch_fn *to_planes, *on_planes, *from_planes;
};

/* index is under WORKLOAD_COUNT. */
const struct workload *workload_at(size_t index);

#ifdef __cplusplus
}
#endif
