#include "compile/keeping_read.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define DEFAULT_MAX_KEYS ((size_t)1 << 20)
#define MOST_KEYS ((size_t)1 << 28)
#define MAX_VALUE_BYTES GIB

static const char *nearest_member(const struct layout *layout, const char *name)
{
	const char *nearest = NULL;
	for (size_t i = 0; i < layout->field_count; i++) {
		const char *other = layout->fields[i].name;
		if (other != NULL &&
		    (nearest == NULL || text_distance(name, other) < text_distance(name, nearest)))
			nearest = other;
	}
	return nearest;
}

static int find_field(const struct layout *record, const char *path, struct named_field *field,
		      struct error *error)
{
	struct layout_field place = layout_whole(record);
	for (const char *name = path;; name += strcspn(name, ".") + 1) {
		struct layout_field parent = place;
		size_t length = strcspn(name, ".");
		if (!layout_has_members(parent.type))
			return error_set(error, EINVAL, "%s is no struct, so it has no field %s",
					 name == path ? "the step's In" : "what precedes the dot",
					 text_escape(name, length).text);
		if (!layout_find_member(&parent, name, length, &place)) {
			struct short_text wanted = text_escape(name, length);
			const char *nearest = nearest_member(parent.type, wanted.text);
			return error_set(error, EINVAL,
					 "the step's In has no field %s; did you mean %s?",
					 wanted.text, nearest != NULL ? nearest : "another step");
		}
		if (name[length] == '\0')
			break;
	}
	*field = (struct named_field){memory_strdup(path), place};
	return 0;
}

static bool is_integer(const struct layout *type)
{
	return type->kind == LAYOUT_SIGNED || type->kind == LAYOUT_UNSIGNED;
}

static int refuse_type(const struct named_field *field, const char *wanted, struct error *error)
{
	char *type = layout_spell(field->place.type);
	error_format(error,
		     "%s is a %s, and %s; a step before this one can make such a field of it",
		     field->path, type, wanted);
	free(type);
	return -EINVAL;
}

static int add_key(struct step *step, const char *path, struct error *error)
{
	struct keeping *keeping = &step->keeping;
	if (keeping->key_count == KEEPING_MAX_KEY_FIELDS)
		return error_set(error, EINVAL, "the limit is %d fields", KEEPING_MAX_KEY_FIELDS);
	struct named_field *field = &keeping->keys[keeping->key_count];
	int rc = find_field(step->in, path, field, error);
	if (rc != 0)
		return rc;
	keeping->key_count++;
	const struct layout *type = field->place.type;
	const struct layout *item = type->kind == LAYOUT_ARRAY ? type->element : type;
	if ((!is_integer(item) && item->kind != LAYOUT_BOOL) || (item != type && item->size > 1))
		return refuse_type(field, "a key is made of integers, enums and char arrays",
				   error);
	keeping->key_bytes += type->size;
	if (keeping->key_bytes > KEEPING_MAX_KEY_BYTES)
		return error_set(error, EINVAL, "that is %zu bytes, and the limit is %d",
				 keeping->key_bytes, KEEPING_MAX_KEY_BYTES);
	return 0;
}

static int read_keys(const struct step_reader *reader)
{
	const struct step_settings *set = reader->settings;
	struct keeping *keeping = &reader->step->keeping;
	char *list = memory_strdup(set->key.value != NULL ? set->key.value : "");
	char *rest = NULL;
	int rc = 0;
	for (char *path = strtok_r(list, ", \t", &rest); rc == 0 && path != NULL;
	     path = strtok_r(NULL, ", \t", &rest))
		rc = add_key(reader->step, path, reader->error);
	free(list);
	if (set->key.value != NULL && rc == 0 && keeping->key_count == 0)
		rc = error_set(reader->error, EINVAL, "expected the names of fields of In");
	if (rc != 0)
		return counts_blame(reader, "key", &set->key);
	keeping->label_words = 1 + howmany(keeping->key_bytes, 8);
	keeping->max_keys = keeping->key_count > 0 ? DEFAULT_MAX_KEYS : 1;
	if (set->max_keys.value != NULL &&
	    counts_parse(reader, set->max_keys.value, (struct value_range){1, MOST_KEYS},
			 &keeping->max_keys) != 0)
		return counts_blame(reader, "max_keys", &set->max_keys);
	return 0;
}

