#include "compile/signature.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/writer.h"
#include "compile/approximations.h"
#include "compile/debug_info.h"
#include "compile/full_width.h"
#include "compile/purity.h"
#include "compile/steps.h"
#include "compile/tokens.h"

#define MAX_PARAMETERS 6

#define FORMS                                                                                      \
	"\n    void transform(const In *in, Out *out, const Params *p)"                            \
	"\n    bool transform(const In *in, Out *out, const Params *p)"                            \
	"\n    T element(const In *in, uint32_t i, const Params *p)"                               \
	"\nwhere the Params argument is optional"

#define STEP_FORM                                                                                  \
	"\n    void NAME(const In *in, uint32_t i, State *state, Out *out, const Params *p, "      \
	"uint64_t n)"                                                                              \
	"\nwhere i, state, p and n are optional, and a filter returns bool"

#define HISTOGRAM_FORM                                                                             \
	"\n    int32_t NAME(const In *in, uint32_t i, T *weight, const Params *p, uint64_t n)"     \
	"\nwhere all but in are optional"

struct function {
	const struct token *name;
	Dwarf_Die type;
	Dwarf_Die parameters[MAX_PARAMETERS]; /* Their types. */
	size_t parameter_count;
};

#define refuse(function, error, ...)                                                               \
	token_blame((function)->name, error_set(error, EINVAL, __VA_ARGS__), error)

/* What a probe variable points to. */
static void read_probe(struct debug_info *info, const char *probe, Dwarf_Die *type)
{
	REQUIRE(debug_info_find(info, probe, type) && debug_info_type(type, type) &&
		debug_info_resolve(type, type) && debug_info_type(type, type) &&
		debug_info_resolve(type, type));
}

static struct function read_function(struct debug_info *info, const char *probe,
				     const struct token *name)
{
	struct function function = {.name = name};
	read_probe(info, probe, &function.type);
	Dwarf_Die child;
	for (int end = dwarf_child(&function.type, &child); end == 0;
	     end = dwarf_siblingof(&child, &child)) {
		if (function.parameter_count == MAX_PARAMETERS ||
		    !debug_info_type(&child, &function.parameters[function.parameter_count++])) {
			function.parameter_count = 0; /* Too many, or "...": no form has none. */
			break;
		}
	}
	return function;
}

/* Whether the text of a parameter has the token, or starts a parenthesis with it. */
static bool parameter_has(const struct function *function, size_t index, const char *text)
{
	const struct token *list = function->name + 1;
	size_t commas = 0;
	for (const struct token *token = list + 1; token < list + list->span;
	     token = token_skip(token)) {
		commas += token_is(token, ",");
		if (commas == index && token_is(token_is(token, "(") ? token + 1 : token, text))
			return true;
	}
	return false;
}

/* The compiler has turned "float in[3]" into a pointer to one float; only the text can tell. */
static bool was_array(const struct function *function, size_t index)
{
	if (parameter_has(function, index, "*"))
		return false;
	Dwarf_Die type = function->parameters[index];
	while (dwarf_tag(&type) != DW_TAG_pointer_type)
		if (dwarf_tag(&type) == DW_TAG_typedef || !debug_info_type(&type, &type))
			return false;
	return true;
}

static int read_pointer(struct function *function, size_t index, const char *role, bool is_const,
			struct layout **layout, struct error *error)
{
	const char *qualifier = is_const ? "const " : "";
	Dwarf_Die type;
	if (!debug_info_resolve(&function->parameters[index], &type) ||
	    dwarf_tag(&type) != DW_TAG_pointer_type || !debug_info_type(&type, &type))
		return refuse(
			function, error,
			"parameter %zu must point to a type of known size: write %sstruct NAME *%s",
			index + 1, qualifier, role);
	if (was_array(function, index))
		return refuse(function, error,
			      "%s is written as an array, which C takes for a pointer to its first "
			      "element; put the array in a struct and write %sstruct NAME *%s",
			      role, qualifier, role);
	int rc = debug_info_layout(&type, role, layout, error);
	if (rc < 0)
		return rc;
	if (layout_innermost(*layout)->name == NULL && (*layout)->name == NULL)
		return refuse(function, error, "the type of %s has no name; define it first", role);
	/* GCC's debug information loses the const in front of an array's typedef. */
	bool has_const =
		debug_info_is_const(&type) || (is_const && (*layout)->kind == LAYOUT_ARRAY &&
					       parameter_has(function, index, "const"));
	if (has_const != is_const)
		return refuse(function, error, "%s is %s: write %s%s *%s", role,
			      is_const ? "only read" : "written to", qualifier,
			      (*layout)->name != NULL ? (*layout)->name : "TYPE", role);
	return 0;
}

