/* The landing area: memory into which libzmq receives large messages. Once it is pinned, the GPU
 * uploads them from where they arrived, and the staging copy, which costs as much CPU as the
 * receiving does, is not made.
 *
 * libzmq takes no allocator, so this file defines malloc and free. They pass everything on to the
 * C library's, except that large blocks for libzmq come from the area while it has room. Nothing
 * depends on that: a message that lies elsewhere is staged. With or without an area, malloc also
 * applies memory_advise_block. Under a preloaded allocator or a sanitizer there is neither. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "build_config.h"

/* Whether this build defines malloc. CUDA runs on no other processors. */
#if !SANITIZED && (defined(__x86_64__) || defined(__aarch64__))
#define LANDING_POSSIBLE 1
#else
#define LANDING_POSSIBLE 0
#endif

struct landing {
	void *memory; /* NULL if there is none to be had. */
	size_t size;
};

/* Starts to serve the shared library that holds function. Only the first call makes an area, which
 * stays until it is closed. With patient, a thread that finds it full waits a moment for room. Call
 * both before the library has threads. */
struct landing landing_open(void (*function)(void), size_t size, bool patient);
void landing_close(void);

/* Any thread. */
bool landing_holds(const void *pointer);

/* For the first bytes of a frame that it holds: when their block was taken, and whether none has
 * been since. Any thread. */
uint64_t landing_taken_at(const void *pointer);
bool landing_is_newest(const void *pointer);
