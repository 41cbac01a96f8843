#include "compile/transform.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "compile/compiler.h"
#include "compile/cpu.h"
#include "compile/signature.h"
#include "compile/steps.h"
#include "layout/carry.h"
#include "layout/params.h"

#define MAX_EXPLAINED (16 * MIB)

const char *transform_form_name(enum transform_form form)
{
	static const char *const names[] = {
		[TRANSFORM_RECORD] = "record",
		[TRANSFORM_FILTER] = "filter",
		[TRANSFORM_ELEMENT] = "element",
		[TRANSFORM_STEPS] = "steps",
	};
	return names[form];
}

struct short_text transform_stream_name(const struct transform *transform, size_t stream)
{
	struct short_text name = {"input"};
	if (stream == PLAN_INPUT)
		return name;
	const struct plan *plan = &transform->plan;
	const struct group *group = &plan->groups[plan->streams[stream].producer];
	bool filtered = stream == group->turned_down;
	snprintf(name.text, sizeof(name.text), "%s%s",
		 group->steps[filtered ? 0 : group->step_count - 1]->name,
		 filtered ? ".filtered" : "");
	return name;
}

/* Compilers report these two accidents of saving and pasting as a heap of other errors. */
static void explain_encoding(const char *path, struct error *error)
{
	struct blob file;
	struct error ignored;
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    file_read(path, MAX_EXPLAINED, &file, &ignored) != 0)
		return;
	const char *space = strstr(file.data, "\xc2\xa0");
	if (memchr(file.data, '\0', file.size) != NULL) {
		error_format(error, "%s is UTF-16 or binary; save it as UTF-8", path);
	} else if (space != NULL) {
		int line = 1;
		for (const char *at = file.data; at < space; at++)
			line += *at == '\n';
		error_prefix(error,
			     "%s:%d has a no-break space, which C allows only in comments "
			     "and strings",
			     path, line);
	}
	free(file.data);
}

static enum transform_form form_of(const struct transform *transform)
{
	if (!transform->has_steps && transform->steps[0].form == STEP_ELEMENT)
		return TRANSFORM_ELEMENT;
	if (transform_tap(transform, 0)->ratio == 1)
		return TRANSFORM_RECORD;
	bool at_most_one = transform->plan.remembering == NULL && !transform->plan.keeps &&
			   transform_most_results(transform, 0, 1) == 1;
	return at_most_one ? TRANSFORM_FILTER : TRANSFORM_STEPS;
}

static int make_plan(struct transform *transform, const struct transform_settings *settings,
		     struct error *error)
{
	int rc = plan_init(&transform->plan, transform->steps, transform->step_count, settings,
			   error);
	if (rc != 0)
		return rc;
	transform->in_layout = transform->plan.streams[PLAN_INPUT].layout;
	transform->out_layout = transform_tap(transform, 0)->layout;
	transform->in_size = transform->in_layout->size;
	transform->out_size = transform->out_layout->size;
	transform->form = form_of(transform);
	return 0;
}

static int build(struct transform *transform, const struct transform_settings *settings,
		 struct error *error)
{
	struct compiler compiler;
	int rc = compiler_open(&compiler, settings, error);
	if (rc < 0)
		return rc;
	rc = compiler_preprocess(&compiler, &transform->source, error);
	if (rc == 0)
		rc = signature_read(transform, &compiler, error);
	if (rc == 0)
		rc = make_plan(transform, settings, error);
	if (rc == 0)
		rc = cpu_load(transform, &compiler, error);
	compiler_close(&compiler);
	if (rc < 0 && settings->file.value != NULL)
		explain_encoding(settings->file.value, error);
	for (size_t i = 0; i < settings->param_count && rc == 0; i++)
		rc = params_apply(transform->params_layout, transform->params, &settings->params[i],
				  error);
	if (rc == 0 && transform->mend_params != NULL)
		transform->mend_params(transform->params);
	return rc;
}

int transform_load(const struct transform_settings *settings, struct transform **transform,
		   struct error *error)
{
	struct transform *fresh = memory_alloc(1, sizeof(*fresh));
	fresh->name = memory_strdup(settings->text != NULL         ? "<source>"
				    : settings->file.value != NULL ? settings->file.value
								   : settings->name.value);
	fresh->math = settings->math;
	if (settings->cache.value != NULL)
		fresh->cache_folder = memory_strdup(settings->cache.value);

	int rc = build(fresh, settings, error);
	if (rc < 0) {
		transform_destroy(fresh);
		fresh = NULL;
	}
	*transform = fresh;
	return rc;
}

void transform_destroy(struct transform *transform)
{
	if (transform == NULL)
		return;
	if (transform->library != NULL)
		dlclose(transform->library);
	plan_finish(&transform->plan);
	steps_destroy(transform);
	layout_destroy(transform->params_layout);
	free(transform->params);
	free(transform->cache_folder);
	free(transform->source);
	free(transform->name);
	free(transform);
}