static bool is_base_type(Dwarf_Die *type, int size, bool is_bool)
{
	Dwarf_Die resolved;
	Dwarf_Attribute attribute;
	Dwarf_Word encoding;
	if (!debug_info_resolve(type, &resolved) || dwarf_bytesize(&resolved) < size ||
	    dwarf_formudata(dwarf_attr(&resolved, DW_AT_encoding, &attribute), &encoding) != 0)
		return false;
	return is_bool ? encoding == DW_ATE_boolean
		       : encoding == DW_ATE_signed || encoding == DW_ATE_unsigned;
}

static bool returns_void(struct function *function, Dwarf_Die *result)
{
	Dwarf_Die resolved;
	return !debug_info_type(&function->type, result) || !debug_info_resolve(result, &resolved);
}

static bool is_integer(struct function *function, size_t index, int least_size)
{
	return index < function->parameter_count &&
	       is_base_type(&function->parameters[index], least_size, false);
}

static bool is_written_through(struct function *function, size_t index)
{
	Dwarf_Die type;
	return index < function->parameter_count &&
	       debug_info_resolve(&function->parameters[index], &type) &&
	       dwarf_tag(&type) == DW_TAG_pointer_type && debug_info_type(&type, &type) &&
	       !debug_info_is_const(&type) && !parameter_has(function, index, "const");
}

/* These three move *next past the parameters that they read. */
static int read_index(struct step *step, struct function *entry, size_t *next, struct error *error)
{
	/* A histogram may have n alone after in. */
	bool may_be_position =
		entry->parameter_count == 2 && is_integer(entry, 1, sizeof(uint64_t));
	step->takes_index = is_integer(entry, 1, 1) && !may_be_position;
	if (step->takes_index && !is_integer(entry, (*next)++, sizeof(uint32_t)))
		return refuse(entry, error, "parameter 2 of %s is an index: write uint32_t i",
			      step->function);
	return 0;
}

static int read_record_form(struct step *step, struct function *entry, bool is_listed, size_t *next,
			    struct error *error)
{
	Dwarf_Die result;
	if (returns_void(entry, &result))
		step->form = STEP_RECORD;
	else if (is_base_type(&result, 1, true))
		step->form = STEP_FILTER;
	else
		return refuse(entry, error, "%s must return void, or bool for a filter%s",
			      step->function, is_listed ? "; a histogram needs bins = N" : "");
	int rc = is_listed && entry->parameter_count > 2 ? read_index(step, entry, next, error) : 0;
	if (rc == 0 && is_listed && is_written_through(entry, *next + 1))
		rc = read_pointer(entry, (*next)++, "state", false, &step->keeping.state, error);
	return rc != 0 ? rc : read_pointer(entry, (*next)++, "out", false, &step->out, error);
}

static int read_histogram_form(struct step *step, struct function *entry, size_t *next,
			       struct error *error)
{
	Dwarf_Die result;
	step->form = STEP_RECORD;
	if (returns_void(entry, &result) || !is_base_type(&result, 1, false))
		return refuse(entry, error, "a step with bins must be" HISTOGRAM_FORM);
	int rc = read_index(step, entry, next, error);
	if (rc != 0 || !is_written_through(entry, *next))
		return rc;
	rc = read_pointer(entry, (*next)++, "weight", false, &step->keeping.weight, error);
	const struct layout *weight = step->keeping.weight;
	if (rc == 0 && (!layout_is_scalar(weight) || weight->size < 4 || weight->is_big_endian))
		rc = refuse(entry, error,
			    "a weight is a float, a double, or an integer of 32 or 64 bits");
	return rc;
}

static int check_output(const struct function *entry, const struct layout *output,
			const struct layout *result, struct error *error)
{
	if (output->field_count != 1 || output->fields[0].type->kind != LAYOUT_ARRAY)
		return refuse(entry, error, "struct output must hold one array and nothing else");
	const struct layout_field *array = &output->fields[0];
	const struct layout *item = layout_innermost(array->type);
	if (item->name == NULL || layout_check_same(item, result, "", error) < 0)
		return refuse(entry, error,
			      "element must return the type that output.%s is made of%s%s",
			      array->name, item->name != NULL ? ", " : "",
			      item->name != NULL ? item->name : "");
	if (layout_padding(item) != 0)
		return refuse(entry, error,
			      "the element type %s has padding, which a returned value leaves "
			      "undefined; fill the gaps with fields, or pack it",
			      item->name);
	if (output->size != array->type->size)
		return refuse(entry, error,
			      "struct output has padding after %s; drop its alignment, or lengthen "
			      "the array",
			      array->name);
	return 0;
}

