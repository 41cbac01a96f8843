/* The header that GNU Radio's ZeroMQ blocks put before their samples with pass_tags. Any thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define GNURADIO_BARE_HEADER 19 /* Bytes, without tags. */

/* The size of the whole header that bytes start with, or 0 if they start with none. */
size_t gnuradio_measure_header(const uint8_t *bytes, size_t size);

/* A bare one. offset is the number of the first sample in the stream. */
void gnuradio_write_header(uint64_t offset, uint8_t *bytes);
