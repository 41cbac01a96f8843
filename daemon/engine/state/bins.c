#include "engine/state/bins.h"

enum bin_type bins_type(const struct keeping *keeping)
{
	const struct layout *weight = keeping->weight;
	if (weight == NULL)
		return BIN_COUNT;
	if (weight->kind == LAYOUT_FLOAT)
		return weight->size == sizeof(float) ? BIN_FLOAT : BIN_DOUBLE;
	return weight->size == sizeof(uint32_t) ? BIN_UINT32 : BIN_UINT64;
}

static inline void add(enum bin_type type, void *bins, size_t bin, const void *weights,
		       size_t index)
{
	if (type == BIN_COUNT)
		((uint64_t *)bins)[bin]++;
	else if (type == BIN_UINT32)
		((uint32_t *)bins)[bin] += ((const uint32_t *)weights)[index];
	else if (type == BIN_UINT64)
		((uint64_t *)bins)[bin] += ((const uint64_t *)weights)[index];
	else if (type == BIN_FLOAT)
		((float *)bins)[bin] += ((const float *)weights)[index];
	else
		((double *)bins)[bin] += ((const double *)weights)[index];
}

void bins_add(const struct keeping *keeping, const void *marks, size_t each,
	      const unsigned *records, void *const *values, size_t count)
{
	enum bin_type type = bins_type(keeping);
	size_t size = keeping->mark_size;
	size_t bin_at = type == BIN_COUNT ? 0 : size / 2;
	for (size_t k = 0; k < count; k++) {
		const char *mark = (const char *)marks + records[k] * each * size;
		char *value = values[k];
		for (size_t i = 0; i < each; i++, mark += size) {
			int32_t bin = *(const int32_t *)(mark + bin_at);
			if (bin >= 0)
				add(type, value + KEEPING_BINS_AT, (size_t)bin, mark, 0);
			else
				add(BIN_COUNT, value + KEEPING_OUTSIDE_AT, 0, NULL, 0);
		}
	}
}

void bins_merge(const struct keeping *keeping, void *into, const void *later)
{
	enum bin_type type = keeping->weight != NULL ? bins_type(keeping) : BIN_UINT64;
	add(BIN_UINT64, (char *)into + KEEPING_OUTSIDE_AT, 0,
	    (const char *)later + KEEPING_OUTSIDE_AT, 0);
	for (size_t bin = 0; bin < keeping->bins; bin++)
		add(type, (char *)into + KEEPING_BINS_AT, bin,
		    (const char *)later + KEEPING_BINS_AT, bin);
}