static int read_element_form(struct step *step, struct debug_info *info, struct function *entry,
			     struct error *error)
{
	step->form = STEP_ELEMENT;
	Dwarf_Die result;
	if (returns_void(entry, &result))
		return refuse(entry, error, "element must return the element's value");
	if (!is_base_type(&entry->parameters[1], sizeof(uint32_t), false))
		return refuse(entry, error, "parameter 2 of element is an index: write uint32_t i");
	Dwarf_Die output;
	read_probe(info, "structpipe_probe_output", &output);
	if (dwarf_hasattr(&output, DW_AT_declaration))
		return refuse(
			entry, error,
			"element needs a struct output that holds the array it fills, such as "
			"struct output { float value[ROWS][COLS]; };");

	struct layout *returned = NULL;
	int rc = debug_info_layout(&output, "output", &step->out, error);
	if (rc == 0)
		rc = debug_info_layout(&result, "the result of element", &returned, error);
	if (rc == 0)
		rc = check_output(entry, step->out, returned, error);
	layout_destroy(returned);
	return rc;
}

static int check_defaults(struct transform *transform, struct function *defaults,
			  struct error *error)
{
	/* The steps that take Params may not be listed yet. */
	if (transform->params_layout == NULL && transform->has_steps &&
	    defaults->parameter_count == 1 &&
	    read_pointer(defaults, 0, "params", false, &transform->params_layout, error) != 0)
		return -EINVAL;
	const struct layout *params = transform->params_layout;
	if (params == NULL)
		return refuse(defaults, error,
			      "defaults has nothing to fill: give the transform a third parameter, "
			      "const Params *p");
	Dwarf_Die result;
	struct layout *filled = NULL;
	bool fits = returns_void(defaults, &result) && defaults->parameter_count == 1 &&
		    read_pointer(defaults, 0, "params", false, &filled, error) == 0 &&
		    layout_check_same(params, filled, "", error) == 0;
	layout_destroy(filled);
	if (!fits)
		return refuse(defaults, error, "write void defaults(%s *p)",
			      params->name != NULL ? params->name : "Params");
	return 0;
}

static int read_params(struct transform *transform, struct step *step, struct function *entry,
		       size_t index, struct error *error)
{
	struct layout *params = NULL;
	int rc = read_pointer(entry, index, "params", true, &params, error);
	step->takes_params = true;
	if (transform->params_layout == NULL) {
		transform->params_layout = params;
		return rc;
	}
	if (rc != 0) {
		layout_destroy(params);
		return rc;
	}
	REQUIRE(params != NULL);
	const char *shared = transform->params_layout->name;
	bool same_name =
		shared == NULL || params->name == NULL || strcmp(shared, params->name) == 0;
	if (rc == 0 &&
	    (!same_name || layout_check_same(transform->params_layout, params, "", error) != 0))
		rc = refuse(entry, error, "all steps share one Params: let %s take const %s *p",
			    step->function, shared != NULL ? shared : "Params");
	layout_destroy(params);
	return rc;
}

static int read_step(struct transform *transform, size_t index, struct debug_info *info,
		     const struct token *name, struct error *error)
{
	struct step *step = &transform->steps[index];
	char probe[48];
	snprintf(probe, sizeof(probe), "structpipe_probe_%zu", index);
	struct function entry = read_function(info, probe, name);
	free(step->place);
	step->place = memory_printf("%.*s:%u", name->file_length, name->file, name->line);
	bool is_element = token_is(name, "element");
	bool is_listed = transform->has_steps && !is_element;
	bool has_bins = step->keeping.kind == KEEPS_BINS;
	const char *forms = has_bins    ? "a step with bins must be" HISTOGRAM_FORM
			    : is_listed ? "a step must be" STEP_FORM "; a histogram needs bins = N"
					: "the entry point must be one of" FORMS;
	if (entry.parameter_count + has_bins < 2 || (!is_listed && entry.parameter_count > 3))
		return refuse(&entry, error, "%s", forms);

	size_t next = 1 + is_element;
	int rc = read_pointer(&entry, 0, "in", true, &step->in, error);
	if (rc == 0)
		rc = has_bins     ? read_histogram_form(step, &entry, &next, error)
		     : is_element ? read_element_form(step, info, &entry, error)
				  : read_record_form(step, &entry, is_listed, &next, error);
	size_t end = entry.parameter_count;
	step->takes_position = is_listed && next < end && is_integer(&entry, end - 1, 1);
	if (rc == 0 && step->takes_position && !is_integer(&entry, --end, sizeof(uint64_t)))
		rc = refuse(&entry, error,
			    "the last parameter of %s is a position, which outgrows 32 bits: write "
			    "uint64_t n",
			    step->function);
	if (rc == 0 && next < end)
		rc = read_params(transform, step, &entry, next++, error);
	return rc == 0 && next < end ? refuse(&entry, error, "%s", forms) : rc;
}

