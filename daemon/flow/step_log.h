/* Tells the log, and the outputs' counters, of the records that steps do not pass on. */
#pragma once

#include "base/log.h"
#include "engine/engine.h"
#include "flow/counters.h"

/* Starts zeroed. */
struct step_log {
	struct step_log_group {
		uint64_t dropped[STEP_DROP_COUNT], wild_times; /* As last logged. */
		int cpu_reason;
		struct log_limit drop_logs[STEP_DROP_COUNT], wild_log;
	} groups[PLAN_MAX_GROUPS];
	bool input_ended;
};

/* Logs what has happened since the last call. */
void step_log_review(struct step_log *log, const struct engine *engine);

/* The incomplete records that steps hold will never be whole. */
void step_log_end_input(struct step_log *log, const struct engine *engine);

/* Adds what the steps before a stream have dropped, and what they filtered before a window. */
void step_log_count(const struct step_log *log, const struct engine *engine, size_t stream,
		    struct output_counters *counters);

/* Of all the steps: "5 dropped as late, 1 wild time", or nothing. */
struct short_text step_log_spell_drops(const struct engine *engine);

enum drop_reason step_log_reason(enum step_drop drop);
