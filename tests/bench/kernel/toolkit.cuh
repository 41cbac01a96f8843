/* The toolkit's own answer, CUB's DeviceTransform. */
#pragma once

#include <cub/device/device_transform.cuh>

template <typename T>
struct ByValue {
	__device__ typename T::Out operator()(const typename T::In &in) const
	{
		typename T::Out out;
		T::transform(&in, &out);
		return out;
	}
};

template <typename T>
cudaError_t launch_cub(const void *in, void *out, size_t count, cudaStream_t stream)
{
	return cub::DeviceTransform::Transform(static_cast<const typename T::In *>(in),
					       static_cast<typename T::Out *>(out), int64_t(count),
					       ByValue<T>(), stream);
}
