#include <complex.h>
#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "engine/cpu/fft.h"

/* More than fill a vector register, and some over. */
#define COUNT 7

struct job {
	size_t rows, columns;
	bool is_double, inverse;
};

static size_t scalar_size(struct job job)
{
	return job.is_double ? sizeof(double) : sizeof(float);
}

static size_t array_size(struct job job)
{
	return job.rows * job.columns * 2 * scalar_size(job);
}

static long double complex value_at(struct job job, const void *array, size_t i)
{
	if (job.is_double)
		return ((const double complex *)array)[i];
	return ((const float complex *)array)[i];
}

/* Aligned as one scalar and no more. */
static char *create_noise(struct job job, size_t count)
{
	unsigned short seed[3] = {1, 2, 3};
	size_t size = count * array_size(job);
	char *noise = (char *)memory_alloc(1, size + scalar_size(job)) + scalar_size(job);
	for (size_t i = 0; i < size / scalar_size(job); i++) {
		if (job.is_double)
			((double *)noise)[i] = erand48(seed) - 0.5;
		else
			((float *)noise)[i] = (float)(erand48(seed) - 0.5);
	}
	return noise;
}

static void destroy_noise(struct job job, char *noise)
{
	free(noise - scalar_size(job));
}

/* One result, by the definition. */
static long double complex direct(struct job job, const void *in, size_t index)
{
	size_t length = job.rows * job.columns;
	long double complex sum = 0;
	for (size_t i = 0; i < length; i++) {
		size_t down = index / job.columns * (i / job.columns) % job.rows;
		size_t across = index % job.columns * (i % job.columns) % job.columns;
		long double turns =
			(long double)down / job.rows + (long double)across / job.columns;
		sum += value_at(job, in, i) * cexpl((job.inverse ? 2 : -2) * M_PIl * turns * I);
	}
	return job.inverse ? sum / length : sum;
}

/* Compares at most about samples results of each array. */
static void check(struct job job, size_t count, size_t samples)
{
	char *in = create_noise(job, count);
	char *out = create_noise(job, count);
	struct fft *fft = fft_create(job.rows, job.columns, job.is_double, job.inverse);
	cr_assert(fft_run(fft, in, out, count));

	size_t length = job.rows * job.columns;
	double typical = job.inverse ? 1 / sqrt((double)length) : sqrt((double)length);
	double allowed = 10 * (job.is_double ? DBL_EPSILON : FLT_EPSILON) * typical;
	for (size_t start = 0; start < count * array_size(job); start += array_size(job)) {
		long double worst = 0;
		for (size_t i = 0; i < length; i += length / samples + 1) {
			long double gap =
				cabsl(value_at(job, out + start, i) - direct(job, in + start, i));
			worst = isnan(gap) ? INFINITY : fmaxl(worst, gap);
		}
		cr_assert_leq(worst, allowed, "%zu x %zu, is_double %d, inverse %d: off by %Lg",
			      job.rows, job.columns, job.is_double, job.inverse, worst);
	}
	fft_destroy(fft);
	destroy_noise(job, out);
	destroy_noise(job, in);
}

static void check_each_kind(size_t rows, size_t columns, size_t count, size_t samples)
{
	for (int kind = 0; kind < 4; kind++)
		check((struct job){rows, columns, kind & 1, kind & 2}, count, samples);
}

Test(fft, every_small_length)
{
	for (size_t length = 1; length <= 40; length++)
		check_each_kind(1, length, COUNT, 64);
}

Test(fft, powers_mixed_radices_and_primes)
{
	static const size_t lengths[] = {1000, 1009, 2 * 3 * 5 * 7 * 11, 4096};
	for (size_t i = 0; i < ARRAY_LENGTH(lengths); i++)
		check_each_kind(1, lengths[i], COUNT, 7);
}

Test(fft, a_large_prime)
{
	check_each_kind(1, 100003, 1, 3);
}

Test(fft, two_dimensions)
{
	static const size_t shapes[][2] = {{2, 3}, {5, 1}, {16, 8}, {7, 30}, {211, 4}};
	for (size_t i = 0; i < ARRAY_LENGTH(shapes); i++)
		check_each_kind(shapes[i][0], shapes[i][1], COUNT, 31);
}

Test(fft, results_do_not_depend_on_the_count)
{
	static const struct job jobs[] = {
		{1, 4096, false, false},
		{1, 1009, true, true},
		{3, 211, false, true},
	};
	for (const struct job *job = jobs; job < jobs + ARRAY_LENGTH(jobs); job++) {
		size_t size = array_size(*job);
		char *in = create_noise(*job, COUNT);
		char *together = memory_alloc(COUNT, size);
		char *alone = memory_alloc(1, size);
		struct fft *fft = fft_create(job->rows, job->columns, job->is_double, job->inverse);
		cr_assert(fft_run(fft, in, together, COUNT));
		cr_assert(fft_run(fft, NULL, NULL, 0));
		for (size_t i = 0; i < COUNT; i++) {
			cr_assert(fft_run(fft, in + i * size, alone, 1));
			cr_assert_arr_eq(alone, together + i * size, size);
		}
		fft_destroy(fft);
		free(alone);
		free(together);
		destroy_noise(*job, in);
	}
}
