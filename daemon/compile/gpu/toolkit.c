#include "compile/gpu/toolkit.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

void *toolkit_open(const char *name, int major)
{
	char *own = IS_WHEEL ? file_beside_us(CUDA_LIBDIR "/") : memory_strdup(CUDA_LIBDIR "/");
	const char *const folders[] = {own, "", "/usr/local/cuda/lib64/"};
	void *library = NULL;
	for (size_t i = 0; i < ARRAY_LENGTH(folders) && library == NULL; i++) {
		char *path = memory_printf("%slib%s.so.%d", folders[i], name, major);
		library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
		free(path);
	}
	free(own);
	return library;
}
