/* PTX, the assembly language that NVRTC writes: its statements, and what we need to know of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PTX_MAX_OPERANDS 5

/* The strings are its own, and are never NULL. */
struct ptx_statement {
	const char *start, *end;          /* In the text, from the guard to beyond the semicolon. */
	char *guard;                      /* "@%p1" */
	char *opcode;                     /* "ld.shared.v2.f32" */
	char *operands[PTX_MAX_OPERANDS]; /* The first few, without blanks: "{%f1,%f2}", "[%r1+8]"
					   */
};

struct ptx_function {
	char *name;
	bool is_kernel;
	const char *body;                 /* In the text, just inside the brace. */
	struct ptx_statement *statements; /* Without declarations. */
	size_t count;
};

/* Reads the next definition of a function and moves *text beyond it; false at the end. */
bool ptx_read_function(const char **text, struct ptx_function *function);
void ptx_function_finish(struct ptx_function *function);

/* Whether the opcode is that instruction, whatever follows a dot. */
bool ptx_is(const struct ptx_statement *statement, const char *instruction);

/* False for a function of CUDA's own library. */
bool ptx_is_ours(const char *name);

/* It errs towards true. */
bool ptx_may_recurse(const char *text);

/* Whether it has either thing that CUDA 13.0's assembler gets wrong, now and then, above
 * optimisation level 1: a call to a function that was not inlined, which can overwrite a value that
 * is still being stored; or a narrow signed value taken from 64 bits by shifts. */
bool ptx_is_fragile(const char *text);

/* Spells in another way the instructions that it gets wrong at any level. The caller frees the
 * result, which is NULL if there are none. */
char *ptx_avoid_faults(const char *text);

/* A GPU faults on a value whose address is no multiple of its size, which x86 reads and writes like
 * any other. This gives a way round to each access that is not provably aligned. The caller frees
 * the result, which is NULL if there is no such access. */
char *ptx_allow_misalignment(const char *text);
