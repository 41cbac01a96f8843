#include "engine/cuda/cuda_moves.h"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

namespace
{

constexpr unsigned threads = 256;
constexpr unsigned most_blocks = 1024;
constexpr unsigned flags_per_thread = COMPACTION_BLOCK_RECORDS / threads;

unsigned blocks_for(size_t items)
{
	return items >= size_t(most_blocks) * threads ? most_blocks
						      : unsigned(items + threads - 1) / threads;
}

/* Calls launch with a value of the widest type whose size divides all the numbers in bits. */
template <class Launch>
cudaError_t with_word(size_t bits, Launch launch)
{
	if (bits % 16 == 0)
		launch(uint4());
	else if (bits % 8 == 0)
		launch(uint2());
	else if (bits % 4 == 0)
		launch(uint32_t());
	else
		launch(uint8_t());
	return cudaGetLastError();
}

template <class Word>
__global__ void move(Word *__restrict__ to, const Word *__restrict__ from, size_t count)
{
	for (size_t i = blockIdx.x * threads + threadIdx.x; i < count; i += gridDim.x * threads)
		to[i] = from[i];
}

template <class Real>
__global__ void scale(Real *values, size_t count, Real factor)
{
	for (size_t i = blockIdx.x * threads + threadIdx.x; i < count; i += gridDim.x * threads)
		values[i] *= factor;
}

/* Valid in the first thread. */
__device__ unsigned block_sum(unsigned value)
{
	using reduce = cub::BlockReduce<unsigned, threads>;
	__shared__ typename reduce::TempStorage storage;
	return reduce(storage).Sum(value);
}

__device__ unsigned my_wanted(const compaction &job, unsigned first, unsigned end)
{
	unsigned sum = 0;
	for (unsigned i = first + threadIdx.x; i < end; i += threads)
		sum += job.keep[i] == job.wanted;
	return sum;
}

__device__ unsigned my_earlier_blocks(const compaction &job, unsigned block)
{
	unsigned sum = 0;
	for (unsigned i = threadIdx.x; i < block; i += threads)
		sum += job.scratch[i];
	return sum;
}

__global__ void count_blocks(const compaction job, unsigned per_block)
{
	const unsigned first = blockIdx.x * per_block;
	const unsigned sum = block_sum(my_wanted(job, first, min(first + per_block, job.count)));
	if (threadIdx.x == 0)
		job.scratch[blockIdx.x] = sum;
}

__device__ void move_cut(const compaction &job, unsigned per_block, unsigned index)
{
	__shared__ unsigned cut;
	if (threadIdx.x == 0)
		cut = job.cuts[index];
	__syncthreads();
	const unsigned block = cut / per_block;
	const unsigned sum =
		block_sum(my_earlier_blocks(job, block) + my_wanted(job, block * per_block, cut));
	if (threadIdx.x == 0)
		job.cuts[index] = sum;
}

/* Blocks are few, so each adds up the counts before its own, and no scan has to run in between.
 * The blocks beyond the records take a cut each. */
template <class Word>
__global__ void copy_blocks(const compaction job, unsigned per_block, unsigned blocks)
{
	if (blockIdx.x >= blocks)
		return move_cut(job, per_block, blockIdx.x - blocks);
	using scan = cub::BlockScan<unsigned, threads>;
	__shared__ typename scan::TempStorage storage;
	__shared__ uint16_t chosen[COMPACTION_BLOCK_RECORDS];
	__shared__ unsigned earlier;
	const unsigned sum = block_sum(my_earlier_blocks(job, blockIdx.x));
	if (threadIdx.x == 0)
		earlier = sum;

	const unsigned first = blockIdx.x * per_block;
	const unsigned count = min(per_block, job.count - first);
	const unsigned mine = threadIdx.x * flags_per_thread;
	unsigned bits = 0;
	for (unsigned k = 0; k < flags_per_thread && mine + k < count; k++)
		bits |= unsigned(job.keep[first + mine + k] == job.wanted) << k;
	unsigned place, total;
	scan(storage).ExclusiveSum(unsigned(__popc(bits)), place, total);
	for (; bits != 0; bits &= bits - 1)
		chosen[place++] = uint16_t(mine + __ffs(bits) - 1);
	__syncthreads();

	const unsigned words = unsigned(job.size / sizeof(Word));
	const size_t pitch = job.pitch / sizeof(Word);
	const Word *from = static_cast<const Word *>(job.from) + first * pitch;
	Word *to = static_cast<Word *>(job.to) + size_t(earlier) * words;
#pragma unroll 4
	for (unsigned i = threadIdx.x; i < total * words; i += threads)
		to[i] = from[chosen[i / words] * pitch + i % words];
}

} // namespace

cudaError_t cuda_move(void *to, const void *from, size_t size, cudaStream_t stream)
{
	if (size == 0)
		return cudaSuccess;
	return with_word(uintptr_t(to) | uintptr_t(from) | size, [&](auto word) {
		using Word = decltype(word);
		const size_t count = size / sizeof(Word);
		move<<<blocks_for(count), threads, 0, stream>>>(
			static_cast<Word *>(to), static_cast<const Word *>(from), count);
	});
}

cudaError_t cuda_scale(void *values, size_t count, bool is_double, double factor,
		       cudaStream_t stream)
{
	if (is_double)
		scale<<<blocks_for(count), threads, 0, stream>>>(static_cast<double *>(values),
								 count, factor);
	else
		scale<<<blocks_for(count), threads, 0, stream>>>(static_cast<float *>(values),
								 count, float(factor));
	return cudaGetLastError();
}

cudaError_t cuda_compact(const struct compaction *compaction, cudaStream_t stream)
{
	const struct compaction &job = *compaction;
	const auto per_block = unsigned(cuda_compaction_block_records(job.size));
	const unsigned blocks = (job.count + per_block - 1) / per_block;
	count_blocks<<<blocks, threads, 0, stream>>>(job, per_block);
	return with_word(
		uintptr_t(job.to) | uintptr_t(job.from) | job.size | job.pitch, [&](auto word) {
			copy_blocks<decltype(word)><<<blocks + job.cut_count, threads, 0, stream>>>(
				job, per_block, blocks);
		});
}

cudaError_t cuda_moves_load(void)
{
	cudaFuncAttributes attributes;
	cudaFuncGetAttributes(&attributes, count_blocks);
	cudaFuncGetAttributes(&attributes, scale<float>);
	cudaFuncGetAttributes(&attributes, scale<double>);
	for (size_t width : {1, 4, 8, 16}) {
		const cudaError_t status = with_word(width, [&](auto word) {
			cudaFuncGetAttributes(&attributes, move<decltype(word)>);
			cudaFuncGetAttributes(&attributes, copy_blocks<decltype(word)>);
		});
		if (status != cudaSuccess)
			return status;
	}
	return cudaSuccess;
}
