/* A pass's work on the CPU for a step that keeps something. Its calls have been planned, and its
 * source is in host memory. The thread has a guard. */
#pragma once

#include "engine/cpu/cpu_pass.h"

/* What needs no turn: reads the records' keys and times, and makes a histogram's marks. */
void cpu_keeping_read(struct cpu_pass *cpu, struct pass *pass, size_t group);

/* The rest, for a pass whose turn it is at the store, which has its entries in the shards. It gives
 * the turn on, and makes the results arrive. False if the order is broken. */
bool cpu_keeping_run(struct cpu_pass *cpu, struct pass *pass, size_t group);

/* Puts each record's pane, or the stamp at which it sees its key, in place of its time, and marks
 * those that the step drops for their time. For the pass whose turn it is. */
#define CPU_KEEPING_DROPPED UINT8_MAX
void cpu_keeping_place(const struct keeping_scratch *scratch, const struct pass *pass,
		       size_t group);
