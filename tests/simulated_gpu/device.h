/* The simulated devices. Any thread.
 *
 * The simulator is stricter than CUDA: a call that would be wrong or slow on a GPU fails a REQUIRE,
 * so that no error path can hide it. */
#pragma once

#include <cuda_runtime_api.h>

#define DEVICE_COUNT 2

/* The calling thread's; on a stream's thread, the stream's. */
int device_current(void);

/* From then on nothing runs on any device, and device_status says so. */
void device_fail(void);
cudaError_t device_status(void);
