/* The CUDA Toolkit's shared libraries, which are loaded only when they are needed. */
#pragma once

#include "build_config.h"

#if IS_WHEEL
#define TOOLKIT_PLACES "the extra structpipe[cuda], the loader's path or /usr/local/cuda/lib64"
#else
#define TOOLKIT_PLACES CUDA_LIBDIR ", the loader's path or /usr/local/cuda/lib64"
#endif

/* libNAME.so.MAJOR from the first of those places that has it, as dlopen gives it; or NULL. */
void *toolkit_open(const char *name, int major);
