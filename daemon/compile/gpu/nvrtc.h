/* NVIDIA's run-time compiler, loaded on first use and kept. Any thread; these calls block. */
#pragma once

#include "base/file.h"

struct nvrtc_info {
	int major, minor;
	const char *path; /* Of the library, without links: its name has the patch level. */
};

/* -ENOTSUP if it is not installed, or if this build has no CUDA back end. */
int nvrtc_load(struct nvrtc_info *info, struct error *error);

struct nvrtc_job {
	const char *source;
	const char *const *header_names, *const *header_texts;
	int header_count;
	const char *const *options;
	int option_count;
};

/* These need a successful nvrtc_load. */

/* -ENOTSUP unless it can compile for that compute capability. */
int nvrtc_check_target(int sm, struct error *error);

/* -EINVAL, with the diagnostics as the error, if the source is at fault. The caller frees
 * the data of both results, which are the same code; the PTX is text. */
int nvrtc_compile(const struct nvrtc_job *job, struct blob *cubin, struct blob *ptx,
		  struct error *error);
