#include "compile/gpu/toolkit.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "base/memory.h"

void *toolkit_open(const char *name, int major)
{
	static const char *const folders[] = {CUDA_LIBDIR "/", "", "/usr/local/cuda/lib64/"};
	void *library = NULL;
	for (size_t i = 0; i < ARRAY_LENGTH(folders) && library == NULL; i++) {
		char *path = memory_printf("%slib%s.so.%d", folders[i], name, major);
		library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
		free(path);
	}
	return library;
}