static int explain_absence(const struct transform *transform, const struct step *step,
			   const struct token *tokens, struct error *error)
{
	if (!transform->has_steps)
		return error_set(error, EINVAL,
				 "%s has no entry point; define one of" FORMS
				 ", or list its functions in transform.steps",
				 transform->name);
	struct short_text nearest = {""};
	size_t distance = 2;
	/* Of those that are equally near, the last, since headers come first. */
	for (const struct token *at = tokens; at->kind != TOKEN_END;) {
		struct declaration declaration = tokens_read_declaration(at);
		const struct token *name = declaration.function;
		struct short_text other = text_escape(name != NULL ? name->text : "",
						      name != NULL ? (size_t)name->length : 0);
		if (name != NULL && text_distance(other.text, step->function) <= distance) {
			nearest = other;
			distance = text_distance(other.text, step->function);
		}
		at = declaration.end;
	}
	if (nearest.text[0] != '\0')
		return error_set(
			error, EINVAL, "%s: step %s: %s defines no function %s; did you mean %s?",
			step->place, step->name, transform->name, step->function, nearest.text);
	return error_set(error, EINVAL,
			 "%s: step %s: %s defines no function %s; define it, or give [step.%s] a "
			 "function or an fft",
			 step->place, step->name, transform->name,
			 text_escape(step->function, strlen(step->function)).text, step->name);
}

static bool is_pointer_to(struct function *function, size_t index, bool is_const,
			  const struct layout *wanted, struct error *error)
{
	struct layout *layout = NULL;
	bool fits = read_pointer(function, index, "it", is_const, &layout, error) == 0 &&
		    layout_check_same(wanted, layout, "", error) == 0;
	layout_destroy(layout);
	return fits;
}

static int check_merge(const struct transform *transform, size_t index, struct debug_info *info,
		       const struct token *tokens, struct error *error)
{
	const struct step *step = &transform->steps[index];
	const char *merge = step->keeping.merge;
	const struct token *name = tokens_find_function(tokens, merge);
	if (name == NULL)
		return error_set(error, EINVAL, "%s: step.%s.merge: %s defines no function %s",
				 step->place, step->name, transform->name,
				 text_escape(merge, strlen(merge)).text);
	char probe[48];
	snprintf(probe, sizeof(probe), "structpipe_probe_merge_%zu", index);
	struct function function = read_function(info, probe, name);
	Dwarf_Die result;
	if (returns_void(&function, &result) && function.parameter_count == 2 &&
	    is_pointer_to(&function, 0, false, step->out, error) &&
	    is_pointer_to(&function, 1, true, step->out, error))
		return 0;
	const char *out = step->out->name != NULL ? step->out->name : "Out";
	return refuse(&function, error,
		      "to merge for step %s, write void %s(%s *into, const %s *later)", step->name,
		      merge, out, out);
}

static int read_functions(struct transform *transform, struct debug_info *info,
			  const struct token *tokens, struct error *error)
{
	const struct token *element = tokens_find_function(tokens, "element");
	if (!transform->has_steps && element != NULL &&
	    tokens_find_function(tokens, "transform") != NULL)
		return token_blame(
			element,
			error_set(error, EINVAL,
				  "transform and element are both entry points, and a file has "
				  "one; rename the other"),
			error);
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < transform->step_count; i++) {
		const struct step *step = &transform->steps[i];
		if (step->function == NULL)
			continue;
		const struct token *name = tokens_find_function(tokens, step->function);
		rc = name != NULL ? read_step(transform, i, info, name, error)
				  : explain_absence(transform, step, tokens, error);
		if (rc == 0 && step->keeping.merge != NULL && step->out != NULL)
			rc = check_merge(transform, i, info, tokens, error);
	}
	const struct token *name = tokens_find_function(tokens, "defaults");
	transform->has_defaults = name != NULL;
	if (rc < 0 || name == NULL)
		return rc;
	struct function defaults = read_function(info, "structpipe_probe_defaults", name);
	return check_defaults(transform, &defaults, error);
}

