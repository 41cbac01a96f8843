/* A checkpoint in a file, which is only ever replaced whole. Calls block; one thread at a time. */
#pragma once

#include "checkpoint/checkpoint.h"

struct state_file;

/* Takes the right to write it, which only one process has at a time, and makes its folder. */
int state_file_lock(const char *path, struct state_file **locked, struct error *error);
void state_file_unlock(struct state_file *file);

/* Once this succeeds, the checkpoint survives a power cut. */
int state_file_write(struct state_file *file, struct checkpoint *checkpoint, struct error *error);

/* These two need no lock, and change nothing. Without a file they fail with -ENOENT. */
int state_file_read(const char *path, struct checkpoint **checkpoint, struct error *error);

/* Reads it and makes an image for the transform. An error says the cure too. */
int state_file_restore(const char *path, const struct transform *transform, struct image **image,
		       struct error *error);
