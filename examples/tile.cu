/* The tile loader in a kernel of your own: nvcc -std=c++17 -arch=native tile.cu && ./a.out */
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <structpipe/tile.cuh>

struct body {
	double position[3], velocity[3], mass, charge;
};

constexpr unsigned block = 32; /* Threads in a block, and records in its tile. */

__global__ void drift(body *bodies, unsigned total, double dt)
{
	__shared__ structpipe::tile<body, block, block> tile;
	const unsigned first = blockIdx.x * block;
	const unsigned count = min(block, total - first);

	tile.load(bodies + first, count);
	if (threadIdx.x < count) {
		body &mine = tile[threadIdx.x];
		for (int k = 0; k < 3; k++)
			mine.position[k] += dt * mine.velocity[k];
	}
	tile.store(bodies + first, count);
}

static void check(cudaError_t status)
{
	if (status == cudaSuccess)
		return;
	fprintf(stderr, "%s\n", cudaGetErrorString(status));
	exit(1);
}

int main()
{
	const unsigned total = 100003;
	std::vector<body> bodies(total);
	for (unsigned i = 0; i < total; i++)
		bodies[i] = {{1.0 * i, 0, 0}, {2, 4, 6}, 1, -1};

	body *on_gpu = nullptr;
	const size_t size = total * sizeof(body);
	check(cudaMalloc(&on_gpu, size));
	check(cudaMemcpy(on_gpu, bodies.data(), size, cudaMemcpyHostToDevice));
	drift<<<(total + block - 1) / block, block>>>(on_gpu, total, 0.5);
	check(cudaGetLastError());
	check(cudaMemcpy(bodies.data(), on_gpu, size, cudaMemcpyDeviceToHost));
	check(cudaFree(on_gpu));

	unsigned moved = 0;
	for (unsigned i = 0; i < total; i++)
		moved += bodies[i].position[0] == i + 1.0 && bodies[i].position[2] == 3 &&
			 bodies[i].charge == -1;
	printf("%u of %u bodies are where they should be\n", moved, total);
	return moved == total ? 0 : 1;
}
