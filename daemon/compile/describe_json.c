/* transform_describe_json: the layouts for other programs. */
#include "compile/describe.h"

#include <inttypes.h>

#include "base/json.h"
#include "compile/describe_keeping.h"
#include "layout/dtype.h"
#include "layout/fingerprint.h"

static json_t *json_size(size_t size)
{
	return json_integer((json_int_t)size);
}

static json_t *describe_enumerators(const struct layout *layout)
{
	json_t *values = json_object();
	for (size_t i = 0; i < layout->enumerator_count; i++) {
		layout_number value = layout->enumerators[i].value;
		json_object_set_new(values, layout->enumerators[i].name,
				    value <= INT64_MAX ? json_integer((json_int_t)value)
						       : json_real((double)value));
	}
	return values;
}

static void describe_type(json_t *object, const struct layout *layout);

static void describe_fields(json_t *fields, const struct layout_field *parent)
{
	for (size_t i = 0; i < parent->type->field_count; i++) {
		struct layout_field member = layout_member(parent, i);
		if (member.name == NULL) {
			describe_fields(fields, &member);
			continue;
		}
		json_t *field = json_pack("{s:o, s:o}", "name", json_text(member.name), "offset",
					  json_size(member.offset));
		describe_type(field, member.type);
		if (member.bit_width != 0) {
			json_object_set_new(field, "size",
					    json_size(layout_field_end(&member) - member.offset));
			json_object_set_new(field, "bit_offset", json_size(member.bit_offset));
			json_object_set_new(field, "bit_width", json_size(member.bit_width));
		}
		json_array_append_new(fields, field);
	}
}

static void describe_type(json_t *object, const struct layout *layout)
{
	static const char *const kinds[] = {
		[LAYOUT_BOOL] = "bool",       [LAYOUT_SIGNED] = "int",
		[LAYOUT_UNSIGNED] = "uint",   [LAYOUT_FLOAT] = "float",
		[LAYOUT_STRUCT] = "struct",   [LAYOUT_UNION] = "union",
		[LAYOUT_COMPLEX] = "complex",
	};
	const struct layout *base = layout_innermost(layout);
	char *type = layout_spell(layout);
	json_object_set_new(object, "type", json_text(type));
	free(type);
	json_object_set_new(object, "size", json_size(layout->size));
	json_object_set_new(object, "kind", json_string(kinds[base->kind]));
	if (base != layout)
		json_object_set_new(object, "shape", layout_numpy_shape(layout));
	if (base->enumerator_count > 0)
		json_object_set_new(object, "enumerators", describe_enumerators(base));
	if (base->is_big_endian)
		json_object_set_new(object, "big_endian", json_true());
	if (layout_is_number(base))
		return;
	json_t *fields = json_array();
	struct layout_field whole = layout_whole(base);
	describe_fields(fields, &whole);
	json_object_set_new(object, "padding", json_size(layout_padding(layout)));
	json_object_set_new(object, "fields", fields);
}

static json_t *describe_record(const struct layout *layout)
{
	if (layout == NULL)
		return json_null();
	json_t *record = json_object();
	describe_type(record, layout);
	if (json_object_get(record, "fields") == NULL) {
		json_object_set_new(record, "padding", json_size(0));
		json_object_set_new(record, "fields", json_array());
	}
	json_object_set_new(record, "dtype", layout_numpy_dtype(layout));
	json_object_set_new(record, "fingerprint",
			    json_sprintf("%016" PRIx64, layout_fingerprint(layout)));
	return record;
}

static json_t *describe_step(const struct transform *transform, const struct group *group,
			     size_t index, const struct engine_settings *engine)
{
	static const char *const backends[] = {
		[BACKEND_AUTO] = "auto", [BACKEND_CUDA] = "cuda", [BACKEND_CPU] = "cpu"};
	const struct step *step = group->steps[index];
	struct short_text source = transform_stream_name(transform, group->source);
	json_t *object =
		json_pack("{s:s, s:s, s:s, s:s, s:s, s:o, s:o}", "name", step->name, "form",
			  step_form_name(step->form), "from",
			  index > 0 ? group->steps[index - 1]->name : source.text, "group",
			  group->name, "backend", backends[step_backend(step, engine)], "input",
			  describe_record(step->in), "output", describe_record(step->out));
	if (step->form == STEP_FFT)
		json_object_update_new(object, json_pack("{s:[o, o], s:b}", "fft",
							 json_size(step->fft.rows),
							 json_size(step->fft.columns), "inverse",
							 step->fft.inverse));
	else
		json_object_update_new(object, json_pack("{s:o, s:o, s:o, s:o}", "function",
							 json_text(step->function), "each",
							 json_size(step->each), "history",
							 json_size(step->history), "stride",
							 json_size(step->stride)));
	if (step->keeping.state != NULL)
		json_object_set_new(object, "state", describe_record(step->keeping.state));
	json_object_update_new(object, describe_keeping_json(step));
	return object;
}

static json_t *describe_pipeline(const struct transform *transform, const struct settings *settings)
{
	const struct plan *plan = &transform->plan;
	json_t *steps = json_array();
	for (const struct group *group = plan->groups; group < plan->groups + plan->group_count;
	     group++) {
		for (size_t i = 0; i < group->step_count; i++)
			json_array_append_new(
				steps, describe_step(transform, group, i, &settings->engine));
	}
	json_t *outputs = json_object();
	for (size_t i = 0; i < settings->output_count; i++) {
		const struct output_settings *output = &settings->outputs[i];
		size_t stream = transform_stream_of(transform, output);
		json_object_set_new(
			outputs, output->name != NULL ? output->name : SETTINGS_DEFAULT_OUTPUT,
			json_pack("{s:s, s:o}", "from",
				  transform_stream_name(transform, stream).text, "layout",
				  describe_record(plan->streams[stream].layout)));
	}
	return json_pack("{s:o, s:o, s:o}", "most_results",
			 json_size(transform_most_results(transform, 0, 1)), "steps", steps,
			 "outputs", outputs);
}

json_t *transform_describe_json(const struct transform *transform, const struct settings *settings)
{
	json_t *all = json_pack("{s:o, s:s, s:o, s:o, s:o}", "name", json_text(transform->name),
				"form", transform_form_name(transform->form), "input",
				describe_record(transform->in_layout), "output",
				describe_record(transform->out_layout), "params",
				describe_record(transform->params_layout));
	if (transform->has_steps)
		json_object_update_new(all, describe_pipeline(transform, settings));
	return all;
}
