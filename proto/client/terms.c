#include "proto/client/terms.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/support.h"

#define MAX_POSITION 1024

static size_t size_at(const json_t *object, const char *key)
{
	json_int_t value = json_integer_value(json_object_get(object, key));
	return value > 0 ? (size_t)value : 0;
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static bool read_record(const json_t *record, size_t *size, uint64_t *fingerprint)
{
	const char *digits = text_at(record, "fingerprint");
	if (digits == NULL)
		return false;
	char *end;
	*fingerprint = strtoull(digits, &end, 16);
	*size = size_at(record, "size");
	return *size > 0 && *end == '\0';
}

static bool read_position(const json_t *value, int *position)
{
	json_int_t number = json_integer_value(value);
	*position = json_is_integer(value) ? (int)number : TERMS_NO_FRAME;
	return number >= 0 && number <= MAX_POSITION;
}

static bool read_terms(struct terms *terms)
{
	const json_t *root = terms->root;
	struct structpipe_layouts *layouts = &terms->layouts;
	const char *form = text_at(root, "form");
	layouts->filter =
		form != NULL && (strcmp(form, "filter") == 0 || strcmp(form, "steps") == 0);
	layouts->most_results = MAX(size_at(root, "most_results"), 1);
	terms->instance = text_at(root, "instance");
	terms->control = text_at(root, "control");
	terms->max_message = size_at(root, "max_message");
	terms->client_buffer = size_at(root, "client_buffer");
	return terms->instance != NULL &&
	       read_record(json_object_get(root, "input"), &layouts->in_size,
			   &layouts->in_fingerprint) &&
	       read_record(json_object_get(root, "output"), &layouts->out_size,
			   &layouts->out_fingerprint) &&
	       layouts->most_results <= PTRDIFF_MAX / layouts->out_size &&
	       read_position(json_object_get(root, "payload_frame"), &terms->payload_frame) &&
	       read_position(json_object_get(root, "params_frame"), &terms->params_frame);
}

int terms_parse(struct terms *terms, struct structpipe_frame reply, struct structpipe_error *error)
{
	struct terms parsed = {.root = json_loadb(reply.data, reply.size, 0, NULL)};
	if (!read_terms(&parsed)) {
		terms_finish(&parsed);
		return support_fail(error, EPROTO, "its layout reply is malformed");
	}
	parsed.layouts.json = strndup(reply.data, reply.size);
	if (parsed.layouts.json == NULL) {
		terms_finish(&parsed);
		return support_no_memory(error);
	}
	terms_finish(terms);
	*terms = parsed;
	return 0;
}

void terms_finish(struct terms *terms)
{
	json_decref(terms->root);
	free((char *)terms->layouts.json);
	*terms = (struct terms){0};
}

static int check_record(const char *role, size_t size, uint64_t fingerprint, size_t wanted_size,
			uint64_t wanted_fingerprint, struct structpipe_error *error)
{
	if (wanted_size != 0 && size != wanted_size)
		return support_fail(error, EPROTO, "its %s records have %zu bytes, not %zu", role,
				    size, wanted_size);
	if (wanted_fingerprint != 0 && fingerprint != wanted_fingerprint)
		return support_fail(error, EPROTO,
				    "its %s records have other fields: their layout fingerprint is "
				    "%016" PRIx64 ", not %016" PRIx64,
				    role, fingerprint, wanted_fingerprint);
	return 0;
}

int terms_check_wanted(const struct terms *terms, const struct structpipe_client_options *options,
		       struct structpipe_error *error)
{
	const struct structpipe_layouts *has = &terms->layouts;
	int rc = check_record("input", has->in_size, has->in_fingerprint, options->in_size,
			      options->in_fingerprint, error);
	if (rc < 0)
		return rc;
	if (has->most_results > MAX(options->most_results, 1))
		return support_fail(error, EPROTO,
				    "it gives up to %zu results for a record; make room for them, "
				    "and say so with the option most_results",
				    has->most_results);
	return check_record("output", has->out_size, has->out_fingerprint, options->out_size,
			    options->out_fingerprint, error);
}

static const json_t *params_dtype(const struct terms *terms)
{
	const json_t *dtype = json_object_get(json_object_get(terms->root, "params"), "dtype");
	return dtype != NULL ? dtype : json_null();
}

int terms_check_same(const struct terms *terms, const struct terms *first,
		     struct structpipe_error *error)
{
	struct structpipe_client_options wanted = {
		.in_size = first->layouts.in_size,
		.out_size = first->layouts.out_size,
		.in_fingerprint = first->layouts.in_fingerprint,
		.out_fingerprint = first->layouts.out_fingerprint,
		.most_results = SIZE_MAX,
	};
	int rc = terms_check_wanted(terms, &wanted, error);
	if (rc == 0 && (terms->layouts.filter != first->layouts.filter ||
			terms->layouts.most_results != first->layouts.most_results ||
			!json_equal(params_dtype(terms), params_dtype(first))))
		return support_fail(error, EPROTO,
				    "its transform has another form or other parameters than that "
				    "of the first daemon to answer");
	return rc;
}

static const json_t *find_member(const json_t *parent, const char *name, size_t length)
{
	const json_t *fields = json_object_get(parent, "fields");
	for (size_t i = 0; i < json_array_size(fields); i++) {
		const char *candidate = text_at(json_array_get(fields, i), "name");
		if (candidate != NULL && strlen(candidate) == length &&
		    memcmp(candidate, name, length) == 0)
			return json_array_get(fields, i);
	}
	return NULL;
}

int terms_find_param(const struct terms *terms, const char *name, size_t size, size_t *offset,
		     struct structpipe_error *error)
{
	const json_t *field = json_object_get(terms->root, "params");
	if (!json_is_object(field))
		return support_fail(error, ENOENT, "the transform has no parameters");
	*offset = 0;
	for (const char *rest = name; *rest != '\0';) {
		size_t length = strcspn(rest, ".");
		field = json_object_get(field, "shape") ? NULL : find_member(field, rest, length);
		if (field == NULL)
			return support_fail(error, ENOENT, "the transform has no parameter \"%s\"",
					    name);
		*offset += size_at(field, "offset");
		rest += length + (rest[length] == '.');
	}
	if (json_object_get(field, "bit_width") != NULL)
		return support_fail(error, EINVAL,
				    "parameter \"%s\" is a bit-field: set the struct that holds it",
				    name);
	if (size_at(field, "size") != size)
		return support_fail(error, EINVAL, "parameter \"%s\" has %zu bytes, not %zu", name,
				    size_at(field, "size"), size);
	if (*offset > UINT32_MAX || size > UINT32_MAX)
		return support_fail(error, EOVERFLOW, "parameter \"%s\" lies beyond 4 GiB", name);
	return 0;
}
