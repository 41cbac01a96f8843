#include "settings/settings_steps.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "settings/settings_keys.h"

#define MAX_NAME 63
#define FILTERED ".filtered"
#define NO_STEP (-2)

static int find_step(const struct transform_settings *transform, const char *name, size_t length)
{
	for (size_t i = 0; i < transform->step_count; i++) {
		const char *known = transform->steps[i].name;
		if (strlen(known) == length && memcmp(known, name, length) == 0)
			return (int)i;
	}
	return NO_STEP;
}

int settings_steps_enter(struct settings *settings, const char *name, const char *origin,
			 size_t *index, struct error *error)
{
	struct transform_settings *transform = &settings->transform;
	size_t length = strlen(name);
	if (length > MAX_NAME || !text_is_identifier(name))
		return error_set(
			error, EINVAL,
			"'%s' cannot name a step; use a C name of up to %d letters, digits "
			"and _",
			text_escape(name, length).text, MAX_NAME);
	if (strcasecmp(name, "input") == 0 || strcasecmp(name, "last") == 0)
		return error_set(error, EINVAL,
				 "a step cannot be called %s, which means something else after "
				 "'from'; give it another name, and set its function",
				 name);
	int known = find_step(transform, name, length);
	*index = known != NO_STEP ? (size_t)known : transform->step_count;
	if (*index == SETTINGS_MAX_STEPS)
		return error_set(error, E2BIG, "over %d steps", SETTINGS_MAX_STEPS);
	if (known == NO_STEP)
		transform->steps[transform->step_count++] = (struct step_settings){
			.name = memory_strdup(name),
			.section = memory_printf("step.%s", name),
			.origin = memory_strdup(origin),
		};
	return 0;
}

static void drop_steps_from(struct settings *settings, size_t first)
{
	struct transform_settings *transform = &settings->transform;
	while (transform->step_count > first) {
		size_t index = --transform->step_count;
		for (const struct settings_key *key = settings_keys;
		     key < settings_keys + settings_key_count; key++) {
			if (settings_key_of_step(key))
				settings_key_clear(key, settings_key_field(key, settings, index));
		}
		free(transform->steps[index].name);
		free(transform->steps[index].section);
		free(transform->steps[index].origin);
	}
}

/* Moves the listed steps to the front, and counts them. */
static int read_list(struct settings *settings, size_t *listed, struct error *error)
{
	struct transform_settings *transform = &settings->transform;
	const struct setting_text *names = &transform->step_names;
	char *list = memory_strdup(names->value != NULL ? names->value : "");
	char *rest = NULL;
	int rc = 0;
	for (char *name = strtok_r(list, ", \t", &rest); rc == 0 && name != NULL;
	     name = strtok_r(NULL, ", \t", &rest)) {
		size_t index = 0;
		rc = settings_steps_enter(settings, name, names->origin, &index, error);
		if (rc == 0 && index < *listed)
			rc = error_set(
				error, EINVAL,
				"%s is listed twice; to call it again, list another name and "
				"set that step's function",
				name);
		if (rc == 0) {
			struct step_settings displaced = transform->steps[*listed];
			transform->steps[(*listed)++] = transform->steps[index];
			transform->steps[index] = displaced;
		}
	}
	free(list);
	if (rc == 0 && names->value != NULL && *listed == 0)
		rc = error_set(error, EINVAL, "there is no name in the list");
	if (rc != 0)
		error_prefix(error, "%s: transform.steps", names->origin);
	return rc;
}

static const char *nearest_step(const struct transform_settings *transform, size_t count,
				const char *name, const char *nearest)
{
	for (size_t i = 0; i < count; i++) {
		const char *known = transform->steps[i].name;
		if (nearest == NULL || text_distance(name, known) < text_distance(name, nearest))
			nearest = known;
	}
	return nearest;
}

static bool is_override(const char *origin)
{
	return origin != NULL && strncmp(origin, "--set ", strlen("--set ")) == 0;
}

/* A shorter list on the command line leaves the file's other sections unused, on purpose. */
static int check_listed(const struct transform_settings *transform, size_t listed,
			struct error *error)
{
	for (size_t i = listed; i < transform->step_count; i++) {
		const struct step_settings *step = &transform->steps[i];
		if (is_override(transform->step_names.origin) && !is_override(step->origin))
			continue;
		const char *nearest = nearest_step(transform, listed, step->name, NULL);
		if (nearest != NULL && text_distance(step->name, nearest) <= 2)
			return error_set(
				error, EINVAL,
				"%s: transform.steps has no step %s; did you mean [step.%s]?",
				step->origin, step->name, nearest);
		return error_set(
			error, EINVAL,
			"%s: transform.steps has no step %s; list it there, or remove [%s]",
			step->origin, step->name, step->section);
	}
	return 0;
}

