/* Takes the place of the CUDA files in a build without the toolkit. */
#include <errno.h>

#include "engine/backend.h"
#include "engine/gpu.h"

static int refuse(struct error *error)
{
	return error_set(error, ENODEV,
			 "this build has no CUDA back end, which needs the CUDA "
			 "Toolkit 12.8 or later");
}

int backend_cuda_create(const struct backend_config *config UNUSED, struct backend **backend UNUSED,
			struct error *error)
{
	return refuse(error);
}

int gpu_find(const struct device_list *wanted UNUSED, struct gpu_info *info UNUSED,
	     struct error *error)
{
	return refuse(error);
}

int gpu_measure(int device UNUSED, const struct transform *transform UNUSED,
		const struct gpu_load *load UNUSED, double seconds UNUSED,
		struct gpu_limits *limits UNUSED, struct error *error)
{
	return refuse(error);
}
