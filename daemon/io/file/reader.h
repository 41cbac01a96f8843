/* Records from a file or a pipe of any format, in constant memory. One thread at a time; calls
 * block. What is wrong with the file's content is -EINVAL, but a capture that is cut short ends
 * with -ENODATA. */
#pragma once

#include <sys/types.h>

#include "io/capture/packet.h"
#include "io/file/format.h"
#include "layout/layout.h"

struct reader;

/* "-" is standard input. path and layout outlive the reader. */
int reader_open(const char *path, const struct layout *layout, const struct read_options *options,
		struct reader **opened, struct error *error);
void reader_close(struct reader *reader);

/* Returns how many records it read, 0 at the end, or a negative errno. It may read fewer than
 * capacity, and does rather than wait for a pipe. */
ssize_t reader_read(struct reader *reader, void *records, size_t capacity, struct error *error);

/* For a capture, in place of reader_read. Returns 1 with a payload, which is valid until the next
 * call and holds so many records; 0 at the end; or a negative errno. */
bool reader_is_capture(const struct reader *reader);
int reader_read_payload(struct reader *reader, struct captured *payload, size_t *records,
			struct error *error);

/* How many CSV rows it has skipped because all their cells are empty. */
uint64_t reader_empty_rows(const struct reader *reader);

/* How much of the input has been read, from 0 to 1; negative for a pipe. Any thread. */
double reader_progress(const struct reader *reader);
