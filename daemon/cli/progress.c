#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define DRAW_EVERY (100 * NS_PER_MS)
#define BAR "########################"
#define CLEAR_LINE "\r\x1b[K"

void progress_start(struct progress_bar *progress, bool wanted)
{
	*progress = (struct progress_bar){.start = clock_now(),
					  .enabled = wanted && isatty(STDERR_FILENO)};
}

void progress_update(struct progress_bar *progress, uint64_t records, double share)
{
	uint64_t now = clock_now();
	if (!progress->enabled || now < progress->next_draw)
		return;
	progress->next_draw = now + DRAW_EVERY;
	progress->drawn = true;
	double seconds = clock_seconds(now - progress->start + 1);
	const int width = sizeof(BAR) - 1;
	char bar[64] = "";
	char left[32] = "";
	if (share > 0) {
		snprintf(bar, sizeof(bar), "[%-*.*s] %3d%%  ", width, (int)(share * width), BAR,
			 (int)(share * 100));
		snprintf(left, sizeof(left), ", %.0f s left", seconds * (1 - share) / share);
	}
	fprintf(stderr, CLEAR_LINE "%s%s records, %s/s%s", bar, text_count((double)records).text,
		text_count((double)records / seconds).text, left);
}

double progress_finish(struct progress_bar *progress)
{
	if (progress->drawn)
		fputs(CLEAR_LINE, stderr);
	progress->drawn = false;
	return clock_seconds(clock_now() - progress->start);
}
