/* The pinned pool: memory into which libzmq receives large messages. Once it is pinned, the GPU
 * uploads them from where they arrived, and the staging copy, which costs as much CPU as the
 * receiving does, is not made.
 *
 * libzmq takes no allocator, so this file defines malloc and free. They pass everything on to the
 * C library's, except that large blocks for libzmq come from the pool while it has room. Nothing
 * depends on that: a message that lies elsewhere is staged. With or without a pool, malloc also
 * applies memory_advise_block. Under a preloaded allocator or a sanitizer there is neither. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "build_config.h"

/* Whether this build defines malloc. CUDA runs on no other processors. */
#if !SANITIZED && (defined(__x86_64__) || defined(__aarch64__))
#define PINNED_POOL_POSSIBLE 1
#else
#define PINNED_POOL_POSSIBLE 0
#endif

struct pinned_pool {
	void *memory; /* NULL if there is none to be had. */
	size_t size;
};

/* Starts to serve the shared library that holds function. Only the first call makes a pool, which
 * stays until it is closed. Without patient, pinned_pool_reserve does nothing. Call both before
 * the library has threads. */
struct pinned_pool pinned_pool_open(void (*function)(void), size_t size, bool patient);
void pinned_pool_close(void);

/* Any thread. */
bool pinned_pool_holds(const void *pointer);

/* Messages that miss the pool slow the daemon down, which keeps the pool full. malloc never waits,
 * so a thread whose last message was large calls this before it reads the next from its socket. It
 * waits a moment for a block of that size, which leaves the backlog with the producers for as long
 * as the stream is moving. */
void pinned_pool_reserve(void);

/* Gives back the block that this thread has reserved, if no message came for it. */
void pinned_pool_cancel(void);
