#include "compile/steps.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "compile/keeping_read.h"

struct completion {
	struct transform *transform;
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
			.stays_on_gpu = set->backend == STEP_BACKEND_CUDA,
			.keeping.merge =
				set->merge.value != NULL ? memory_strdup(set->merge.value) : NULL,
			.form = STEP_FFT,
			.keeping.kind = set->bins.value != NULL ? KEEPS_BINS : KEEPS_NOTHING,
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
		keeping_finish(&step->keeping);
		layout_destroy(step->in);
		layout_destroy(step->out);
		free(step->place);
		free(step->function);
		free(step->name);
	}
}

static int read_count(const struct step_reader *reader, const char *key,
		      const struct setting_text *text, struct value_range range, size_t *count)
{
	const struct step *step = reader->step;
	if (text->value == NULL)
		return 0;
	if (step->form == STEP_FFT || step->form == STEP_ELEMENT)
		return error_set(reader->error, EINVAL,
				 "%s: step.%s.%s does not go with %s; give it to a step before or "
				 "after that one",
				 text->origin, step->name, key,
				 step->form == STEP_FFT ? "fft" : "the element form");
	return counts_parse(reader, text->value, range, count) == 0
		       ? 0
		       : counts_blame(reader, key, text);
}

static int read_counts(const struct step_reader *reader)
{
	struct step *step = reader->step;
	const struct step_settings *set = reader->settings;
	const struct value_range many = {1, STEP_MAX_EACH};
	size_t size = step->form != STEP_FFT ? step->in->size : 1;
	const struct value_range past = {0, MIN(STEP_MAX_HISTORY, STEP_MAX_HISTORY_BYTES / size)};
	int rc = read_count(reader, "each", &set->each, many, &step->each);
	if (rc == 0)
		rc = read_count(reader, "stride", &set->stride, many, &step->stride);
	if (rc == 0)
		rc = read_count(reader, "history", &set->history, past, &step->history);
	if (rc == 0 && step->takes_index && set->each.value == NULL)
		rc = error_set(reader->error, EINVAL,
			       "%s: %s takes an index, so say how many there are: each = N in "
			       "[step.%s]",
			       step->place, step->function, step->name);
	if (rc == 0 && step->form != STEP_FFT && set->inverse)
		rc = error_set(reader->error, EINVAL, "%s: step.%s.inverse needs step.%s.fft",
			       set->origin, step->name, step->name);
	return rc;
}

static int read_shape(const struct step_reader *reader)
{
	const struct step_settings *set = reader->settings;
	if (set->function.value != NULL)
		return error_set(
			reader->error, EINVAL,
			"%s: step %s is an fft, which has no function; make that a step of "
			"its own",
			set->function.origin, set->name);
	size_t lengths[2];
	int rank = counts_parse_shape(reader, set->fft.value,
				      (struct value_range){1, STEP_MAX_EACH}, lengths, 2);
	if (rank < 0)
		return counts_blame(reader, "fft, which is N or R, C", &set->fft);
	reader->step->fft.rows = rank == 2 ? lengths[0] : 1;
	reader->step->fft.columns = lengths[rank - 1];
	return 0;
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

static bool follows_window(const struct transform *transform, const struct step *step)
{
	while (step->from.step != FROM_INPUT) {
		step = &transform->steps[step->from.step];
		if (keeping_has_windows(&step->keeping))
			return true;
	}
	return false;
}

static int place_after_window(const struct completion *self, struct step *step)
{
	if (!follows_window(self->transform, step))
		return 0;
	if (step->stays_on_gpu)
		return error_set(
			self->error, EINVAL,
			"%s: step %s has backend = cuda, but comes after a window, and such "
			"steps run on the CPU; leave that key out",
			step->place, step->name);
	step->on_cpu = true;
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
	const struct completion self = {transform, float_complex, error};
	for (size_t i = 0; rc == 0 && i < settings->step_count; i++) {
		const struct step_reader reader = {transform, &transform->steps[i],
						   &settings->steps[i], info, error};
		rc = read_counts(&reader);
		if (rc == 0 && reader.step->form == STEP_FFT)
			rc = read_shape(&reader);
		if (rc == 0)
			rc = keeping_read(&reader);
	}
	for (size_t i = 0; rc == 0 && i < settings->step_count; i++)
		rc = place_after_window(&self, &transform->steps[i]);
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
