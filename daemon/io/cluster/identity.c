#include "io/cluster/identity.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/writer.h"
#include "compile/tokens.h"
#include "layout/fingerprint.h"
#include "settings/settings_keys.h"

static void write_layouts(const struct transform *transform, FILE *out)
{
	for (size_t i = 0; i < transform->step_count; i++)
		fprintf(out, "%" PRIx64 " %" PRIx64 "\n",
			layout_fingerprint(transform->steps[i].in),
			layout_fingerprint(transform->steps[i].out));
}

/* Comments, spacing and the files' places do not count. */
static void write_code(const struct transform *transform, FILE *out)
{
	struct token *tokens = tokens_split(transform->source);
	for (const struct token *token = tokens; token->kind != TOKEN_END; token++)
		fprintf(out, "%.*s\n", token->length, token->text);
	tokens_destroy(tokens);
	fprintf(out, "%d", transform->math);
}

static void write_text(const struct setting_text *text, FILE *out)
{
	fprintf(out, "%s\n", text->value != NULL ? text->value : "");
}

static void write_settings(const struct settings *settings, FILE *out)
{
	const struct input_settings *input = &settings->input;
	fprintf(out, "%d %zu %zu\n", input->framing, input->header, input->max_message);
	for (size_t step = 0; step < settings->transform.step_count; step++) {
		const struct step_settings *own = &settings->transform.steps[step];
		fprintf(out, "%s %d\n", own->name, own->inverse);
		for (const struct settings_key *key = settings_keys;
		     key < settings_keys + settings_key_count; key++) {
			if (settings_key_of_step(key) && key->type == KEY_TEXT)
				write_text(settings_key_field(key, settings, step), out);
		}
	}
	for (size_t i = 0; i < settings->output_count; i++) {
		const struct output_settings *output = &settings->outputs[i];
		if (output->transport != TRANSPORT_NATS)
			continue;
		write_text(&output->broker.subject, out);
		write_text(&output->from_name, out);
		fprintf(out, "%d %d\n", output->framing, output->coalesce);
	}
}

static uint64_t hash_and_close(struct writer *writer)
{
	char *text = writer_close(writer);
	uint64_t hash = text_hash(text, writer->size);
	free(text);
	return hash;
}

struct identity identity_of(const struct settings *settings, const struct transform *transform)
{
	struct identity identity;
	struct writer writer;
	write_layouts(transform, writer_open(&writer));
	identity.parts[IDENTITY_LAYOUTS] = hash_and_close(&writer);
	write_code(transform, writer_open(&writer));
	identity.parts[IDENTITY_CODE] = hash_and_close(&writer);
	write_settings(settings, writer_open(&writer));
	identity.parts[IDENTITY_SETTINGS] = hash_and_close(&writer);
	identity.parts[IDENTITY_PARAMS] = text_hash(transform->params, transform->params_size);
	return identity;
}

const char *identity_compare(const struct identity *left, const struct identity *right)
{
	static const char *const names[] = {"layouts", "code", "parameters", "settings"};
	for (size_t i = 0; i < IDENTITY_PART_COUNT; i++) {
		if (left->parts[i] != right->parts[i])
			return names[i];
	}
	return NULL;
}
