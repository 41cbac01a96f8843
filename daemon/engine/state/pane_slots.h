#pragma once

/* Open panes are noted by their low bits, so that of more than this not all are counted. */
#define STORE_PANE_SLOTS 1024
