/* The first thing that a CUDA programmer writes: receive, upload, launch, download, send. */
#include <cuda_runtime.h>
#include <stdio.h>
#include <zmq.h>

#include "records.h"
#include "sockets.h"

#include "naive_kernel.cuh"

#define BLOCK_THREADS 256

#define CHECK_CUDA(call) check_cuda(call, #call)

struct device_buffers {
	particle *in;
	point *out;
	unsigned capacity; /* Records. */
};

static void check_cuda(cudaError_t result, const char *call)
{
	if (result != cudaSuccess)
		fail("%s: %s", call, cudaGetErrorString(result));
}

static void reserve(device_buffers *device, unsigned count)
{
	if (count <= device->capacity)
		return;
	CHECK_CUDA(cudaFree(device->in));
	CHECK_CUDA(cudaFree(device->out));
	CHECK_CUDA(cudaMalloc(&device->in, count * sizeof(particle)));
	CHECK_CUDA(cudaMalloc(&device->out, count * sizeof(point)));
	device->capacity = count;
}

static void transform(device_buffers *device, const void *in, void *out, unsigned count)
{
	reserve(device, count);
	CHECK_CUDA(cudaMemcpy(device->in, in, count * sizeof(particle), cudaMemcpyHostToDevice));
	unsigned blocks = (count + BLOCK_THREADS - 1) / BLOCK_THREADS;
	kinematics<<<blocks, BLOCK_THREADS>>>(device->in, device->out, count);
	CHECK_CUDA(cudaGetLastError());
	CHECK_CUDA(cudaMemcpy(out, device->out, count * sizeof(point), cudaMemcpyDeviceToHost));
}

int main(int argc, char **argv)
{
	peer_arguments arguments;
	parse_peer_arguments(&arguments, argc, argv);

	/* Creates the context and loads the kernel before anything is timed. */
	device_buffers device = {};
	particle first_in = {};
	point first_out;
	transform(&device, &first_in, &first_out, 1);

	network network;
	network_init(&network, arguments.inputs.count + arguments.outputs.count);
	void *input = network_socket(&network, ZMQ_PULL, arguments.queue);
	void *output = network_socket(&network, ZMQ_PUSH, arguments.queue);
	for (int i = 0; i < arguments.inputs.count; i++)
		network_bind(&network, input, arguments.inputs.address[i]);
	for (int i = 0; i < arguments.outputs.count; i++)
		network_bind(&network, output, arguments.outputs.address[i]);
	fputs("ready\n", stderr);

	zmq_msg_t message, result;
	zmq_msg_init(&message);
	for (;;) {
		check_zmq(zmq_msg_recv(&message, input, 0), "receive");
		unsigned count = zmq_msg_size(&message) / sizeof(particle);
		check_zmq(zmq_msg_init_size(&result, count * sizeof(point)), "allocate a result");
		if (count > 0)
			transform(&device, zmq_msg_data(&message), zmq_msg_data(&result), count);
		check_zmq(zmq_msg_send(&result, output, 0), "send");
	}
}
