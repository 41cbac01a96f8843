/* The sizes that mirror_pad and mirror_unpad share. 511 pads to 1024, which suits an FFT. */
#pragma once

#ifndef ROWS
#define ROWS 511
#endif
#ifndef COLS
#define COLS 511
#endif

#define PADDED_ROWS (2 * (ROWS) + 2)
#define PADDED_COLS (2 * (COLS) + 2)
