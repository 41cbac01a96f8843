#include "compile/gpu/nvrtc.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "compile/gpu/toolkit.h"

#if HAVE_CUDA
#include <cuda_runtime_api.h>
#define RUNTIME_MAJOR (CUDART_VERSION / 1000)
#else
#define RUNTIME_MAJOR 0
#endif

#define NVRTC_ERROR_COMPILATION 6

/* Declared here so that the build needs no NVRTC. Each returns 0 or an nvrtcResult. */
static struct {
	int (*Version)(int *major, int *minor);
	int (*GetNumSupportedArchs)(int *count);
	int (*GetSupportedArchs)(int *archs);
	int (*CreateProgram)(void **program, const char *source, const char *name, int header_count,
			     const char *const *texts, const char *const *names);
	int (*CompileProgram)(void *program, int option_count, const char *const *options);
	int (*GetProgramLogSize)(void *program, size_t *size);
	int (*GetProgramLog)(void *program, char *log);
	int (*GetCUBINSize)(void *program, size_t *size);
	int (*GetCUBIN)(void *program, char *cubin);
	int (*GetPTXSize)(void *program, size_t *size);
	int (*GetPTX)(void *program, char *ptx);
	int (*DestroyProgram)(void **program);
	const char *(*GetErrorString)(int result);
} api;

static struct nvrtc_info loaded; /* Its path is NULL until the library is usable. */

static bool bind_api(void *library)
{
#define BIND(name) ((api.name = (__typeof__(api.name))dlsym(library, "nvrtc" #name)) != NULL)
	return BIND(Version) && BIND(GetNumSupportedArchs) && BIND(GetSupportedArchs) &&
	       BIND(CreateProgram) && BIND(CompileProgram) && BIND(GetProgramLogSize) &&
	       BIND(GetProgramLog) && BIND(GetCUBINSize) && BIND(GetCUBIN) && BIND(GetPTXSize) &&
	       BIND(GetPTX) && BIND(DestroyProgram) && BIND(GetErrorString);
#undef BIND
}

/* NVRTC opens this by its bare name, which works outside the loader's path only if it is already
 * loaded. If it is missing, NVRTC's own complaint says so. */
static void preload_builtins(const char *library_path)
{
	int folder_length = (int)(basename(library_path) - library_path);
	char *path = memory_printf("%.*slibnvrtc-builtins.so.%d.%d", folder_length, library_path,
				   loaded.major, loaded.minor);
	dlopen(path, RTLD_NOW | RTLD_LOCAL);
	free(path);
}

/* The major version is the runtime's, since a driver that suits one suits the other's code. */
static void find_library(void)
{
	void *library = toolkit_open("nvrtc", RUNTIME_MAJOR);
	if (library == NULL)
		return;
	struct link_map *map;
	if (!bind_api(library) || api.Version(&loaded.major, &loaded.minor) != 0 ||
	    dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) {
		dlclose(library);
		return;
	}
	preload_builtins(map->l_name);
	loaded.path = realpath(map->l_name, NULL);
}

int nvrtc_load(struct nvrtc_info *info, struct error *error)
{
	if (!HAVE_CUDA)
		return error_set(error, ENOTSUP, "structpipe was built without the CUDA Toolkit");
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, find_library);
	if (loaded.path == NULL)
		return error_set(error, ENOTSUP,
				 "cannot load NVRTC (libnvrtc.so.%d) from " TOOLKIT_PLACES
				 "; install it from the "
				 "CUDA Toolkit %d",
				 RUNTIME_MAJOR, RUNTIME_MAJOR);
	*info = loaded;
	return 0;
}

int nvrtc_check_target(int sm, struct error *error)
{
	int count = 0;
	api.GetNumSupportedArchs(&count);
	int *targets = memory_alloc((size_t)count + 1, sizeof(*targets));
	api.GetSupportedArchs(targets);
	bool known = false;
	for (int i = 0; i < count; i++)
		known |= targets[i] == sm;
	free(targets);
	if (!known)
		return error_set(error, ENOTSUP,
				 "NVRTC %d.%d cannot compile for compute capability %d.%d; build "
				 "structpipe with a CUDA Toolkit that supports this GPU",
				 loaded.major, loaded.minor, sm / 10, sm % 10);
	return 0;
}

static int describe_failure(void *program, int result, struct error *error)
{
	size_t size = 0;
	if (program != NULL)
		api.GetProgramLogSize(program, &size);
	char *log = memory_alloc(size + 1, 1);
	if (size > 0)
		api.GetProgramLog(program, log);
	int rc = result == NVRTC_ERROR_COMPILATION
			 ? error_set(error, EINVAL, "%.7000s", text_trim(log))
			 : error_set(error, EIO, "NVRTC failed with %s %.7000s",
				     api.GetErrorString(result), text_trim(log));
	free(log);
	return rc;
}

static int get_result(void *program, int (*get_size)(void *, size_t *), int (*get)(void *, char *),
		      struct blob *blob)
{
	int result = get_size(program, &blob->size);
	if (result != 0)
		return result;
	blob->data = memory_alloc(blob->size + 1, 1);
	return get(program, blob->data);
}

int nvrtc_compile(const struct nvrtc_job *job, struct blob *cubin, struct blob *ptx,
		  struct error *error)
{
	*cubin = *ptx = (struct blob){0};
	void *program = NULL;
	int result = api.CreateProgram(&program, job->source, "structpipe.cu", job->header_count,
				       job->header_texts, job->header_names);
	if (result == 0)
		result = api.CompileProgram(program, job->option_count, job->options);
	if (result == 0)
		result = get_result(program, api.GetCUBINSize, api.GetCUBIN, cubin);
	if (result == 0)
		result = get_result(program, api.GetPTXSize, api.GetPTX, ptx);
	int rc = 0;
	if (result != 0) {
		rc = describe_failure(program, result, error);
		free(cubin->data);
		free(ptx->data);
		*cubin = *ptx = (struct blob){0};
	}
	if (program != NULL)
		api.DestroyProgram(&program);
	return rc;
}
