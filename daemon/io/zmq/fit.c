#include "io/zmq/fit.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

struct comparison {
	const struct announcement *ours, *theirs;
	enum fit_role role;
	enum fit worst;
	struct error *cause;
};

/* What a layout has at some offset in a run of records. */
struct spot {
	const struct structpipe_field *field; /* NULL in padding. */
	size_t byte;                          /* Which one of a number it is. */
	bool untyped;                         /* In a union, or in plain bytes. */
};

static bool is_bytes(const struct announcement *layout, const struct structpipe_field *field)
{
	return field->size == 1 && (field->count > 1 || layout->size == 1);
}

static struct short_text spell(const struct structpipe_field *field)
{
	struct short_text spelling = {"padding"};
	if (field == NULL)
		return spelling;
	const char *kind = field->kind == 'f' ? "float" : field->kind == 'i' ? "int" : "uint";
	int length = field->kind == 'b' || field->kind == 'c'
			     ? snprintf(spelling.text, sizeof(spelling.text), "%s",
					field->kind == 'b' ? "bool" : "char")
			     : snprintf(spelling.text, sizeof(spelling.text), "%s%zu", kind,
					8 * field->size);
	if (field->count != 1)
		length += snprintf(spelling.text + length, sizeof(spelling.text) - (size_t)length,
				   "[%zu]", field->count);
	snprintf(spelling.text + length, sizeof(spelling.text) - (size_t)length, " at byte %zu",
		 field->offset);
	return spelling;
}

static bool worsen(struct comparison *comparison, enum fit fit)
{
	if (fit <= comparison->worst)
		return false;
	comparison->worst = fit;
	return true;
}

static void note_fields(struct comparison *comparison, enum fit fit,
			const struct structpipe_field *ours, const struct structpipe_field *theirs)
{
	if (!worsen(comparison, fit))
		return;
	bool named = ours != NULL && *ours->name != '\0';
	error_format(comparison->cause, "%s is %s here, but %s there",
		     named ? ours->name : "the record", spell(ours).text, spell(theirs).text);
}

static size_t common_divisor(size_t a, size_t b)
{
	return b == 0 ? a : common_divisor(b, a % b);
}

static enum fit compare_namesakes(const struct comparison *comparison,
				  const struct structpipe_field *ours,
				  const struct structpipe_field *theirs)
{
	bool bytes = is_bytes(comparison->ours, ours) || is_bytes(comparison->theirs, theirs);
	bool retyped = ours->size != theirs->size || (ours->kind == 'f') != (theirs->kind == 'f');
	if (retyped && (!bytes || ours->count == theirs->count))
		return FIT_BAD;
	/* Regrouping moves a field by whole records. */
	size_t period = common_divisor(comparison->ours->size, comparison->theirs->size);
	if (ours->offset % period == theirs->offset % period)
		return FIT_GOOD;
	return bytes ? FIT_DOUBTFUL : FIT_BAD; /* Bytes may be filler, under any name. */
}

/* Returns whether they have a name in common. */
static bool compare_names(struct comparison *comparison)
{
	bool related = false;
	for (size_t i = 0; i < comparison->ours->field_count; i++) {
		const struct structpipe_field *ours = &comparison->ours->fields[i];
		for (size_t k = 0; k < comparison->theirs->field_count && *ours->name != '\0';
		     k++) {
			const struct structpipe_field *theirs = &comparison->theirs->fields[k];
			if (ours->kind == 's' || theirs->kind == 's' ||
			    strcmp(ours->name, theirs->name) != 0)
				continue;
			related = true;
			note_fields(comparison, compare_namesakes(comparison, ours, theirs), ours,
				    theirs);
		}
	}
	return related;
}

/* Of two records with a name in common, one may have gained a field, or be a block of the other. */
static void compare_sizes(struct comparison *comparison)
{
	const struct announcement *ours = comparison->ours;
	const struct announcement *theirs = comparison->theirs;
	if (ours->size == theirs->size)
		return;
	bool multiple = ours->size % theirs->size == 0 || theirs->size % ours->size == 0;
	bool array = ours->field_count == 1 || theirs->field_count == 1;
	enum fit fit = multiple && array ? FIT_GOOD : multiple || array ? FIT_DOUBTFUL : FIT_BAD;
	if (worsen(comparison, fit))
		error_format(comparison->cause, "a record has %zu bytes here, but %zu there",
			     ours->size, theirs->size);
}

static struct spot find_spot(const struct announcement *layout, size_t offset)
{
	struct spot spot = {0};
	offset %= layout->size;
	for (size_t i = 0; i < layout->field_count; i++) {
		const struct structpipe_field *field = &layout->fields[i];
		if (offset < field->offset || offset - field->offset >= field->size * field->count)
			continue;
		size_t byte = (offset - field->offset) % field->size;
		if (field->kind == 's') /* The members of its first element follow. */
			offset = field->offset + byte;
		else
			spot = (struct spot){field, byte,
					     spot.field != NULL || is_bytes(layout, field)};
	}
	return spot;
}

static enum fit compare_spots(struct spot written, struct spot read)
{
	if (written.untyped || read.untyped || read.field == NULL)
		return FIT_GOOD;
	if (written.field == NULL)
		return FIT_DOUBTFUL;
	char from = written.field->kind;
	char to = read.field->kind;
	if (from == to && written.field->size == read.field->size && written.byte == read.byte)
		return FIT_GOOD;
	/* Unsigned numbers are how a program handles bits of any kind. */
	bool has_float = from == 'f' || to == 'f';
	return has_float && strchr("fi", from) && strchr("fi", to) ? FIT_BAD : FIT_DOUBTFUL;
}

static void compare_at(struct comparison *comparison, size_t offset)
{
	struct spot ours = find_spot(comparison->ours, offset);
	struct spot theirs = find_spot(comparison->theirs, offset);
	enum fit fit = comparison->role == FIT_WE_WRITE ? compare_spots(ours, theirs)
							: compare_spots(theirs, ours);
	note_fields(comparison, fit, ours.field, theirs.field);
}

/* Two layouts can only begin to differ where a field of one of them begins or ends. The second
 * record shows what regrouping does. */
static void compare_edges(struct comparison *comparison, const struct announcement *layout)
{
	size_t records = comparison->ours->size == comparison->theirs->size ? 1 : 2;
	for (size_t record = 0; record < records; record++) {
		for (size_t i = 0; i < layout->field_count; i++) {
			const struct structpipe_field *field = &layout->fields[i];
			size_t start = record * layout->size + field->offset;
			compare_at(comparison, start);
			compare_at(comparison, start + field->size * field->count);
		}
	}
}

enum fit fit_compare(const struct announcement *ours, const struct announcement *theirs,
		     enum fit_role role, struct error *cause)
{
	struct comparison comparison = {ours, theirs, role, FIT_GOOD, cause};
	if (compare_names(&comparison))
		compare_sizes(&comparison);
	compare_edges(&comparison, ours);
	compare_edges(&comparison, theirs);
	return comparison.worst;
}
