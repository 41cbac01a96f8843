#include "compile/full_width.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/writer.h"
#include "compile/glue.h"
#include "compile/members.h"
#include "layout/layout.h"

/* Each constant follows this text, so that it can be found in the library. */
#define LABEL "structpipe full width %08zu"
#define LABEL_SIZE 256

struct search {
	struct token *names; /* Of the file's bit-fields. */
	size_t name_count;
	const char *type;
	size_t count;              /* Of suspects so far. */
	FILE *out;                 /* While the constants are written, */
	const struct blob *result; /* and while they are read. */
};

static bool is_suspect(const struct search *search, const struct layout_field *field)
{
	for (size_t i = 0; i < search->name_count && field->bit_width == 0; i++)
		if (token_is(&search->names[i], field->name))
			return field->type->kind == LAYOUT_SIGNED ||
			       field->type->kind == LAYOUT_UNSIGNED;
	return false;
}

static void write_constant(void *context, struct layout_field *field, size_t offset UNUSED,
			   const char *path)
{
	struct search *search = context;
	if (!is_suspect(search, field))
		return;
	fprintf(search->out,
		"__attribute__((used)) const struct { char label[%d]; %s v; } "
		"structpipe_full_%zu = {\"" LABEL "\", .v%s = -1};\n",
		LABEL_SIZE, search->type, search->count, search->count, path);
	search->count++;
}

static void read_constant(void *context, struct layout_field *field, size_t offset,
			  const char *path UNUSED)
{
	struct search *search = context;
	if (!is_suspect(search, field))
		return;
	char *label = memory_printf(LABEL, search->count++);
	const char *found =
		memmem(search->result->data, search->result->size, label, strlen(label));
	free(label);
	REQUIRE(found != NULL);
	unsigned char first = (unsigned char)found[LABEL_SIZE + offset];
	field->may_lack_address = true;
	if (first != 0 && first != UINT8_MAX) {
		field->bit_offset = (unsigned)__builtin_ctz(first);
		field->bit_width = 8 * (unsigned)field->type->size;
	}
}

static void visit_layouts(struct transform *transform, layout_visit_fn *visit,
			  struct search *search)
{
	struct glue_type types[GLUE_MAX_TYPES];
	search->count = 0;
	for (size_t i = 0, count = glue_list_types(transform, GLUE_CPU, types); i < count; i++) {
		search->type = types[i].name;
		layout_each_member(types[i].layout, visit, search);
	}
}

static void list_names(struct search *search, const struct token *token)
{
	for (; token->kind != TOKEN_END; token++) {
		const struct token *body = members_body(token);
		for (struct member member = {0}; body != NULL && members_next(body, &member);) {
			if (member.name == NULL)
				continue;
			search->names = memory_resize(search->names, search->name_count + 1,
						      sizeof(*search->names));
			search->names[search->name_count++] = *member.name;
		}
	}
}

int full_width_locate(struct transform *transform, const struct compiler *compiler,
		      const struct token *tokens, struct error *error)
{
	if (!compiler->is_clang)
		return 0;
	struct writer writer;
	struct blob library = {0};
	struct search search = {.out = writer_open(&writer), .result = &library};
	list_names(&search, tokens);
	glue_write_types(transform, GLUE_CPU, search.out);
	visit_layouts(transform, write_constant, &search);
	char *constants = writer_close(&writer);

	int rc = 0;
	if (search.count > 0)
		rc = compiler_build(compiler, COMPILER_PROBE, transform->source, constants,
				    &library, error);
	if (rc == 0)
		visit_layouts(transform, read_constant, &search);
	free(library.data);
	free(constants);
	free(search.names);
	return rc;
}
