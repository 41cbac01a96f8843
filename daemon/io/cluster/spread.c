#include "io/cluster/spread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/memory.h"
#include "layout/place.h"
#include "settings/settings.h"

static bool is_text(const struct layout *type)
{
	return type->kind == LAYOUT_ARRAY && type->element->is_char;
}

static int add_field(struct spread *spread, const char *path, const struct layout *record,
		     struct error *error)
{
	if (spread->field_count == KEEPING_MAX_KEY_FIELDS)
		return error_set(error, EINVAL, "a key has up to %d fields",
				 KEEPING_MAX_KEY_FIELDS);
	struct layout_field *field = &spread->fields[spread->field_count++];
	if (layout_find_place(record, "the record", path, field, error) != 0)
		return -EINVAL;
	if (field->type->kind >= LAYOUT_FLOAT && !is_text(field->type))
		return error_set(error, EINVAL, "%s is no integer, enum or char array", path);
	return 0;
}

int spread_init(struct spread *spread, const char *key, const struct layout *record,
		unsigned partitions, struct error *error)
{
	*spread = (struct spread){.record_size = record->size, .partitions = partitions};
	char *list = memory_strdup(key), *rest = NULL;
	int rc = 0;
	for (char *path = strtok_r(list, ", \t", &rest); rc == 0 && path != NULL;
	     path = strtok_r(NULL, ", \t", &rest))
		rc = add_field(spread, path, record, error);
	free(list);
	return rc == 0 && spread->field_count == 0 ? error_set(error, EINVAL, "expected a field")
						   : rc;
}

/* By value, so that a key keeps its partition whatever the width or the byte order of its field. */
static uint8_t partition_of(const struct spread *spread, const unsigned char *record)
{
	uLong hash = 0;
	for (size_t i = 0; i < spread->field_count; i++) {
		const struct layout_field *field = &spread->fields[i];
		if (is_text(field->type)) {
			const unsigned char *text = record + field->offset;
			hash = crc32_z(hash, text, strnlen((const char *)text, field->type->size));
			continue;
		}
		layout_number value = layout_read(field, record);
		uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
		hash = crc32_z(hash, (const unsigned char *)&bits, sizeof(bits));
	}
	return (uint8_t)(hash % spread->partitions);
}

int spread_records(const struct spread *spread, const void *records, size_t count,
		   int (*take)(void *context, unsigned partition, const void *records,
			       size_t count),
		   void *context)
{
	_Static_assert(SETTINGS_MAX_PARTITIONS <= 256, "a partition is a byte here");
	const size_t size = spread->record_size;
	const unsigned char *from = records;
	unsigned char *sorted = memory_resize(NULL, count + 1, size + 1);
	uint8_t *partitions = sorted + count * size;
	size_t ends[SETTINGS_MAX_PARTITIONS + 1] = {0};
	for (size_t i = 0; i < count; i++) {
		partitions[i] = partition_of(spread, from + i * size);
		ends[partitions[i] + 1]++;
	}
	for (unsigned k = 1; k < spread->partitions; k++)
		ends[k] += ends[k - 1];
	for (size_t i = 0; i < count; i++)
		memcpy(sorted + ends[partitions[i]]++ * size, from + i * size, size);
	int rc = 0;
	for (size_t k = 0, start = 0; rc == 0 && k < spread->partitions; start = ends[k++]) {
		if (ends[k] > start)
			rc = take(context, (unsigned)k, sorted + start * size, ends[k] - start);
	}
	free(sorted);
	return rc;
}
