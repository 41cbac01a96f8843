/* A pass's work on the CPU for a step that keeps something. Its calls have been planned, and its
 * source is in host memory. The thread has a guard. */
#pragma once

#include "engine/cpu/cpu_pass.h"

/* What needs no turn: reads the records' keys and times, and makes a histogram's marks. */
void cpu_keeping_read(struct cpu_pass *cpu, struct pass *pass, size_t group);

/* The rest, for a pass whose turn it is at the store, which has its entries in the shards. It gives
 * the turn on, and makes the results arrive. False if the order is broken. */
bool cpu_keeping_run(struct cpu_pass *cpu, struct pass *pass, size_t group);

/* The parts of those that deal with time, in cpu_placing.c. */

#define CPU_KEEPING_DROPPED UINT8_MAX

/* Finds the least and the most of the times that have been read. */
void cpu_keeping_survey(struct keeping_scratch *scratch, const struct keeping *keeping,
			size_t count);

/* For the pass whose turn it is. Puts each record's pane, or the stamp at which it sees its key, in
 * place of its time, and marks those that the step drops for their time. But if it returns a pane
 * and not NO_TIME, that is every record's, and the caller puts it there. */
int64_t cpu_keeping_place(const struct keeping_scratch *scratch, const struct pass *pass,
			  size_t group);
