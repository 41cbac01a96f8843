/* Discrete Fourier transforms of float complex or double complex values, as NumPy's fft, ifft, fft2
 * and ifft2 give them. Any size takes O(N log N). One thread at a time may use an object. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct fft;

/* rows is 1 for one dimension. NULL when memory runs out. */
struct fft *fft_create(size_t rows, size_t columns, bool is_double, bool inverse);
void fft_destroy(struct fft *fft);

/* Transforms count consecutive arrays. in and out do not overlap, and are aligned as a float or a
 * double. The results do not depend on count, but four arrays or more go twice as fast each.
 *
 * It takes a lock and calls malloc, so no signal handler may jump out of it. Returns false when
 * there is no memory for its scratch space, which is a few rows or columns. */
bool fft_run(struct fft *fft, const void *in, void *out, size_t count)
	__attribute__((warn_unused_result));

#ifdef __cplusplus
}
#endif
