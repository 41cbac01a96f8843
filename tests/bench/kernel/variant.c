#include "variant.h"

#include "check.h"
#include "data.h"

static const struct buffers *own(const struct job *job)
{
	return &job->rig->buffers[job->memory];
}

static const struct buffers *scratch(const struct job *job)
{
	return &job->rig->buffers[MEMORY_RESIDENT];
}

static int queue(const struct job *job, launch_fn *launch, const void *in, void *out,
		 struct error *error)
{
	CHECK_CUDA(launch(in, out, job->count, job->rig->stream));
	return 0;
}

static int check_equal(const struct job *job, const void *found, const void *expected, size_t size,
		       struct error *error)
{
	size_t offset;
	CHECK_CUDA(data_compare(found, expected, size, &offset, job->rig->stream));
	if (offset < size)
		return error_set(error, EIO, "wrong output at byte %zu of %zu", offset, size);
	return 0;
}

static int check_output(const struct job *job, struct error *error)
{
	return check_equal(job, own(job)->out, job->rig->reference,
			   job->count * job->workload->out_size, error);
}

/* A copy reads and writes each byte, so half of the workload's traffic is the same total. */
static size_t device_copy_size(const struct job *job)
{
	return job->count * (job->workload->in_needed + job->workload->out_size) / 2;
}

/* For pinned data the limit is the link, carrying the input up while the output comes down. */
static int run_copy(const struct job *job, struct error *error)
{
	const struct rig *rig = job->rig;
	if (job->memory == MEMORY_RESIDENT) {
		CHECK_CUDA(cudaMemcpyAsync(own(job)->out, own(job)->in, device_copy_size(job),
					   cudaMemcpyDeviceToDevice, rig->stream));
		return 0;
	}
	CHECK_CUDA(cudaEventRecord(rig->fork, rig->stream));
	CHECK_CUDA(cudaStreamWaitEvent(rig->side_stream, rig->fork, 0));
	CHECK_CUDA(cudaMemcpyAsync(scratch(job)->planes_in, own(job)->in,
				   job->count * job->workload->in_needed, cudaMemcpyHostToDevice,
				   rig->stream));
	CHECK_CUDA(cudaMemcpyAsync(own(job)->out, rig->reference,
				   job->count * job->workload->out_size, cudaMemcpyDeviceToHost,
				   rig->side_stream));
	CHECK_CUDA(cudaEventRecord(rig->join, rig->side_stream));
	CHECK_CUDA(cudaStreamWaitEvent(rig->stream, rig->join, 0));
	return 0;
}

static int check_copy(const struct job *job, struct error *error)
{
	if (job->memory == MEMORY_RESIDENT)
		return check_equal(job, own(job)->out, own(job)->in, device_copy_size(job), error);
	int status = check_equal(job, scratch(job)->planes_in, own(job)->in,
				 job->count * job->workload->in_needed, error);
	return status < 0 ? status : check_output(job, error);
}

static int run_structpipe(const struct job *job, struct error *error)
{
	struct kernel_launch launch = {
		.in = own(job)->in,
		.out = own(job)->out,
		.count = (unsigned)job->count,
	};
	CHECK_CUDA(cuda_kernel_launch(job->kernel, 0, launch, job->memory == MEMORY_PINNED,
				      job->rig->stream));
	return 0;
}

static int run_naive(const struct job *job, struct error *error)
{
	return queue(job, job->workload->naive, own(job)->in, own(job)->out, error);
}

static int run_ldg(const struct job *job, struct error *error)
{
	return queue(job, job->workload->ldg, own(job)->in, own(job)->out, error);
}

static int run_shuffle(const struct job *job, struct error *error)
{
	return queue(job, job->workload->shuffle, own(job)->in, own(job)->out, error);
}

static int run_cub(const struct job *job, struct error *error)
{
	return queue(job, job->workload->cub, own(job)->in, own(job)->out, error);
}

/* As if the producer and the consumer both kept a struct of arrays. */
static int prepare_soa(const struct job *job, struct error *error)
{
	return queue(job, job->workload->to_planes, own(job)->in, own(job)->planes_in, error);
}

static int run_soa(const struct job *job, struct error *error)
{
	return queue(job, job->workload->on_planes, own(job)->planes_in, own(job)->planes_out,
		     error);
}

static int check_soa(const struct job *job, struct error *error)
{
	int status =
		queue(job, job->workload->from_planes, own(job)->planes_out, own(job)->out, error);
	return status < 0 ? status : check_output(job, error);
}

/* The planes stay in GPU memory, so pinned data crosses the link only once each way. */
static int run_soa_transposed(const struct job *job, struct error *error)
{
	const struct workload *workload = job->workload;
	char *planes_in = scratch(job)->planes_in, *planes_out = scratch(job)->planes_out;
	cudaStream_t stream = job->rig->stream;
	CHECK_CUDA(workload->to_planes(own(job)->in, planes_in, job->count, stream));
	CHECK_CUDA(workload->on_planes(planes_in, planes_out, job->count, stream));
	CHECK_CUDA(workload->from_planes(planes_out, own(job)->out, job->count, stream));
	return 0;
}

/* The same, with a strided copy for each field in place of the two transposes. */
static int run_memcpy2d(const struct job *job, struct error *error)
{
	const struct workload *workload = job->workload;
	char *planes_in = scratch(job)->planes_in, *planes_out = scratch(job)->planes_out;
	cudaStream_t stream = job->rig->stream;
	size_t field = workload->field_size, count = job->count;

	for (size_t offset = 0; offset < workload->in_size; offset += field)
		CHECK_CUDA(cudaMemcpy2DAsync(planes_in + offset * count, field,
					     own(job)->in + offset, workload->in_size, field, count,
					     cudaMemcpyDefault, stream));
	CHECK_CUDA(workload->on_planes(planes_in, planes_out, count, stream));
	for (size_t offset = 0; offset < workload->out_size; offset += field)
		CHECK_CUDA(cudaMemcpy2DAsync(own(job)->out + offset, workload->out_size,
					     planes_out + offset * count, field, field, count,
					     cudaMemcpyDefault, stream));
	return 0;
}

const struct variant variants[VARIANT_COUNT] = {
	[VARIANT_COPY] = {"copy", false, NULL, run_copy, check_copy},
	[VARIANT_STRUCTPIPE] = {"structpipe", false, NULL, run_structpipe, check_output},
	[VARIANT_NAIVE] = {"naive", true, NULL, run_naive, check_output},
	[VARIANT_LDG] = {"ldg", true, NULL, run_ldg, check_output},
	[VARIANT_SHUFFLE] = {"shuffle", true, NULL, run_shuffle, check_output},
	[VARIANT_CUB] = {"cub", true, NULL, run_cub, check_output},
	[VARIANT_SOA] = {"soa", false, prepare_soa, run_soa, check_soa},
	[VARIANT_SOA_TRANSPOSED] = {"soa-transposed", true, NULL, run_soa_transposed, check_output},
	[VARIANT_MEMCPY2D] = {"memcpy2d", true, NULL, run_memcpy2d, check_output},
};

const char *variant_obstacle(enum variant_kind kind, const struct workload *workload)
{
	if (kind == VARIANT_COPY || kind == VARIANT_STRUCTPIPE || kind == VARIANT_NAIVE)
		return NULL;
	if (workload->on_planes == NULL)
		return "it gives a thread a whole record, and these are matrices";
	if (kind == VARIANT_SHUFFLE && workload->shuffle == NULL)
		return "the record does not fit in a thread's registers";
	return NULL;
}