static int check_same_layouts(const struct layout *running, const struct layout *fresh,
			      const char *role, struct error *error)
{
	int rc = layout_check_same(running, fresh, role, error);
	if (rc < 0)
		error_prefix(error, "the layouts differ");
	return rc;
}

/* Their settings are the same, but may name enumerators. */
static int check_same_keeping(const struct keeping *running, const struct keeping *fresh,
			      struct error *error)
{
	if (running->kind != fresh->kind || running->max_keys != fresh->max_keys ||
	    running->slides != fresh->slides || running->timing.slide != fresh->timing.slide)
		return error_set(error, EINVAL,
				 "its State argument, window or max_keys has changed, which takes "
				 "a restart");
	if (running->mark_size != fresh->mark_size)
		return error_set(error, EINVAL,
				 "its weight argument has changed, which takes a restart");
	if (running->state == NULL ||
	    layout_check_carry(running->state, fresh->state, "state", error) == 0)
		return 0;
	error_append(error, "; leave that field as it was, and add a new one");
	return -EINVAL;
}

static int check_same_step(const struct step *running, const struct step *fresh,
			   struct error *error)
{
	if (running->form != fresh->form)
		return error_set(error, EINVAL,
				 "the transform changed from the %s form to the %s form",
				 step_form_name(running->form), step_form_name(fresh->form));
	const char *changed =
		running->each != fresh->each         ? "each"
		: running->history != fresh->history ? "history"
		: running->stride != fresh->stride   ? "stride"
		: running->fft.rows != fresh->fft.rows || running->fft.columns != fresh->fft.columns
			? "fft"
		: running->takes_position != fresh->takes_position ? "the argument n"
								   : NULL;
	if (changed != NULL)
		return error_set(error, EINVAL, "%s has changed, which takes a restart", changed);
	if (check_same_keeping(&running->keeping, &fresh->keeping, error) != 0)
		return -EINVAL;
	int rc = check_same_layouts(running->in, fresh->in, "in", error);
	if (rc == 0)
		rc = check_same_layouts(running->out, fresh->out, "out", error);
	if (rc != 0 && (running->keeping.kind != KEEPS_NOTHING || running->history > 0))
		error_append(error, "; that takes a restart, over which state.file carries fields "
				    "by name");
	return rc;
}

int transform_check_compatible(const struct transform *running, const struct transform *fresh,
			       struct error *error)
{
	REQUIRE(running->step_count == fresh->step_count);
	for (size_t i = 0; i < running->step_count; i++) {
		int rc = check_same_step(&running->steps[i], &fresh->steps[i], error);
		if (rc != 0 && running->has_steps)
			error_prefix(error, "step %s", running->steps[i].name);
		if (rc != 0)
			return rc;
	}
	if ((running->params_layout == NULL) != (fresh->params_layout == NULL))
		return error_set(error, EINVAL, "the transform %s its Params argument",
				 fresh->params_layout == NULL ? "lost" : "gained");
	if (running->params_layout == NULL)
		return 0;
	return check_same_layouts(running->params_layout, fresh->params_layout, "params", error);
}

/* The field that has bytes on both sides of offset, or NULL. An array is one field, and so is a
 * union unless every member agrees; a nested struct has the boundaries of its own fields. */
static const struct layout_field *find_cut_field(const struct layout *layout, size_t offset)
{
	for (size_t i = 0; i < layout->field_count; i++) {
		const struct layout_field *field = &layout->fields[i];
		if (offset <= field->offset || offset >= layout_field_end(field))
			continue;
		if (!layout_has_members(field->type))
			return field;
		const struct layout_field *inner =
			find_cut_field(field->type, offset - field->offset);
		if (inner != NULL)
			return inner;
	}
	return NULL;
}

int transform_check_params_prefix(const struct transform *transform, size_t size,
				  struct error *error)
{
	if (size == 0 || size == transform->params_size)
		return 0;
	if (transform->params_layout == NULL)
		return error_set(error, EINVAL,
				 "%zu bytes of parameters, but the transform has no Params", size);
	if (size > transform->params_size)
		return error_set(error, EINVAL, "%zu bytes of parameters, but Params has only %zu",
				 size, transform->params_size);
	if (transform->params_layout->field_count == 0)
		return error_set(error, EINVAL,
				 "%zu bytes of parameters, but Params is one value of %zu bytes",
				 size, transform->params_size);
	const struct layout_field *cut = find_cut_field(transform->params_layout, size);
	if (cut != NULL)
		return error_set(error, EINVAL,
				 "%zu bytes of parameters end inside the field %s, not on a field "
				 "boundary",
				 size, cut->name);
	return 0;
}
