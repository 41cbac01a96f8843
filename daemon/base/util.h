/* Small macros that every layer uses. */
#pragma once

#include <stddef.h>
#include <sys/param.h> /* MIN, MAX, howmany, roundup */

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define PRINTF_LIKE(format_index, first_index)                                                     \
	__attribute__((format(printf, format_index, first_index)))
#define UNUSED __attribute__((unused))

/* Aborts on a bug of ours, in release builds too. Bad input earns an error instead. */
#define REQUIRE(condition) ((condition) ? (void)0 : require_failed(#condition, __FILE__, __LINE__))

__attribute__((noreturn)) void require_failed(const char *condition, const char *file, int line);
