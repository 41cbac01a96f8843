/* The arithmetic of a step's time, which the CPU and the GPU share.
 *
 * A stamp is a time as an integer that sorts as the time does. A pane is the number of a slide, or
 * of a window that does not slide: the first one starts at time 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define EVERYWHERE static inline __host__ __device__
#else
#define EVERYWHERE static inline
#endif

#define NO_TIME INT64_MIN /* The stamp of what is no time, and less than any other. */
/* These leave room to add a length to a time. */
#define TIMING_MAX_TIME (INT64_C(1) << 62)
#define TIMING_MAX_LENGTH (INT64_C(1) << 61)
#define TIMING_MAX_FLOAT_PANES 0x1p52 /* Beyond it, a double cannot tell them apart. */

enum time_source {
	TIME_NONE, /* Also for window = all, whose one pane is 0. */
	TIME_FIELD,
	TIME_RECORDS,
	TIME_CLOCK,
	TIME_MESSAGE, /* Each job's number is its pane. */
};

/* Lengths are stamps too, and 0 where they do not apply. */
struct timing {
	enum time_source source;
	bool is_float;
	int64_t slide, lateness, expire;
	int64_t max_jump; /* A time that is further ahead of both its neighbours is wild. */
};

/* What a step knows of the time so far. */
struct timeline {
	int64_t latest;            /* Of the times that count: the watermark, plus the lateness. */
	int64_t last, before_last; /* The times of the last two records. */
	int64_t first_open;        /* The panes before it have closed. */
};

#define TIMELINE_START ((struct timeline){NO_TIME, NO_TIME, NO_TIME, INT64_MIN})

/* Turns the bits of a double into its stamp, and back. */
EVERYWHERE int64_t timing_flip(int64_t bits)
{
	return bits < 0 ? bits ^ INT64_MAX : bits;
}

EVERYWHERE double timing_to_double(int64_t stamp)
{
	int64_t bits = timing_flip(stamp);
	double value;
	memcpy(&value, &bits, sizeof(value));
	return value;
}

EVERYWHERE int64_t timing_from_double(double value)
{
	int64_t bits;
	memcpy(&bits, &value, sizeof(bits));
	return timing_flip(bits);
}

#ifndef __CUDACC__
/* A stamp in the units of its field. */
static inline long double timing_value(const struct timing *timing, int64_t stamp)
{
	return timing->is_float ? timing_to_double(stamp) : (long double)stamp;
}
#endif

EVERYWHERE int64_t timing_later(int64_t one, int64_t other)
{
	return one > other ? one : other;
}

/* Of a field's value, which for a float is the bits of a double. */
EVERYWHERE int64_t timing_stamp(const struct timing *timing, int64_t value)
{
	if (!timing->is_float)
		return value > -TIMING_MAX_TIME && value < TIMING_MAX_TIME ? value : NO_TIME;
	double time = timing_to_double(timing_flip(value));
	double most = TIMING_MAX_FLOAT_PANES *
		      timing_to_double(timing->slide != 0 ? timing->slide : timing->expire);
	return time > -most && time < most ? timing_flip(value) : NO_TIME;
}

/* The pane of the time that lies so far before a stamp. */
EVERYWHERE int64_t timing_pane(const struct timing *timing, int64_t stamp, int64_t before)
{
	if (!timing->is_float) {
		int64_t time = stamp - before;
		return time / timing->slide - (time % timing->slide < 0);
	}
	double panes = (timing_to_double(stamp) - timing_to_double(before)) /
		       timing_to_double(timing->slide);
	return (int64_t)panes - (panes < (double)(int64_t)panes);
}

EVERYWHERE int64_t timing_first_open(const struct timing *timing, int64_t latest)
{
	return latest == NO_TIME ? INT64_MIN : timing_pane(timing, latest, timing->lateness);
}

/* Whether a time is at least so far ahead of another. */
EVERYWHERE bool timing_is_ahead(const struct timing *timing, int64_t time, int64_t other,
				int64_t length)
{
	if (time == NO_TIME || other == NO_TIME)
		return false;
	if (!timing->is_float)
		return time - length >= other;
	return timing_to_double(time) - timing_to_double(other) >= timing_to_double(length);
}

EVERYWHERE bool timing_vouches(const struct timing *timing, int64_t neighbour, int64_t time)
{
	return neighbour != NO_TIME && !timing_is_ahead(timing, time, neighbour, timing->max_jump);
}

/* The latest time that comes to count with a record, or NO_TIME. A time counts as soon as a
 * neighbour vouches for it, so the one after a real gap counts with the next record. *wild tells
 * whether the last record's never will. */
EVERYWHERE int64_t timing_advance(const struct timing *timing, int64_t before_last, int64_t last,
				  int64_t time, bool *wild)
{
	bool last_counts = timing_vouches(timing, time, last) ||
			   timing_vouches(timing, before_last, last) ||
			   (time == NO_TIME && before_last == NO_TIME);
	*wild = last != NO_TIME && !last_counts;
	return timing_later(last_counts ? last : NO_TIME,
			    timing_vouches(timing, last, time) ? time : NO_TIME);
}
