/* A struct of arrays: field k of record i is planes[k * count + i]. */
#pragma once

#include "units.cuh"

constexpr unsigned max_tile_records = 1024;

/* The records that one block transposes: about 16 KiB, and at least a warp's worth. */
template <typename Field, typename Record>
struct Tile {
	static constexpr unsigned fields = sizeof(Record) / sizeof(Field);
	static constexpr unsigned records = [] {
		unsigned most = max_tile_records;
		while (most > 32 && most * sizeof(Record) > 16384)
			most /= 2;
		return most;
	}();

	Field cell[records][fields | 1]; /* An odd pitch spreads a column over the banks. */
};

template <typename Field, typename Record>
__global__ void to_planes_kernel(const Field *__restrict__ records, Field *__restrict__ planes,
				 size_t count)
{
	using Shape = Tile<Field, Record>;
	__shared__ Shape tile;
	size_t first = size_t(blockIdx.x) * Shape::records;
#pragma unroll
	for (unsigned base = 0; base < Shape::records * Shape::fields; base += block_threads) {
		unsigned i = base + threadIdx.x;
		if (i < Shape::records * Shape::fields)
			tile.cell[i / Shape::fields][i % Shape::fields] =
				records[first * Shape::fields + i];
	}
	__syncthreads();
	for (unsigned i = threadIdx.x; i < Shape::records * Shape::fields; i += block_threads) {
		unsigned field = i / Shape::records, record = i % Shape::records;
		planes[field * count + first + record] = tile.cell[record][field];
	}
}

template <typename Field, typename Record>
__global__ void from_planes_kernel(const Field *__restrict__ planes, Field *__restrict__ records,
				   size_t count)
{
	using Shape = Tile<Field, Record>;
	__shared__ Shape tile;
	size_t first = size_t(blockIdx.x) * Shape::records;
#pragma unroll
	for (unsigned base = 0; base < Shape::records * Shape::fields; base += block_threads) {
		unsigned i = base + threadIdx.x;
		unsigned field = i / Shape::records, record = i % Shape::records;
		if (field < Shape::fields)
			tile.cell[record][field] = planes[field * count + first + record];
	}
	__syncthreads();
	for (unsigned i = threadIdx.x; i < Shape::records * Shape::fields; i += block_threads)
		records[first * Shape::fields + i] =
			tile.cell[i / Shape::fields][i % Shape::fields];
}

template <typename T>
__global__ void on_planes_kernel(const typename T::Field *__restrict__ in,
				 typename T::Field *__restrict__ out, size_t count)
{
	using Field = typename T::Field;
	constexpr unsigned in_fields = sizeof(typename T::In) / sizeof(Field);
	constexpr unsigned out_fields = sizeof(typename T::Out) / sizeof(Field);
	Field record[in_fields], result[out_fields];
#pragma unroll
	for (unsigned k = 0; k < in_fields; k++)
		record[k] = in[k * count + thread_index()];
	transform_held<T>(record, result);
#pragma unroll
	for (unsigned k = 0; k < out_fields; k++)
		out[k * count + thread_index()] = result[k];
}

template <typename Field, typename Record>
cudaError_t launch_to_planes(const void *in, void *out, size_t count, cudaStream_t stream)
{
	return launch(to_planes_kernel<Field, Record>, count / Tile<Field, Record>::records, stream,
		      in, out, count);
}

template <typename Field, typename Record>
cudaError_t launch_from_planes(const void *in, void *out, size_t count, cudaStream_t stream)
{
	return launch(from_planes_kernel<Field, Record>, count / Tile<Field, Record>::records,
		      stream, in, out, count);
}

template <typename T>
cudaError_t launch_on_planes(const void *in, void *out, size_t count, cudaStream_t stream)
{
	return launch(on_planes_kernel<T>, count / block_threads, stream, in, out, count);
}
