/* Takes the place of the toolkit's header: the calls that daemon/engine/cuda/ makes, and no more.
 * The values of the constants are the simulator's own. */
#pragma once

#include <stddef.h>

#define CUDART_VERSION 1

typedef enum {
	cudaSuccess,
	cudaErrorNotReady,
	cudaErrorMemoryAllocation,
	cudaErrorInsufficientDriver,
	cudaErrorLaunchFailure,
} cudaError_t;

enum cudaMemcpyKind {
	cudaMemcpyHostToDevice,
	cudaMemcpyDeviceToHost,
	cudaMemcpyDeviceToDevice,
	cudaMemcpyDefault,
};

enum {
	cudaStreamNonBlocking = 1,
	cudaEventBlockingSync = 2,
	cudaEventDisableTiming = 4,
	cudaHostRegisterPortable = 8,
	cudaHostRegisterMapped = 16,
};

struct cudaDeviceProp {
	char name[256];
	size_t totalGlobalMem;
	int major, minor;
	int hostRegisterSupported, canMapHostMemory;
};

typedef struct simulated_stream *cudaStream_t;
typedef struct simulated_event *cudaEvent_t;

/* device.c */
const char *cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetLastError(void);
cudaError_t cudaDriverGetVersion(int *version);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device);
cudaError_t cudaSetDevice(int device);

/* address_space.c */
cudaError_t cudaMalloc(void **address, size_t size);
cudaError_t cudaFree(void *address);
cudaError_t cudaHostRegister(void *host, size_t size, unsigned flags);
cudaError_t cudaHostUnregister(void *host);
cudaError_t cudaHostGetDevicePointer(void **address, void *host, unsigned flags);

/* copy.c */
cudaError_t cudaMemsetAsync(void *to, int byte, size_t size, cudaStream_t stream);
cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
			    cudaStream_t stream);
cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
			      size_t width, size_t height, enum cudaMemcpyKind kind,
			      cudaStream_t stream);

/* stream.c */
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *created, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);

/* event.c */
cudaError_t cudaEventCreate(cudaEvent_t *created);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *created, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end);
