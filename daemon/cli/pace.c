#include "cli/pace.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/number.h"

#define SLOW_INTERVAL_NS (100 * NS_PER_US) /* Between messages that nothing else paces. */
/* A sender that was held up catches up by this much at most, since that is a burst. */
#define MOST_BEHIND_NS (10 * NS_PER_MS)

int pace_init(struct pace *pace, const struct cli *cli, bool slow_by_default, struct error *error)
{
	const char *text = cli_option(cli, "rate");
	*pace = (struct pace){.slow_by_default = slow_by_default};
	long double rate = 0;
	if (text == NULL)
		pace->kind = PACE_DEFAULT;
	else if (strcmp(text, "max") == 0)
		pace->kind = PACE_NONE;
	else if (strcmp(text, "recorded") == 0)
		pace->kind = PACE_RECORDED;
	else if (number_parse(text, sizeof(double), &rate) == 0 && rate >= 1e-3 && isfinite(rate))
		pace->kind = PACE_RATE;
	else
		return error_set(error, EINVAL,
				 "--rate %s: expected records a second, recorded or max", text);
	pace->rate = (double)rate;
	return 0;
}

static uint64_t interval(struct pace *pace, size_t records, uint64_t captured_at)
{
	if (pace->kind == PACE_RATE) {
		double whole = floor(pace->owed);
		pace->owed += (double)records * 1e9 / pace->rate - whole;
		return (uint64_t)whole;
	}
	if (captured_at == 0)
		return SLOW_INTERVAL_NS;
	/* The way back from a time that was too early is no pause. */
	uint64_t from = captured_at >= pace->latest_at ? pace->latest_at : pace->last_at;
	uint64_t gap = from > 0 ? captured_at - MIN(captured_at, from) : 0;
	pace->last_at = captured_at;
	pace->latest_at = MAX(pace->latest_at, captured_at);
	return gap;
}

void pace_wait(struct pace *pace, size_t records, uint64_t captured_at)
{
	if (pace->kind == PACE_NONE || (pace->kind == PACE_DEFAULT && !pace->slow_by_default))
		return;
	uint64_t now = clock_now();
	uint64_t due = (pace->due > 0 ? pace->due : now) + interval(pace, records, captured_at);
	pace->due = MAX(due, now - MOST_BEHIND_NS);
	const struct timespec until = {(time_t)(due / NS_PER_S), (long)(due % NS_PER_S)};
	if (due > now)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}
