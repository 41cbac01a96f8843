/* What GPUs there are and what they can do, for callers that know nothing of CUDA. These block. */
#pragma once

#include "base/error.h"
#include "compile/transform.h"
#include "settings/settings.h"

struct gpu_info {
	struct device_list devices; /* With "all" spelled out. */
	/* Of the first. */
	char name[256];
	int sm;
	size_t memory;
	int driver_version, runtime_version; /* 13000 for CUDA 13.0. */
};

/* -ENODEV, with the reason, unless every wanted device is usable. */
int gpu_find(const struct device_list *wanted, struct gpu_info *info, struct error *error);

/* Records a second through each stage alone. */
struct gpu_limits {
	double upload, download; /* Over the link, from and to pinned memory. */
	double both_ways;        /* The two at once. */
	double kernel;           /* On data in the GPU's memory; 0 unless one kernel does it all. */
	double device_copy;      /* A plain copy there of as many bytes as the kernel moves. */
};

struct gpu_load {
	const void *records;
	size_t count;
	size_t result_bytes; /* That they give. */
};

/* Takes about seconds in all. */
int gpu_measure(int device, const struct transform *transform, const struct gpu_load *load,
		double seconds, struct gpu_limits *limits, struct error *error);
