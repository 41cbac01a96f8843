#include "tests/simulated_gpu/device.h"

#include <stdatomic.h>
#include <stdbool.h>

#include "base/util.h"
#include "tests/simulated_gpu/scenario.h"

static _Thread_local int current;
static atomic_bool failed;

int device_current(void)
{
	return current;
}

void device_fail(void)
{
	failed = true;
}

cudaError_t device_status(void)
{
	return failed ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t cudaGetLastError(void)
{
	return device_status();
}

const char *cudaGetErrorString(cudaError_t status)
{
	return status == cudaErrorMemoryAllocation ? "a simulated lack of memory"
						   : "a simulated kernel faulted";
}

cudaError_t cudaDriverGetVersion(int *version)
{
	*version = CUDART_VERSION;
	return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
	*count = DEVICE_COUNT;
	return cudaSuccess;
}

/* No compiler knows compute capability 0, so nothing is built for it. */
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
	REQUIRE(device >= 0 && device < DEVICE_COUNT);
	*properties = (struct cudaDeviceProp){
		.totalGlobalMem = MIN(scenario.memory, 16 * GIB),
		.name = "simulated device",
		.hostRegisterSupported = true,
		.canMapHostMemory = true,
	};
	return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
	REQUIRE(device >= 0 && device < DEVICE_COUNT);
	current = device;
	return cudaSuccess;
}
