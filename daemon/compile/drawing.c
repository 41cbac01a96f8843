#include "compile/drawing.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/writer.h"

/* The heading, and a row for each stream, step and output. */
#define MAX_ROWS (1 + PLAN_MAX_STREAMS + SETTINGS_MAX_STEPS + SETTINGS_MAX_OUTPUTS)

enum column {
	COLUMN_NAME,
	COLUMN_TAKES,
	COLUMN_GIVES,
	COLUMN_CALLS,
	COLUMN_PLACE,
	COLUMN_COUNT,
};

struct row {
	char *cells[COLUMN_COUNT]; /* NULL for an empty one. */
};

struct drawing {
	const struct transform *transform;
	const struct settings *settings;
	struct row rows[MAX_ROWS];
	size_t row_count;
};

/* What comes before a name: on the first line of a branch, and on the others. */
struct margin {
	const char *first, *rest;
};

static char *spell_calls(const struct step *step, size_t given)
{
	struct writer writer;
	FILE *out = writer_open(&writer);
	const struct keeping *keeping = &step->keeping;
	fprintf(out, "%s%s", step->fft.inverse ? "inverse " : "",
		keeping->kind == KEEPS_BINS      ? "histogram"
		: keeping->kind == KEEPS_WINDOWS ? "window"
						 : step_form_name(step->form));
	if (step->form == STEP_FFT) {
		if (step->fft.rows > 1)
			fprintf(out, " %zu x", step->fft.rows);
		fprintf(out, " %zu", step->fft.columns);
		return writer_close(&writer);
	}
	if (strcmp(step->function, step->name) != 0)
		fprintf(out, " %s()", step->function);
	if (step->in->size > given)
		fprintf(out, ", joins %zu", step->in->size / given);
	if (step->in->size < given)
		fprintf(out, ", splits in %zu", given / step->in->size);
	if (step->each > 1)
		fprintf(out, ", each %zu", step->each);
	if (step->history > 0)
		fprintf(out, ", history %zu", step->history);
	if (step->stride > 1)
		fprintf(out, ", stride %zu", step->stride);
	if (keeping->kind == KEEPS_STATE)
		fputs(", state", out);
	for (size_t i = 0; i < keeping->key_count; i++)
		fprintf(out, "%s %s", i == 0 ? ", by" : " and", keeping->keys[i].path);
	return writer_close(&writer);
}

/* At max_keys, or with a hot key. */
static bool may_leave_gpu(const struct step *step)
{
	const struct keeping *keeping = &step->keeping;
	bool is_serial = keeping->kind == KEEPS_STATE ||
			 (keeping->kind == KEEPS_WINDOWS && keeping->merge == NULL);
	return keeping->key_count > 0 || (is_serial && !step->stays_on_gpu);
}

static char *spell_place(const struct drawing *drawing, const struct group *group, size_t index)
{
	static const char *const places[] = {
		[BACKEND_AUTO] = "GPU or CPU", [BACKEND_CUDA] = "GPU", [BACKEND_CPU] = "CPU"};
	if (index > 0)
		return memory_printf("fused with %s", group->steps[index - 1]->name);
	if (drawing->transform->plan.streams[group->source].root != PLAN_INPUT)
		return memory_strdup("CPU, after a window");
	enum backend_choice backend = step_backend(group->steps[0], &drawing->settings->engine);
	return memory_strdup(
		places[backend == BACKEND_CUDA && may_leave_gpu(group->steps[0]) ? BACKEND_AUTO
										 : backend]);
}

static void add_row(struct drawing *drawing, struct row row)
{
	REQUIRE(drawing->row_count < MAX_ROWS);
	drawing->rows[drawing->row_count++] = row;
}

static void draw_readers(struct drawing *drawing, size_t stream, const char *margin);

