#include "tests/simulated_gpu/stream.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/guard.h"
#include "base/memory.h"
#include "tests/simulated_gpu/device.h"

/* Some small batches end while the loop polls for them, and some outlast that. */
#define OPERATIONS_PER_PAUSE 8
#define LONGEST_PAUSE_US 1000
/* Nothing stops a kernel that hangs. */
#define NO_TIMEOUT (86400 * NS_PER_S)

struct operation {
	void (*run)(void *argument);
	STAILQ_ENTRY(operation) link;
	alignas(max_align_t) char argument[];
};

struct simulated_stream {
	int device;
	pthread_t thread;
	unsigned random; /* The thread's. */

	pthread_mutex_t lock; /* For the rest. */
	pthread_cond_t changed;
	STAILQ_HEAD(, operation) queue;
	uint64_t queued, finished;
	bool closing;
};

/* NULL when the stream is closing and has run everything. */
static struct operation *take_operation(cudaStream_t stream)
{
	pthread_mutex_lock(&stream->lock);
	while (STAILQ_EMPTY(&stream->queue) && !stream->closing)
		pthread_cond_wait(&stream->changed, &stream->lock);
	struct operation *operation = STAILQ_FIRST(&stream->queue);
	if (operation != NULL)
		STAILQ_REMOVE_HEAD(&stream->queue, link);
	pthread_mutex_unlock(&stream->lock);
	return operation;
}

static void *run_stream(void *argument)
{
	cudaStream_t stream = argument;
	cudaSetDevice(stream->device);
	guard_thread_init(NO_TIMEOUT);
	for (struct operation *operation; (operation = take_operation(stream)) != NULL;) {
		if (rand_r(&stream->random) % OPERATIONS_PER_PAUSE == 0)
			usleep((useconds_t)rand_r(&stream->random) % LONGEST_PAUSE_US);
		if (device_status() == cudaSuccess)
			operation->run(operation->argument);
		free(operation);
		pthread_mutex_lock(&stream->lock);
		stream->finished++;
		pthread_cond_broadcast(&stream->changed);
		pthread_mutex_unlock(&stream->lock);
	}
	guard_thread_finish();
	return NULL;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *created, unsigned flags)
{
	static atomic_uint streams;
	REQUIRE(flags == cudaStreamNonBlocking);
	cudaStream_t stream = memory_alloc(1, sizeof(*stream));
	stream->device = device_current();
	stream->random = streams++;
	pthread_mutex_init(&stream->lock, NULL);
	pthread_cond_init(&stream->changed, NULL);
	STAILQ_INIT(&stream->queue);
	REQUIRE(pthread_create(&stream->thread, NULL, run_stream, stream) == 0);
	*created = stream;
	return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
	pthread_mutex_lock(&stream->lock);
	stream->closing = true;
	pthread_cond_broadcast(&stream->changed);
	pthread_mutex_unlock(&stream->lock);
	pthread_join(stream->thread, NULL);
	pthread_cond_destroy(&stream->changed);
	pthread_mutex_destroy(&stream->lock);
	free(stream);
	return device_status();
}

static cudaStream_t default_stream(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static cudaStream_t streams[DEVICE_COUNT];
	cudaStream_t *stream = &streams[device_current()];
	pthread_mutex_lock(&lock);
	if (*stream == NULL)
		cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
	pthread_mutex_unlock(&lock);
	return *stream;
}

struct stream_position stream_enqueue(cudaStream_t stream, void (*run)(void *argument),
				      const void *argument, size_t size)
{
	if (stream == NULL)
		stream = default_stream();
	REQUIRE(stream->device == device_current());
	struct operation *operation = memory_alloc(1, sizeof(*operation) + size);
	operation->run = run;
	memcpy(operation->argument, argument, size);
	pthread_mutex_lock(&stream->lock);
	STAILQ_INSERT_TAIL(&stream->queue, operation, link);
	struct stream_position position = {stream, ++stream->queued};
	pthread_cond_broadcast(&stream->changed);
	pthread_mutex_unlock(&stream->lock);
	return position;
}

bool stream_has_reached(struct stream_position position)
{
	pthread_mutex_lock(&position.stream->lock);
	bool reached = position.stream->finished >= position.operations;
	pthread_mutex_unlock(&position.stream->lock);
	return reached;
}

void stream_wait(struct stream_position position)
{
	pthread_mutex_lock(&position.stream->lock);
	while (position.stream->finished < position.operations)
		pthread_cond_wait(&position.stream->changed, &position.stream->lock);
	pthread_mutex_unlock(&position.stream->lock);
}

static void do_nothing(void *argument UNUSED)
{
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
	stream_wait(stream_enqueue(stream, do_nothing, "", 0));
	return device_status();
}
