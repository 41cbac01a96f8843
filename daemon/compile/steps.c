#include "compile/steps.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "settings/settings_value.h"

struct completion {
	struct transform *transform;
	const struct transform_settings *settings;
	struct debug_info *info;
	const struct layout *float_complex;
	struct error *error;
};

const char *step_form_name(enum step_form form)
{
	static const char *const names[] = {"record", "filter", "element", "fft"};
	return names[form];
}

void steps_create(struct transform *transform, const struct transform_settings *settings,
		  const char *lone_function)
{
	const struct step_settings lone = {
		.name = (char *)lone_function, .origin = transform->name, .from.step = FROM_INPUT};
	transform->has_steps = settings->step_count > 0;
	transform->step_count = MAX(settings->step_count, 1);
	for (size_t i = 0; i < transform->step_count; i++) {
		const struct step_settings *set =
			transform->has_steps ? &settings->steps[i] : &lone;
		const char *function =
			set->function.value != NULL ? set->function.value : set->name;
		transform->steps[i] = (struct step){
			.name = memory_strdup(set->name),
			.function = set->fft.value == NULL ? memory_strdup(function) : NULL,
			.place = memory_strdup(set->origin),
			.from = set->from,
			.on_cpu = set->backend == STEP_BACKEND_CPU,
			.form = STEP_FFT,
			.each = 1,
			.stride = 1,
			.fft.inverse = set->inverse,
		};
	}
}

void steps_destroy(struct transform *transform)
{
	for (struct step *step = transform->steps; step < transform->steps + transform->step_count;
	     step++) {
		layout_destroy(step->in);
		layout_destroy(step->out);
		free(step->place);
		free(step->function);
		free(step->name);
	}
}

static int parse_count(const struct completion *self, const char *text, struct value_range range,
		       size_t *count)
{
	if (!text_is_identifier(text)) {
		if (value_parse_count(text, range, count, self->error) == 0)
			return 0;
		return error_set(self->error, EINVAL,
				 "expected a whole number from %zu to %zu, or the name of one "
				 "enumerator",
				 range.min, range.max);
	}
	layout_number value = 0;
	if (!debug_info_find_enumerator(self->info, text, &value))
		return error_set(
			self->error, EINVAL,
			"expected a number, or an enumerator of %s; a macro will not do, so "
			"write enum { %s = ... };",
			self->transform->name, text);
	if (value < range.min || value > range.max)
		return error_set(self->error, EINVAL, "it is %.0Lf, and must be from %zu to %zu",
				 value, range.min, range.max);
	*count = (size_t)value;
	return 0;
}

static int blame(const struct completion *self, const struct step *step, const char *key,
		 const struct setting_text *text)
{
	error_prefix(self->error, "%s: bad value '%s' for step.%s.%s", text->origin,
		     text_escape(text->value, strlen(text->value)).text, step->name, key);
	return -EINVAL;
}

static int read_count(const struct completion *self, const struct step *step, const char *key,
		      const struct setting_text *text, struct value_range range, size_t *count)
{
	if (text->value == NULL)
		return 0;
	if (step->form == STEP_FFT || step->form == STEP_ELEMENT)
		return error_set(self->error, EINVAL,
				 "%s: step.%s.%s does not go with %s; give it to a step before or "
				 "after that one",
				 text->origin, step->name, key,
				 step->form == STEP_FFT ? "fft" : "the element form");
	return parse_count(self, text->value, range, count) == 0 ? 0 : blame(self, step, key, text);
}

static int read_counts(const struct completion *self, struct step *step,
		       const struct step_settings *set)
{
	const struct value_range many = {1, STEP_MAX_EACH};
	size_t size = step->form != STEP_FFT ? step->in->size : 1;
	const struct value_range past = {0, MIN(STEP_MAX_HISTORY, STEP_MAX_HISTORY_BYTES / size)};
	int rc = read_count(self, step, "each", &set->each, many, &step->each);
	if (rc == 0)
		rc = read_count(self, step, "stride", &set->stride, many, &step->stride);
	if (rc == 0)
		rc = read_count(self, step, "history", &set->history, past, &step->history);
	if (rc == 0 && step->takes_index && set->each.value == NULL)
		rc = error_set(self->error, EINVAL,
			       "%s: %s takes an index, so say how many there are: each = N in "
			       "[step.%s]",
			       step->place, step->function, step->name);
	if (rc == 0 && step->form != STEP_FFT && set->inverse)
		rc = error_set(self->error, EINVAL, "%s: step.%s.inverse needs step.%s.fft",
			       set->origin, step->name, step->name);
	return rc;
}

