#include "service/snapshot.h"

static const char *find_cpu_reason(const struct engine *engine, size_t group,
				   const struct store_gauges *gauges)
{
	const struct plan *plan = &engine_transform(engine)->plan;
	if (plan_root_of(plan, group) != PLAN_INPUT)
		return "after_window";
	if (plan->groups[group].steps[0]->on_cpu)
		return "setting";
	if (!engine_stats(engine)->on_gpu)
		return "no_gpu";
	enum cpu_reason reason = gauges != NULL ? gauges->cpu_reason : CPU_NO_REASON;
	return reason == CPU_HOT_KEY ? "hot_key" : reason == CPU_FULL ? "max_keys" : NULL;
}

/* idle closes windows that the records' times have not. */
static void find_watermark(struct step_snapshot *step, const struct timing *timing,
			   const struct store_gauges *gauges)
{
	int64_t latest = gauges->latest, first_open = gauges->first_open;
	step->has_watermark = timing->source == TIME_FIELD && latest != NO_TIME;
	step->time_is_float = timing->is_float;
	if (!step->has_watermark)
		return;
	step->watermark = timing_value(timing, latest) - timing_value(timing, timing->lateness);
	if (first_open > INT64_MIN)
		step->watermark =
			MAX(step->watermark, first_open * timing_value(timing, timing->slide));
}

struct step_snapshot snapshot_step(const struct engine *engine, size_t group)
{
	const struct group *planned = &engine_transform(engine)->plan.groups[group];
	const struct keeping *keeping = &planned->steps[0]->keeping;
	const struct store_gauges *gauges = engine_gauges(engine, group);
	struct step_snapshot step = {
		.name = planned->name,
		.totals = engine_stats(engine)->groups[group],
		.held_records = engine_incomplete_records(engine, group),
		.cpu_reason = find_cpu_reason(engine, group, gauges),
		.keeps = keeping->kind != KEEPS_NOTHING,
		.has_keys = keeping->key_count > 0,
		.has_windows = keeping_has_windows(keeping),
		.max_keys = keeping->max_keys,
	};
	if (gauges != NULL) {
		step.keys = gauges->entries;
		step.open_windows = gauges->open_panes;
		find_watermark(&step, &keeping->timing, gauges);
	}
	return step;
}