/* An array whose length is one more than the compiler's enum dialect. */
#define DIALECT_PROBE                                                                              \
	"extern struct structpipe_bits { unsigned long wide : 40; unsigned narrow : 1; } "         \
	"structpipe_bits; enum { structpipe_small, structpipe_large = ~0u }; "                     \
	"enum { structpipe_sum = __builtin_copysign(1, __imag__(__builtin_complex(0., -0.) + 1)) " \
	"> 0 }; "                                                                                  \
	"const char (*const structpipe_probe)[1 + "                                                \
	"%d * _Generic(structpipe_bits.wide + 0, unsigned long: 0, default: 1) + "                 \
	"%d * _Generic(structpipe_bits.narrow++ + 0, int: 1, default: 0) + "                       \
	"%d * _Generic(structpipe_small, int: 0, default: 1) + %d * structpipe_sum] = 0;"

static int read_dialect(struct transform *transform, struct debug_info *info, struct error *error)
{
	Dwarf_Die type;
	struct layout *array = NULL;
	read_probe(info, "structpipe_probe", &type);
	int rc = debug_info_layout(&type, "the probe", &array, error);
	transform->dialect = (unsigned)array->length - 1;
	layout_destroy(array);
	return rc;
}

/* Variables whose types the compiler must describe, and which keep static functions alive. They
 * have no line marker, so that an unclosed brace is still reported in the user's file. */
static char *write_probes(const struct transform *transform, const struct token *tokens)
{
#define PROBE(role) "__typeof__(%s) *const structpipe_probe_" role " = %s;"
	struct writer writer;
	FILE *out = writer_open(&writer);
	for (size_t i = 0; i < transform->step_count; i++) {
		const char *function = transform->steps[i].function;
		if (function != NULL && tokens_find_function(tokens, function) != NULL)
			fprintf(out, PROBE("%zu"), function, i, function);
		const char *merge = transform->steps[i].keeping.merge;
		if (merge != NULL && tokens_find_function(tokens, merge) != NULL)
			fprintf(out, PROBE("merge_%zu"), merge, i, merge);
	}
	if (tokens_find_function(tokens, "element") != NULL)
		fputs("struct output *const structpipe_probe_output = 0;", out);
	if (tokens_find_function(tokens, "defaults") != NULL)
		fprintf(out, PROBE("defaults"), "defaults", "defaults");
	fprintf(out, STEPS_PROBE DIALECT_PROBE "\n", DIALECT_WIDE_BIT_FIELDS_WRAP,
		DIALECT_POSTFIX_PROMOTES, DIALECT_ENUMERATORS_SHARE_A_TYPE,
		DIALECT_INTEGERS_BECOME_COMPLEX);
	return writer_close(&writer);
#undef PROBE
}

int signature_read(struct transform *transform, const struct compiler *compiler,
		   struct error *error)
{
	struct token *tokens = tokens_split(transform->source);
	steps_create(transform, compiler->settings,
		     tokens_find_function(tokens, "element") != NULL ? "element" : "transform");
	char *probes = write_probes(transform, tokens);
	struct blob library = {0};
	struct debug_info info;
	int rc = compiler_build(compiler, COMPILER_PROBE, transform->source, probes, &library,
				error);
	if (rc == 0)
		rc = debug_info_open(&info, &library, error);
	if (rc == 0) {
		rc = read_functions(transform, &info, tokens, error);
		if (rc == 0)
			rc = steps_complete(transform, compiler->settings, &info, error);
		if (rc == 0)
			rc = purity_check(&info, tokens, error);
		if (rc == 0)
			rc = read_dialect(transform, &info, error);
		debug_info_close(&info);
	}
	if (rc == 0)
		rc = full_width_locate(transform, compiler, tokens, error);
	if (rc == 0) {
		if (transform->params_layout != NULL)
			transform->params_size = transform->params_layout->size;
		transform->is_exact =
			transform->math == MATH_EXACT && !approximations_named(transform->source);
	}
	free(library.data);
	free(probes);
	tokens_destroy(tokens);
	return rc;
}