static int read_time(const struct step_reader *reader)
{
	const struct setting_text *text = &reader->settings->time;
	struct named_field *time = &reader->step->keeping.time;
	if (text->value == NULL)
		return 0;
	int rc = find_field(reader->step->in, text->value, time, reader->error);
	if (rc == 0 && !is_integer(time->place.type) && time->place.type->kind != LAYOUT_FLOAT)
		rc = refuse_type(time, "a time is an integer or a float", reader->error);
	return rc == 0 ? 0 : counts_blame(reader, "time", text);
}

static struct layout *new_number(enum layout_kind kind, const char *name)
{
	struct layout *number = memory_alloc(1, sizeof(*number));
	*number = (struct layout){kind, memory_strdup(name), .size = 8};
	return number;
}

static int make_histogram(const struct step_reader *reader)
{
	struct step *step = reader->step;
	struct keeping *keeping = &step->keeping;
	size_t lengths[KEEPING_MAX_RANK];
	int rank = counts_parse_shape(reader, reader->settings->bins.value,
				      (struct value_range){1, STEP_MAX_EACH}, lengths,
				      KEEPING_MAX_RANK);
	if (rank < 0)
		return counts_blame(reader, "bins", &reader->settings->bins);
	struct layout *bins = keeping->weight != NULL ? layout_copy(keeping->weight)
						      : new_number(LAYOUT_UNSIGNED, "uint64_t");
	keeping->mark_size = keeping->weight != NULL ? 2 * bins->size : sizeof(int32_t);
	for (keeping->bins = 1; rank-- > 0; keeping->bins *= lengths[rank]) {
		struct layout *array = memory_alloc(1, sizeof(*array));
		*array = (struct layout){.kind = LAYOUT_ARRAY,
					 .size = lengths[rank] * bins->size,
					 .element = bins,
					 .length = lengths[rank]};
		bins = array;
	}
	struct layout *bound = keeping->timing.is_float ? new_number(LAYOUT_FLOAT, "double")
							: new_number(LAYOUT_SIGNED, "int64_t");
	const struct layout_field fields[] = {
		{memory_strdup("window_start"), bound, .offset = 0},
		{memory_strdup("window_end"), layout_copy(bound), .offset = 8},
		{memory_strdup("outside"), new_number(LAYOUT_UNSIGNED, "uint64_t"),
		 .offset = KEEPING_OUTSIDE_AT},
		{memory_strdup("bins"), bins, .offset = KEEPING_BINS_AT},
	};
	step->out = memory_alloc(1, sizeof(*step->out));
	*step->out = (struct layout){
		.kind = LAYOUT_STRUCT,
		.name = memory_strdup("struct histogram"),
		.size = KEEPING_BINS_AT + roundup(bins->size, 8),
		.fields = memcpy(memory_alloc(1, sizeof(fields)), fields, sizeof(fields)),
		.field_count = ARRAY_LENGTH(fields),
	};
	return 0;
}

static int find_bound(const struct step_reader *reader, const char *name, struct named_field *bound)
{
	const struct step *step = reader->step;
	const struct keeping *keeping = &step->keeping;
	struct layout_field whole = layout_whole(step->out);
	if (!layout_has_members(step->out) ||
	    !layout_find_member(&whole, name, strlen(name), &bound->place))
		return 0;
	bound->path = memory_strdup(name);
	const struct layout *type = bound->place.type;
	size_t least = keeping->timing.source == TIME_FIELD ? keeping->time.place.type->size
							    : sizeof(int64_t);
	bool fits = type->kind == LAYOUT_FLOAT || (is_integer(type) && !keeping->timing.is_float);
	if (fits && type->size >= least && bound->place.bit_width == 0 && !type->is_big_endian)
		return 0;
	return error_set(reader->error, EINVAL,
			 "%s: step %s fills out->%s, which cannot hold its times; make it %s",
			 step->place, step->name, name,
			 keeping->timing.is_float ? "a double" : "an int64_t");
}

