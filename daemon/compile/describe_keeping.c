#include "compile/describe_keeping.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "layout/dtype.h"

static long double window_length(const struct keeping *keeping)
{
	return timing_value(&keeping->timing, keeping->timing.slide) * keeping->slides;
}

static const struct layout *bins_of(const struct step *step)
{
	return step->out->fields[step->out->field_count - 1].type;
}

static void print_heading(const struct step *step, FILE *out)
{
	const struct keeping *keeping = &step->keeping;
	char *type = layout_spell(keeping->kind == KEEPS_STATE  ? keeping->state
				  : keeping->kind == KEEPS_BINS ? bins_of(step)
								: step->out);
	fprintf(out, "\nstep %s keeps %s", step->name, type);
	free(type);
	if (keeping->key_count > 0 || keeping->cells > 1)
		fprintf(out, " for each %s",
			keeping->cells == 1       ? "key"
			: keeping->key_count == 0 ? "i"
						  : "key and i");
	else if (keeping->kind == KEEPS_STATE)
		fputs(" for the stream", out);
	fprintf(out, "%s: %s", keeping_has_windows(keeping) ? " in each window" : "",
		text_size(keeping_value_size(keeping)).text);
	if (keeping->key_count > 0)
		fprintf(out, " a key, and %s at max_keys",
			text_size(keeping->max_keys * keeping_value_size(keeping)).text);
	fputc('\n', out);
}

static void print_setting(const char *key, const struct setting_text *text, FILE *out)
{
	if (text->value != NULL)
		fprintf(out, "  %-10s %s\n", key,
			text_escape(text->value, strlen(text->value)).text);
}

/* With what it comes to in the time field's units. */
static void print_length(const struct keeping *keeping, const char *key,
			 const struct setting_text *text, long double length, FILE *out)
{
	if (keeping->timing.source != TIME_FIELD) {
		print_setting(key, text, out);
	} else if (length > 0) {
		fprintf(out, "  %-10s %.*Lg in %s", key, keeping->timing.is_float ? 15 : 19, length,
			keeping->time.path);
		if (text->value != NULL && text->value[strspn(text->value, "0123456789.")] != '\0')
			fprintf(out, " (%s)", text_escape(text->value, strlen(text->value)).text);
		fputc('\n', out);
	}
}

void describe_keeping(const struct step *step, const struct step_settings *settings, FILE *out)
{
	const struct keeping *keeping = &step->keeping;
	const struct timing *timing = &keeping->timing;
	print_heading(step, out);
	print_setting("key", &settings->key, out);
	if (keeping->key_count > 0)
		fprintf(out, "  %-10s %zu\n", "max_keys", keeping->max_keys);
	if (timing->source == TIME_CLOCK)
		fprintf(out, "  %-10s the daemon's clock\n", "time");
	print_length(keeping, "window", &settings->window, window_length(keeping), out);
	if (keeping->slides > 1)
		print_length(keeping, "slide", &settings->slide,
			     timing_value(timing, timing->slide), out);
	print_length(keeping, "lateness", &settings->lateness,
		     timing_value(timing, timing->lateness), out);
	print_length(keeping, "expire", &settings->expire, timing_value(timing, timing->expire),
		     out);
	print_length(keeping, "max_jump", &settings->max_jump,
		     timing_value(timing, timing->max_jump), out);
	print_setting("idle", &settings->idle, out);
	print_setting("merge", &settings->merge, out);
}

static json_t *json_length(const struct timing *timing, long double length)
{
	return timing->is_float ? json_real((double)length) : json_integer((json_int_t)length);
}

static json_t *describe_window(const struct keeping *keeping)
{
	static const char *const kinds[] = {
		[TIME_NONE] = "all",    [TIME_FIELD] = "time",      [TIME_RECORDS] = "records",
		[TIME_CLOCK] = "clock", [TIME_MESSAGE] = "message",
	};
	const struct timing *timing = &keeping->timing;
	json_t *window = json_pack("{s:s}", "by", kinds[timing->source]);
	if (timing->slide != 0)
		json_object_update_new(
			window,
			json_pack("{s:o, s:o, s:o, s:o}", "length",
				  json_length(timing, window_length(keeping)), "slide",
				  json_length(timing, timing_value(timing, timing->slide)),
				  "lateness",
				  json_length(timing, timing_value(timing, timing->lateness)),
				  "idle_seconds",
				  keeping->idle > 0 ? json_real(clock_seconds(keeping->idle))
						    : json_null()));
	return window;
}

json_t *describe_keeping_json(const struct step *step)
{
	const struct keeping *keeping = &step->keeping;
	const struct timing *timing = &keeping->timing;
	json_t *all = json_object();
	if (keeping->key_count > 0) {
		json_t *keys = json_array();
		for (size_t i = 0; i < keeping->key_count; i++)
			json_array_append_new(keys, json_text(keeping->keys[i].path));
		json_object_set_new(all, "key", keys);
		json_object_set_new(all, "max_keys", json_integer((json_int_t)keeping->max_keys));
	}
	if (timing->source == TIME_FIELD) {
		json_object_set_new(all, "time", json_text(keeping->time.path));
		json_object_set_new(all, "max_jump",
				    json_length(timing, timing_value(timing, timing->max_jump)));
	}
	if (timing->expire != 0)
		json_object_set_new(all, "expire",
				    json_length(timing, timing_value(timing, timing->expire)));
	if (keeping_has_windows(keeping))
		json_object_set_new(all, "window", describe_window(keeping));
	if (keeping->merge != NULL)
		json_object_set_new(all, "merge", json_text(keeping->merge));
	if (keeping->kind == KEEPS_BINS)
		json_object_set_new(all, "bins", layout_numpy_shape(bins_of(step)));
	return all;
}
