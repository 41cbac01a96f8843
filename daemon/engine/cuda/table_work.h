/* The work on a step's entries in a GPU's memory that needs none of the user's code, as functions
 * of one item each. cuda_table.cu makes a kernel of each; the includer defines the atomic
 * operations.
 *
 * Entries lie in arrays, in no order, and an index by open addressing finds them. A batch's record
 * that brings a new label stands in the index for its entry until that has a number. */
#pragma once

#include "engine/cuda/cuda_table.h"
#include "engine/state/label_hash.h"
#include "kernels/device/launch.h"

#define TABLE_RECORD 0x80000000U /* In the index: the number is a record's. */

TABLE_ITEM int64_t stamp_at(const struct table_work *work, int64_t record)
{
	if (record < 0)
		return record == -1 ? work->timeline.last : work->timeline.before_last;
	return timing_stamp(&work->timing, (int64_t)work->batch_labels[record * work->words]);
}

TABLE_ITEM void table_stamp(const struct table_work *work, size_t record)
{
	int64_t last = stamp_at(work, (int64_t)record - 1), time = stamp_at(work, (int64_t)record);
	bool wild;
	int64_t latest = timing_advance(&work->timing, stamp_at(work, (int64_t)record - 2), last,
					time, &wild);
	work->latest[record] = timing_later(latest, work->timeline.latest);
	if (wild)
		table_count(&work->report->wild);
	if (record + 1 == work->count) {
		work->report->before_last = last;
		work->report->last = time;
	}
}

TABLE_ITEM int64_t pane_of_slice(const struct table_work *work, size_t record)
{
	uint32_t low = 0;
	for (uint32_t high = work->slice_count; low + 1 < high;) {
		uint32_t middle = (low + high) / 2;
		if (work->slices[middle].start <= record)
			low = middle;
		else
			high = middle;
	}
	return work->slices[low].pane;
}

/* Returns what the label starts with, and sets *drop to the counter of its reason, if there is one.
 */
TABLE_ITEM int64_t place_by_field(const struct table_work *work, size_t record, uint32_t **drop)
{
	const struct timing *timing = &work->timing;
	int64_t time = stamp_at(work, (int64_t)record), latest = work->latest[record];
	if (record + 1 == work->count)
		work->report->latest = latest;
	if (timing->slide == 0) {
		if (time == NO_TIME)
			table_count(&work->report->wild);
		return timing_later(latest, time);
	}
	int64_t pane = time != NO_TIME ? timing_pane(timing, time, 0) : NO_TIME;
	if (time == NO_TIME)
		*drop = &work->report->bad_time;
	else if (pane < timing_later(work->timeline.first_open, timing_first_open(timing, latest)))
		*drop = &work->report->late;
	return pane;
}

TABLE_ITEM void table_place(const struct table_work *work, size_t record)
{
	uint32_t *drop = NULL;
	int64_t word = 0;
	if (work->timing.source == TIME_FIELD)
		word = place_by_field(work, record, &drop);
	else if (work->timing.source == TIME_RECORDS)
		word = timing_pane(&work->timing, (int64_t)(work->position + record * work->stride),
				   0);
	else if (work->timing.source != TIME_NONE)
		word = pane_of_slice(work, record);
	work->batch_labels[record * work->words] = (uint64_t)word;
	work->places[record] = drop != NULL ? TABLE_NONE : 0;
	if (drop != NULL)
		table_count(drop);
}

TABLE_ITEM const uint64_t *label_of(const struct table_work *work, uint32_t number)
{
	return (number & TABLE_RECORD ? work->batch_labels : work->labels) +
	       (size_t)(number & ~TABLE_RECORD) * work->words;
}

/* Returns the label's place in the index, where number then stands unless another did. */
TABLE_ITEM uint32_t enter(const struct table_work *work, uint32_t number)
{
	const uint64_t *label = label_of(work, number);
	uint32_t first = !work->has_panes;
	uint64_t hash = label_hash(work->seed, label + first, work->words - first);
	for (uint32_t place = (uint32_t)(hash >> 32);; place++) {
		place &= work->index_mask;
		const uint64_t *other = label_of(work, table_claim(&work->index[place], number));
		uint32_t word = first;
		while (word < work->words && other[word] == label[word])
			word++;
		if (word == work->words)
			return place;
	}
}

TABLE_ITEM void table_insert(const struct table_work *work, size_t record)
{
	if (work->places[record] != TABLE_NONE)
		work->places[record] = enter(work, TABLE_RECORD | (uint32_t)record);
}

TABLE_ITEM void count_in_pane(const struct table_work *work, uint64_t word)
{
	size_t slot = work->has_panes ? word % STORE_PANE_SLOTS : 0;
	uint32_t before = table_count(&work->panes->counts[slot]);
	if (before == 0)
		work->panes->panes[slot] = (int64_t)word;
	if (before == work->max_keys)
		work->report->is_full = 1;
}

TABLE_ITEM void table_admit(const struct table_work *work, size_t record)
{
	uint32_t place = work->places[record];
	if (place == TABLE_NONE || work->index[place] != (TABLE_RECORD | (uint32_t)record))
		return;
	uint32_t entry = work->live + table_count(&work->report->added);
	for (uint32_t word = 0; word < work->words; word++)
		work->labels[(size_t)entry * work->words + word] =
			work->batch_labels[record * work->words + word];
	work->index[place] = entry;
	count_in_pane(work, work->batch_labels[record * work->words]);
}

