#include "proto/tracker.h"

#include <stdlib.h>
#include <sys/param.h>

struct stream {
	uint64_t epoch;             /* The rest is stale unless this is the tracker's. */
	uint64_t messages, records; /* What the next frame should say. */
	bool open;
};

struct tracker {
	uint64_t run;
	uint64_t epoch; /* How many runs have been seen. */
	size_t open_streams;
	struct stream streams[UINT16_MAX + 1];
};

struct tracker *tracker_create(void)
{
	return calloc(1, sizeof(struct tracker));
}

void tracker_destroy(struct tracker *tracker)
{
	free(tracker);
}

struct tracker_finding tracker_note(struct tracker *tracker, const struct wire_sequence *sequence,
				    uint64_t records)
{
	struct tracker_finding finding = {0};
	if (tracker->epoch == 0 || tracker->run != sequence->run) {
		finding.cut_short = tracker->open_streams > 0;
		tracker->run = sequence->run;
		tracker->epoch++;
		tracker->open_streams = 0;
	}

	/* Only messages tell a gap: a later daemon may have filtered or regrouped the records. */
	struct stream *stream = &tracker->streams[sequence->stream];
	if (stream->epoch != tracker->epoch) {
		*stream = (struct stream){.epoch = tracker->epoch};
		finding.earlier_records = sequence->records;
	} else if (sequence->messages < stream->messages) {
		finding.out_of_order = true;
		return finding;
	} else if (sequence->messages > stream->messages) {
		finding.missing_messages = sequence->messages - stream->messages;
		finding.missing_records =
			sequence->records - MIN(stream->records, sequence->records);
	}

	bool open = sequence->kind != WIRE_END;
	tracker->open_streams = tracker->open_streams - stream->open + open;
	stream->open = open;
	stream->messages = sequence->messages + open;
	stream->records = sequence->records + records;
	return finding;
}

bool tracker_ended(const struct tracker *tracker)
{
	return tracker->epoch > 0 && tracker->open_streams == 0;
}
