#include "io/file/npy_header.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/npy.h"
#include "base/writer.h"
#include "io/file/leaves.h"

#define DATA_ALIGNMENT 64

static void print_type(const struct layout *type, FILE *out);

/* An array of char is one string, not a dimension. */
static bool is_dimension(const struct layout *type)
{
	return type->kind == LAYOUT_ARRAY && !type->element->is_char;
}

static void print_dimensions(const struct layout *type, FILE *out)
{
	for (const struct layout *level = type; is_dimension(level); level = level->element)
		fprintf(out, "%s%zu", level == type ? "" : ", ", level->length);
}

/* The list of a struct's fields that is being printed. */
struct field_list {
	FILE *out;
	size_t covered; /* Bytes. */
};

static void start_field(struct field_list *list, size_t offset, size_t end)
{
	if (list->covered > 0)
		fputs(", ", list->out);
	if (offset > list->covered)
		fprintf(list->out, "('', '|V%zu')%s", offset - list->covered,
			end > offset ? ", " : "");
	list->covered = end;
}

/* Returns the index of the run's last member. */
static size_t print_bit_fields(struct field_list *list, const struct layout_field *parent,
			       size_t first)
{
	struct bit_field_run run = leaves_bit_field_run(parent, first);
	start_field(list, run.offset, run.offset + run.size);
	if (run.size <= sizeof(uint64_t) && powerof2(run.size))
		fprintf(list->out, "('%s', '%cu%zu')", run.name, run.size == 1 ? '|' : '<',
			run.size);
	else
		fprintf(list->out, "('%s', '|u1', (%zu,))", run.name, run.size);
	free(run.name);
	return run.last;
}

static void print_fields(struct field_list *list, const struct layout_field *parent)
{
	for (size_t i = 0; i < parent->type->field_count; i++) {
		struct layout_field member = layout_member(parent, i);
		if (!leaves_list_member(parent->type, i) || member.type->size == 0)
			continue;
		if (member.name == NULL) {
			print_fields(list, &member);
		} else if (member.bit_width != 0) {
			i = print_bit_fields(list, parent, i);
		} else {
			start_field(list, member.offset, layout_field_end(&member));
			fprintf(list->out, "('%s', ", member.name);
			print_type(member.type, list->out);
			if (is_dimension(member.type)) {
				fputs(", (", list->out);
				print_dimensions(member.type, list->out);
				fputs(is_dimension(member.type->element) ? ")" : ",)", list->out);
			}
			fputc(')', list->out);
		}
	}
}

static void print_type(const struct layout *type, FILE *out)
{
	while (is_dimension(type))
		type = type->element;
	if (type->kind == LAYOUT_ARRAY) {
		fprintf(out, "'|S%zu'", type->size);
	} else if (layout_is_number(type)) {
		fprintf(out, "'%c%c%zu'", layout_numpy_order(type), layout_numpy_kind(type),
			type->size);
	} else {
		struct field_list list = {out, 0};
		struct layout_field whole = layout_whole(type);
		fputc('[', out);
		print_fields(&list, &whole);
		if (list.covered < type->size)
			start_field(&list, type->size, type->size);
		fputc(']', out);
	}
}

char *npy_header_descr(const struct layout *layout)
{
	struct writer descr;
	print_type(layout, writer_open(&descr));
	return writer_close(&descr);
}

void npy_header_write(const struct layout *layout, uint64_t count, FILE *out)
{
	struct writer writer;
	FILE *dictionary = writer_open(&writer);
	fputs("{'descr': ", dictionary);
	print_type(layout, dictionary);
	fprintf(dictionary, ", 'fortran_order': False, 'shape': (%20" PRIu64 ",", count);
	print_dimensions(layout, dictionary);
	fputs("), }", dictionary);
	char *text = writer_close(&writer);

	/* Version 1 is the most widely read; version 3 has room, and is UTF-8. */
	bool is_simple = writer.size < UINT16_MAX - DATA_ALIGNMENT;
	for (const char *at = text; *at != '\0'; at++)
		is_simple &= (unsigned char)*at < 0x80;
	size_t width = is_simple ? sizeof(uint16_t) : sizeof(uint32_t);
	size_t start = strlen(NPY_MAGIC) + 2 + width;
	uint32_t length = (uint32_t)(roundup(start + writer.size + 1, DATA_ALIGNMENT) - start);
	fprintf(out, NPY_MAGIC "%c%c", is_simple ? 1 : 3, 0);
	fwrite(&length, width, 1, out);
	fprintf(out, "%-*s\n", (int)length - 1, text);
	free(text);
}
