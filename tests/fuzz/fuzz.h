/* What the fuzz targets share. A target fails by crashing, so its checks are REQUIREs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A path that reads as these bytes until the next call. */
const char *fuzz_file(const uint8_t *data, size_t size);

/* An error that is empty again, and stays valid until the next call. */
struct error *fuzz_error(void);

/* Returns whether rc is a success, having required a failure to have said why in fuzz_error. */
bool fuzz_succeeded(int rc);