/* For the two that are not a step's results: the input, and what a filter turned down. */
static void draw_stream(struct drawing *drawing, size_t stream, struct margin margin)
{
	const struct transform *transform = drawing->transform;
	char *name =
		memory_printf("%s%s", margin.first, transform_stream_name(transform, stream).text);
	char *type = layout_spell(transform->plan.streams[stream].layout);
	add_row(drawing, (struct row){{name, [COLUMN_GIVES] = type}});
	draw_readers(drawing, stream, margin.rest);
}

static void draw_branch(struct drawing *drawing, size_t index, const char *margin,
			void (*draw)(struct drawing *, size_t, struct margin))
{
	char *first = memory_printf("%s|- ", margin);
	char *rest = memory_printf("%s|  ", margin);
	draw(drawing, index, (struct margin){first, rest});
	free(rest);
	free(first);
}

static void draw_group(struct drawing *drawing, size_t index, struct margin margin)
{
	const struct plan *plan = &drawing->transform->plan;
	const struct group *group = &plan->groups[index];
	for (size_t i = 0; i < group->step_count; i++) {
		const struct step *step = group->steps[i];
		size_t given = i == 0 ? plan->streams[group->source].size : step->in->size;
		char *name = memory_printf("%s%s", i == 0 ? margin.first : margin.rest, step->name);
		add_row(drawing,
			(struct row){{name, layout_spell(step->in), layout_spell(step->out),
				      spell_calls(step, given), spell_place(drawing, group, i)}});
		if (i == 0 && group->turned_down != PLAN_NONE)
			draw_branch(drawing, group->turned_down, margin.rest, draw_stream);
	}
	draw_readers(drawing, group->out, margin.rest);
}

/* The last reader goes on in the same column, so that a long chain does not drift to the right. */
static void draw_readers(struct drawing *drawing, size_t stream, const char *margin)
{
	const struct plan *plan = &drawing->transform->plan;
	const struct settings *settings = drawing->settings;
	for (size_t i = 0; i < settings->output_count; i++) {
		const struct output_settings *output = &settings->outputs[i];
		if (transform_stream_of(drawing->transform, output) == stream)
			add_row(drawing, (struct row){{memory_printf("%s|=> [%s]", margin,
								     output->section)}});
	}
	size_t last = PLAN_NONE;
	for (size_t i = 0; i < plan->group_count; i++) {
		if (plan->groups[i].source != stream)
			continue;
		if (last != PLAN_NONE)
			draw_branch(drawing, last, margin, draw_group);
		last = i;
	}
	if (last != PLAN_NONE)
		draw_group(drawing, last, (struct margin){margin, margin});
}

static void print_rows(struct drawing *drawing, FILE *out)
{
	const struct row *end = drawing->rows + drawing->row_count;
	int widths[COLUMN_COUNT] = {0};
	for (const struct row *row = drawing->rows; row < end; row++) {
		for (int i = 0; i < COLUMN_COUNT; i++)
			widths[i] = MAX(widths[i], row->cells[i] ? (int)strlen(row->cells[i]) : 0);
	}
	for (const struct row *row = drawing->rows; row < end; row++) {
		int gap = 0;
		for (int i = 0; i < COLUMN_COUNT; i++) {
			gap += 2;
			if (row->cells[i] != NULL) {
				fprintf(out, "%*s%s", gap, "", row->cells[i]);
				gap = -(int)strlen(row->cells[i]);
			}
			gap += widths[i];
			free(row->cells[i]);
		}
		fputc('\n', out);
	}
}

void drawing_print(const struct transform *transform, const struct settings *settings, FILE *out)
{
	static const char *const heading[COLUMN_COUNT] = {"step", "takes", "gives", "form",
							  "runs on"};
	struct drawing drawing = {transform, settings, .row_count = 1};
	for (int i = 0; i < COLUMN_COUNT; i++)
		drawing.rows[0].cells[i] = memory_strdup(heading[i]);
	draw_stream(&drawing, PLAN_INPUT, (struct margin){"", ""});
	print_rows(&drawing, out);
}