static int read_from(const struct transform_settings *transform, const struct setting_text *from,
		     const char *section, struct stream_ref *ref, struct error *error)
{
	const char *text = from->value;
	size_t length = strcspn(text, ".");
	*ref = (struct stream_ref){find_step(transform, text, length), text[length] != '\0'};
	if (strcasecmp(text, "input") == 0)
		ref->step = FROM_INPUT;
	if (ref->step != NO_STEP && (!ref->filtered || strcmp(text + length, FILTERED) == 0))
		return 0;
	char *name = memory_printf("%.*s", (int)length, text);
	const char *nearest = nearest_step(transform, transform->step_count, name, "input");
	char *advice =
		memory_printf("; did you mean %s%s?", nearest,
			      ref->filtered && strcmp(nearest, "input") != 0 ? FILTERED : "");
	error_format(error, "%s: bad value '%s' for %s.from: expected %s%s", from->origin,
		     text_escape(text, strlen(text)).text, section,
		     transform->step_count > 0 ? "input, one of transform.steps, or STEP" FILTERED
					       : "last or input",
		     text_distance(name, nearest) <= 2 ? advice : "");
	free(advice);
	free(name);
	return -EINVAL;
}

static int check_no_cycle(const struct transform_settings *transform, int start,
			  struct error *error)
{
	int at = start;
	for (size_t hops = 0; hops < transform->step_count && at != FROM_INPUT; hops++) {
		const struct step_settings *step = &transform->steps[at];
		at = step->from.step;
		/* A cycle has a step that looks ahead in the list, and so has a "from". */
		if (at == start && transform->steps[start].from_name.value != NULL)
			return error_set(
				error, EINVAL,
				"%s: the steps form a cycle: %s takes its records from %s, "
				"which come from its own; let one take them from input",
				transform->steps[start].from_name.origin,
				transform->steps[start].name,
				transform->steps[start].from_name.value);
	}
	return 0;
}

static int join_steps(struct transform_settings *transform, struct error *error)
{
	int rc = 0;
	for (int i = 0; rc == 0 && i < (int)transform->step_count; i++) {
		struct step_settings *step = &transform->steps[i];
		step->from = (struct stream_ref){.step = i > 0 ? i - 1 : FROM_INPUT};
		if (step->from_name.value != NULL)
			rc = read_from(transform, &step->from_name, step->section, &step->from,
				       error);
	}
	for (int i = 0; rc == 0 && i < (int)transform->step_count; i++)
		rc = check_no_cycle(transform, i, error);
	return rc;
}

static enum output_source add_tap(struct transform_settings *transform, struct stream_ref ref)
{
	if (ref.step == FROM_INPUT)
		return SOURCE_INPUT;
	size_t tap = 0;
	while (tap < transform->tap_count && (transform->taps[tap].step != ref.step ||
					      transform->taps[tap].filtered != ref.filtered))
		tap++;
	transform->taps[tap] = ref;
	transform->tap_count += tap == transform->tap_count;
	return SOURCE_RESULTS + tap;
}

static int join_outputs(struct settings *settings, struct error *error)
{
	struct transform_settings *transform = &settings->transform;
	for (size_t i = 0; i < settings->output_count; i++) {
		struct output_settings *output = &settings->outputs[i];
		const char *from = output->from_name.value;
		struct stream_ref ref = {.step = (int)MAX(transform->step_count, 1) - 1};
		if (from != NULL && strcasecmp(from, "last") != 0 &&
		    read_from(transform, &output->from_name, output->section, &ref, error) != 0)
			return -EINVAL;
		output->from = add_tap(transform, ref);
	}
	return 0;
}

static int check_feeds_something(const struct transform_settings *transform, int index,
				 struct error *error)
{
	for (size_t i = 0; i < transform->step_count; i++) {
		if (transform->steps[i].from.step == index)
			return 0;
	}
	for (size_t i = 0; i < transform->tap_count; i++) {
		if (transform->taps[i].step == index)
			return 0;
	}
	const char *name = transform->steps[index].name;
	return error_set(error, EINVAL,
			 "%s: step %s feeds nothing; give a step or an output 'from = %s', or take "
			 "it out of transform.steps",
			 transform->step_names.origin, name, name);
}

int settings_steps_settle(struct settings *settings, struct error *error)
{
	struct transform_settings *transform = &settings->transform;
	size_t listed = 0;
	int rc = read_list(settings, &listed, error);
	if (rc == 0)
		rc = check_listed(transform, listed, error);
	drop_steps_from(settings, listed);
	if (rc == 0)
		rc = join_steps(transform, error);
	if (rc == 0)
		rc = join_outputs(settings, error);
	for (int i = 0; rc == 0 && i < (int)transform->step_count; i++)
		rc = check_feeds_something(transform, i, error);
	return rc;
}

void settings_steps_finish(struct settings *settings)
{
	drop_steps_from(settings, 0);
}
