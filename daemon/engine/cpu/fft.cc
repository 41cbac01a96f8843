/* pocketfft, which NumPy and SciPy use too, is one C++ header. */
#include "engine/cpu/fft.h"

#define POCKETFFT_NO_MULTITHREADING
#define POCKETFFT_CACHE_SIZE 16 /* Lengths whose tables it keeps. */
#if __has_include(<pocketfft_hdronly.h>)
#include <pocketfft_hdronly.h>
#else
#include <gemmi/third_party/pocketfft_hdronly.h> /* Where Debian and Ubuntu have it. */
#endif

struct fft {
	pocketfft::shape_t shape; /* Arrays, rows, columns. */
	pocketfft::stride_t strides;
	pocketfft::shape_t axes;
	double scale;
	bool is_double, inverse;
};

struct fft *fft_create(size_t rows, size_t columns, bool is_double, bool inverse)
try {
	size_t size = is_double ? sizeof(std::complex<double>) : sizeof(std::complex<float>);
	return new fft{
		{0, rows, columns},
		{ptrdiff_t(rows * columns * size), ptrdiff_t(columns * size), ptrdiff_t(size)},
		rows == 1 ? pocketfft::shape_t{2} : pocketfft::shape_t{2, 1},
		inverse ? 1 / double(rows * columns) : 1,
		is_double,
		inverse,
	};
} catch (const std::bad_alloc &) {
	return nullptr;
}

void fft_destroy(struct fft *fft)
{
	delete fft;
}

template <typename T>
static void run(const struct fft *fft, const void *in, void *out)
{
	pocketfft::c2c(fft->shape, fft->strides, fft->strides, fft->axes, !fft->inverse,
		       static_cast<const std::complex<T> *>(in),
		       static_cast<std::complex<T> *>(out), T(fft->scale));
}

bool fft_run(struct fft *fft, const void *in, void *out, size_t count)
try {
	fft->shape[0] = count;
	(fft->is_double ? run<double> : run<float>)(fft, in, out);
	return true;
} catch (const std::bad_alloc &) {
	return false;
}