int keeping_check_rules(const struct step_reader *reader, const struct key_rule *rules,
			size_t count)
{
	for (const struct key_rule *rule = rules; rule < rules + count; rule++) {
		if (rule->text->value != NULL && !rule->applies)
			return error_set(reader->error, EINVAL, "%s: step.%s.%s needs %s",
					 rule->text->origin, reader->step->name, rule->key,
					 rule->needs);
	}
	return 0;
}

static int check_kind(const struct step_reader *reader)
{
	const struct step_settings *set = reader->settings;
	const struct step *step = reader->step;
	enum keeping_kind kind = step->keeping.kind;
	const char *keeps = "a State argument or a window";
	const struct key_rule rules[] = {
		{"window", &set->window, step->form == STEP_RECORD && step->keeping.state == NULL,
		 "a void function without a State argument; a later step can filter its results"},
		{"bins", &set->bins, set->window.value != NULL, "a window, such as window = all"},
		{"key", &set->key, kind == KEEPS_STATE || kind == KEEPS_WINDOWS,
		 kind == KEEPS_BINS ? "a step without bins; make the key one of their dimensions"
				    : keeps},
		{"time", &set->time, kind != KEEPS_NOTHING, keeps},
		{"max_keys", &set->max_keys, set->key.value != NULL, "a key"},
		{"merge", &set->merge, kind == KEEPS_WINDOWS, "a window without bins"},
	};
	return keeping_check_rules(reader, rules, ARRAY_LENGTH(rules));
}

int keeping_read(const struct step_reader *reader)
{
	const struct step_settings *set = reader->settings;
	struct step *step = reader->step;
	struct keeping *keeping = &step->keeping;
	keeping->kind = set->bins.value != NULL     ? KEEPS_BINS
			: set->window.value != NULL ? KEEPS_WINDOWS
			: keeping->state != NULL    ? KEEPS_STATE
						    : KEEPS_NOTHING;
	if (check_kind(reader) != 0 || read_keys(reader) != 0 || read_time(reader) != 0 ||
	    keeping_read_timing(reader) != 0 ||
	    (keeping->kind == KEEPS_BINS && make_histogram(reader) != 0))
		return -EINVAL;
	if (keeping->kind == KEEPS_NOTHING)
		return 0;
	keeping->cell_size = keeping->kind == KEEPS_STATE ? keeping->state->size : step->out->size;
	keeping->cells = keeping->kind == KEEPS_BINS ? 1 : step->each;
	if (keeping_value_size(keeping) > MAX_VALUE_BYTES)
		return error_set(
			reader->error, EINVAL,
			"%s: step %s keeps %zu times %zu bytes, and the limit is %s; lower each",
			step->place, step->name, keeping->cells, keeping->cell_size,
			text_size(MAX_VALUE_BYTES).text);
	if (keeping->kind == KEEPS_STATE)
		return 0;
	int rc = find_bound(reader, "window_start", &keeping->window_start);
	return rc != 0 ? rc : find_bound(reader, "window_end", &keeping->window_end);
}

void keeping_finish(struct keeping *keeping)
{
	layout_destroy(keeping->state);
	layout_destroy(keeping->weight);
	for (size_t i = 0; i < keeping->key_count; i++)
		free(keeping->keys[i].path);
	free(keeping->time.path);
	free(keeping->merge);
	free(keeping->window_start.path);
	free(keeping->window_end.path);
}