/* A record that is dropped sorts last. */
TABLE_ITEM void table_resolve(const struct table_work *work, size_t record)
{
	uint32_t place = work->places[record];
	work->keys[record] = place != TABLE_NONE ? work->index[place] : work->live;
	work->items[record] = (uint32_t)record;
}

TABLE_ITEM int64_t seen_at(const struct table_work *work, size_t at)
{
	return (int64_t)work->batch_labels[(size_t)work->sorted_items[at] * work->words];
}

/* Leaves the sorted records, with their flags, in items. */
TABLE_ITEM void table_expire(const struct table_work *work, size_t at)
{
	uint32_t entry = work->sorted_keys[at];
	int64_t before = at > 0 && work->sorted_keys[at - 1] == entry
				 ? seen_at(work, at - 1)
				 : (int64_t)work->labels[(size_t)entry * work->words];
	bool expired =
		timing_is_ahead(&work->timing, seen_at(work, at), before, work->timing.expire);
	work->items[at] = work->sorted_items[at] | (expired ? CELLS_EXPIRED : 0);
}

TABLE_ITEM void table_renew(const struct table_work *work, size_t at)
{
	if (at + 1 == work->count || work->sorted_keys[at + 1] != work->sorted_keys[at])
		work->labels[(size_t)work->sorted_keys[at] * work->words] =
			(uint64_t)seen_at(work, at);
}

/* An entry with two pitches of records is found, and none with fewer than one. */
TABLE_ITEM void table_find_hot(const struct table_work *work, size_t item)
{
	size_t at = item * work->hot_pitch;
	if (work->sorted_keys[at] == work->sorted_keys[at + work->hot_pitch])
		work->panes->is_hot = 1;
}

TABLE_ITEM void table_add_mark(const struct table_work *work, size_t call)
{
	uint32_t place = work->places[call / work->each];
	if (place == TABLE_NONE)
		return;
	unsigned char *value = work->values + work->index[place] * work->value_size;
	unsigned char *bins = value + KEEPING_BINS_AT;
	const unsigned char *mark = work->marks + call * work->mark_size;
	int32_t bin =
		*(const int32_t *)(mark + (work->bin_type == BIN_COUNT ? 0 : work->mark_size / 2));
	if (bin < 0)
		table_add_uint64((uint64_t *)(value + KEEPING_OUTSIDE_AT), 1);
	else if (work->bin_type == BIN_UINT32)
		table_add_uint32((uint32_t *)bins + bin, *(const uint32_t *)mark);
	else if (work->bin_type == BIN_FLOAT)
		table_add_float((float *)bins + bin, *(const float *)mark);
	else if (work->bin_type == BIN_DOUBLE)
		table_add_double((double *)bins + bin, *(const double *)mark);
	else
		table_add_uint64((uint64_t *)bins + bin,
				 work->bin_type == BIN_COUNT ? 1 : *(const uint64_t *)mark);
}

/* The entries that leave sort last. */
TABLE_ITEM void table_classify(const struct table_work *work, size_t entry)
{
	int64_t time = (int64_t)work->labels[entry * work->words];
	bool leaves = work->has_panes ? time < work->limit
				      : timing_is_ahead(&work->timing, work->limit, time,
							work->timing.expire);
	work->keys[entry] = leaves;
	work->items[entry] = (uint32_t)entry;
	if (leaves)
		table_count(&work->report->leaving);
	for (uint32_t word = 0; work->has_panes && word < work->words; word++)
		table_set_bits(&work->report->varying[word],
			       work->labels[entry * work->words + word] ^ work->labels[word]);
}

/* 32 bits of each label, as the keys of the next sort. */
TABLE_ITEM void table_digit(const struct table_work *work, size_t at)
{
	uint32_t entry = work->sorted_items[work->first + at];
	uint64_t word = work->labels[(size_t)entry * work->words + work->word];
	work->keys[at] =
		(uint32_t)((work->word == 0 ? word ^ (UINT64_C(1) << 63) : word) >> work->shift);
	work->items[at] = entry;
}

TABLE_ITEM void table_gather(const struct table_work *work, size_t unit)
{
	size_t from = work->sorted_items[work->first + unit / work->units] * work->units +
		      unit % work->units;
	if (work->unit_size == sizeof(uint64_t))
		((uint64_t *)work->to)[unit] = ((const uint64_t *)work->from)[from];
	else if (work->unit_size == sizeof(uint32_t))
		((uint32_t *)work->to)[unit] = ((const uint32_t *)work->from)[from];
	else
		work->to[unit] = work->from[from];
}

/* Entries that have closed have their labels at from, and their values at to. */
TABLE_ITEM void table_bound(const struct table_work *work, size_t cell)
{
	int64_t pane = ((const int64_t *)work->from)[cell / work->bounds.cells * work->words];
	window_bounds_write(&work->bounds, pane, pane + work->span,
			    work->to + cell * work->bounds.cell_size);
}

TABLE_ITEM void table_reindex(const struct table_work *work, size_t entry)
{
	enter(work, (uint32_t)entry);
	count_in_pane(work, work->labels[entry * work->words]);
}
