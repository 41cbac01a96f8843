#include "layout/params.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/text.h"
#include "base/writer.h"
#include "layout/params_file.h"
#include "layout/place.h"
#include "settings/settings_value.h"

#define SEPARATORS " \t\r\n,"

static bool parse_word(const struct layout *type, const char *word, layout_number *value)
{
	for (size_t i = 0; i < type->enumerator_count; i++) {
		*value = type->enumerators[i].value;
		if (strcmp(word, type->enumerators[i].name) == 0)
			return true;
	}
	bool truth = false;
	struct error ignored;
	if (type->kind == LAYOUT_BOOL && value_parse_bool(word, &truth, &ignored) == 0) {
		*value = truth;
		return true;
	}
	if (type->is_char && strlen(word) == 1 && isalpha((unsigned char)word[0])) {
		*value = word[0];
		return true;
	}
	return number_parse(word, type->kind == LAYOUT_FLOAT ? type->size : 0, value) == 0;
}

static int refuse_word(const struct layout_field *place, const char *word, struct error *error)
{
	const struct layout *type = place->type;
	layout_number least;
	layout_number greatest;
	layout_range(place, &least, &greatest);
	struct writer expected;
	FILE *out = writer_open(&expected);
	for (size_t i = 0; i < type->enumerator_count; i++)
		fprintf(out, "%s%s", type->enumerators[i].name,
			i + 1 < type->enumerator_count ? ", " : " or ");
	if (type->kind == LAYOUT_BOOL)
		fputs("true or false", out);
	else if (type->kind == LAYOUT_FLOAT)
		fprintf(out, "a number from %Lg to %Lg", least, greatest);
	else
		fprintf(out, "a whole number from %.0Lf to %.0Lf", least, greatest);
	char *text = writer_close(&expected);
	error_format(error, "\"%s\" is not %s", text_escape(word, strlen(word)).text, text);
	free(text);
	return -EINVAL;
}

/* As in a C initialiser, a union stands for its first member. */
static size_t members_to_fill(const struct layout *layout)
{
	return layout->kind == LAYOUT_UNION ? 1 : layout->field_count;
}

static size_t count_scalars(const struct layout *layout)
{
	if (layout->kind == LAYOUT_ARRAY)
		return layout->length * count_scalars(layout->element);
	size_t count = layout_is_scalar(layout);
	for (size_t i = 0; i < members_to_fill(layout); i++)
		count += count_scalars(layout->fields[i].type);
	return count;
}

static size_t count_words(const char *text)
{
	size_t count = 0;
	for (; *(text += strspn(text, SEPARATORS)) != '\0'; text += strcspn(text, SEPARATORS))
		count++;
	return count;
}

/* Takes one word from *words for each scalar of the place. */
static int fill(const struct layout_field *place, void *params, const char **words,
		struct error *error)
{
	const struct layout *type = place->type;
	int rc = 0;
	if (layout_is_scalar(type)) {
		*words += strspn(*words, SEPARATORS);
		size_t length = strcspn(*words, SEPARATORS);
		char *word = memory_printf("%.*s", (int)length, *words);
		*words += length;
		layout_number value;
		if (!parse_word(type, word, &value) || !layout_write(place, params, value))
			rc = refuse_word(place, word, error);
		free(word);
		return rc;
	}
	bool is_array = type->kind == LAYOUT_ARRAY;
	size_t count = is_array ? type->length : members_to_fill(type);
	for (size_t i = 0; i < count && rc == 0; i++) {
		struct layout_field part =
			is_array ? layout_item(place, i) : layout_member(place, i);
		rc = fill(&part, params, words, error);
	}
	return rc;
}

static bool is_text(const struct layout *type)
{
	return type->kind == LAYOUT_ARRAY && type->element->is_char;
}

static bool starts_with_other_quote(const char *text)
{
	static const char *const quotes[] = {"'", "\u2018", "\u201c", "\u201e", "\u00ab"};
	for (size_t i = 0; i < ARRAY_LENGTH(quotes); i++)
		if (strncmp(text, quotes[i], strlen(quotes[i])) == 0)
			return true;
	return false;
}

static bool is_numbers(const char *text)
{
	char *words = memory_strdup(text);
	char *rest = NULL;
	const char *word = strtok_r(words, SEPARATORS, &rest);
	layout_number ignored;
	while (word != NULL && number_parse(word, 0, &ignored) == 0)
		word = strtok_r(NULL, SEPARATORS, &rest);
	free(words);
	return word == NULL;
}

static int set_text(const struct layout_field *place, char *params, const char *text, size_t length,
		    struct error *error)
{
	if (length > place->type->size)
		return error_set(error, EINVAL, "the text takes %zu bytes, and the field has %zu",
				 length, place->type->size);
	char *end = mempcpy(params + place->offset, text, length);
	memset(end, 0, place->type->size - length);
	return 0;
}

static const char *count_hint(const struct layout *type)
{
	if (layout_is_complex(layout_innermost(type)))
		return "; write each real part and then its imaginary part, as in 1.5, -2";
	return is_text(type) ? "; put text in double quotes" : "";
}

static int set_unquoted(const struct layout_field *place, void *params, const char *value,
			const char *folder, struct error *error)
{
	if (value[0] == '@') {
		char *path = file_resolve(folder, value + 1);
		int rc = params_file_load(place, params, path, error);
		free(path);
		return rc;
	}

	size_t wanted = count_scalars(place->type);
	size_t given = count_words(value);
	if (given != wanted) {
		char *type = layout_spell(place->type);
		error_format(error, "%s takes %zu value%s, not %zu%s", type, wanted,
			     wanted == 1 ? "" : "s", given, count_hint(place->type));
		free(type);
		return -EINVAL;
	}
	return fill(place, params, &value, error);
}

static int set_value(const struct layout_field *place, void *params,
		     const struct param_setting *setting, struct error *error)
{
	const char *text = setting->value;
	size_t length = strlen(text);
	if (is_text(place->type) && text[0] == '"')
		return length >= 2 && text[length - 1] == '"'
			       ? set_text(place, params, text + 1, length - 2, error)
			       : error_set(error, EINVAL, "the text has no closing quote");
	if (is_text(place->type) && starts_with_other_quote(text))
		return error_set(error, EINVAL, "put text in straight double quotes: \"...\"");
	/* Numbers for a char array are its elements. */
	if (is_text(place->type) && text[0] != '@' && !is_numbers(text))
		return set_text(place, params, text, length, error);
	char *value = memory_strdup(setting->value);
	int rc = set_unquoted(place, params, text_unquote(value), setting->folder, error);
	free(value);
	return rc;
}

int params_apply(const struct layout *layout, void *params, const struct param_setting *setting,
		 struct error *error)
{
	struct layout_field place;
	int rc = layout == NULL ? error_set(error, EINVAL, "the transform has no Params argument")
				: layout_find_place(layout, "Params", setting->name, &place, error);
	if (rc == 0)
		rc = set_value(&place, params, setting, error);
	if (rc < 0)
		error_prefix(error, "params.%s", setting->name);
	if (rc < 0 && setting->origin != NULL)
		error_prefix(error, "%s", setting->origin);
	return rc;
}
