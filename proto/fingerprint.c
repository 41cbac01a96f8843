/* structpipe_fingerprint. docs/protocol.md defines the text that is hashed. */
#include <stdio.h>
#include <string.h>

#include "proto/structpipe.h"

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

static uint64_t hash_text(uint64_t hash, const char *text)
{
	for (; *text != '\0'; text++)
		hash = (hash ^ (unsigned char)*text) * FNV_PRIME;
	return hash;
}

static bool precedes(const struct structpipe_field *a, const struct structpipe_field *b)
{
	if (a->offset != b->offset)
		return a->offset < b->offset;
	int order = strcmp(a->name, b->name);
	return order != 0 ? order < 0 : a < b;
}

/* Selecting, rather than sorting a copy, leaves nothing that could fail. */
static const struct structpipe_field *field_after(const struct structpipe_field *last,
						  const struct structpipe_field *fields,
						  size_t count)
{
	const struct structpipe_field *next = NULL;
	for (size_t i = 0; i < count; i++)
		if ((last == NULL || precedes(last, &fields[i])) &&
		    (next == NULL || precedes(&fields[i], next)))
			next = &fields[i];
	return next;
}

uint64_t structpipe_fingerprint(size_t record_size, const struct structpipe_field *fields,
				size_t count)
{
	char text[80];
	snprintf(text, sizeof(text), "%zu\n", record_size);
	uint64_t hash = hash_text(FNV_BASIS, text);
	const struct structpipe_field *field = NULL;
	while ((field = field_after(field, fields, count)) != NULL) {
		snprintf(text, sizeof(text), " %zu %c %zu %zu\n", field->offset, field->kind,
			 field->size, field->count);
		hash = hash_text(hash_text(hash, field->name), text);
	}
	return hash;
}