static int read_shape(const struct completion *self, struct step *step,
		      const struct step_settings *set)
{
	if (set->function.value != NULL)
		return error_set(
			self->error, EINVAL,
			"%s: step %s is an fft, which has no function; make that a step of "
			"its own",
			set->function.origin, step->name);
	const struct value_range range = {1, STEP_MAX_EACH};
	struct fft_shape *shape = &step->fft;
	char *text = memory_strdup(set->fft.value);
	char *comma = strchr(text, ',');
	shape->rows = 1;
	int rc = 0;
	if (comma != NULL) {
		*comma = '\0';
		rc = parse_count(self, text_trim(text), range, &shape->rows);
	}
	if (rc == 0)
		rc = parse_count(self, text_trim(comma != NULL ? comma + 1 : text), range,
				 &shape->columns);
	free(text);
	if (rc == 0 && shape->rows * shape->columns > STEP_MAX_EACH)
		rc = error_set(self->error, EINVAL, "the limit is %zu values", STEP_MAX_EACH);
	return rc == 0 ? 0 : blame(self, step, "fft, which is N or R, C", &set->fft);
}

/* What a record is, or is one array of. */
static const struct layout *value_of(const struct layout *record)
{
	const struct layout *array = plan_sole_array(record);
	return array != NULL ? layout_innermost(array) : record;
}

/* Where an fft comes first, the input is what a function later takes of its results. */
static const struct layout *guess_input(const struct transform *transform, int index,
					const struct layout *fallback)
{
	for (int i = 0; i < (int)transform->step_count; i++) {
		const struct step *step = &transform->steps[i];
		if (step->from.step != index)
			continue;
		const struct layout *value = step->form == STEP_FFT
						     ? guess_input(transform, i, fallback)
						     : value_of(step->in);
		if (layout_is_complex(value))
			return value;
	}
	return fallback;
}

static int type_fft(const struct completion *self, struct step *step)
{
	struct transform *transform = self->transform;
	struct step *source =
		step->from.step != FROM_INPUT ? &transform->steps[step->from.step] : NULL;
	if (step->form != STEP_FFT || step->in != NULL)
		return 0;
	if (source != NULL && type_fft(self, source) != 0)
		return -EINVAL;
	const struct step *first = transform->steps;
	while (first->from.step != FROM_INPUT)
		first++;
	const struct layout *given =
		source != NULL            ? (step->from.filtered ? source->in : source->out)
		: first == step           ? guess_input(transform, (int)(step - transform->steps),
							self->float_complex)
		: first->form == STEP_FFT ? first->out
					  : first->in;
	const struct layout *value = value_of(given);
	if (!layout_is_complex(value)) {
		char *type = layout_spell(given);
		error_format(self->error,
			     "%s: step %s is an fft, which takes float complex or double complex "
			     "values, but %s%s gives %s; put a step before it that converts them",
			     step->place, step->name, source != NULL ? "step " : "the input",
			     source != NULL ? source->name : "", type);
		free(type);
		return -EINVAL;
	}
	size_t length = step->fft.rows * step->fft.columns;
	step->fft.is_double = value->size == 2 * sizeof(double);
	step->in = memory_alloc(1, sizeof(*step->in));
	*step->in = (struct layout){.kind = LAYOUT_ARRAY,
				    .size = length * value->size,
				    .element = layout_copy(value),
				    .length = length};
	step->out = layout_copy(given->size == step->in->size ? given : value);
	step->each = step->in->size / step->out->size;
	return 0;
}

int steps_complete(struct transform *transform, const struct transform_settings *settings,
		   struct debug_info *info, struct error *error)
{
	if (settings->step_count == 0)
		return 0;
	Dwarf_Die type;
	struct layout *float_complex = NULL;
	REQUIRE(debug_info_find(info, "structpipe_probe_complex", &type) &&
		debug_info_type(&type, &type));
	int rc = debug_info_layout(&type, "the probe", &float_complex, error);
	const struct completion self = {transform, settings, info, float_complex, error};
	for (size_t i = 0; rc == 0 && i < settings->step_count; i++) {
		struct step *step = &transform->steps[i];
		rc = read_counts(&self, step, &settings->steps[i]);
		if (rc == 0 && step->form == STEP_FFT)
			rc = read_shape(&self, step, &settings->steps[i]);
	}
	/* Those that read the input come first, since one of them says what it is. */
	for (size_t i = 0; rc == 0 && i < settings->step_count; i++)
		rc = transform->steps[i].from.step == FROM_INPUT
			     ? type_fft(&self, &transform->steps[i])
			     : 0;
	for (size_t i = 0; rc == 0 && i < settings->step_count; i++)
		rc = type_fft(&self, &transform->steps[i]);
	layout_destroy(float_complex);
	return rc;
}
