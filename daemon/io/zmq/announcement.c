#include "io/zmq/announcement.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define VERSION 1
/* These bound the work that a peer can cause, since comparing takes quadratic time. */
#define MAX_FIELDS 512
#define MAX_TEXT (16 * KIB)
/* JeroMQ takes 256 bytes of properties in a CURVE handshake. Ours needs 17 besides its text, and
 * Socket-Type 20. */
#define MAX_CURVE_TEXT (256 - 17 - 20)
#define MAX_REST_LINE sizeof(" 2147483647 c 1 2147483647\n")

char *announcement_write(const struct layout *layout, int payload_frame, size_t max_message,
			 bool curve)
{
	size_t longest = curve ? MAX_CURVE_TEXT : MAX_TEXT - 1;
	struct fingerprint_fields fields;
	fingerprint_fields_init(&fields, layout);
	char *text = memory_alloc(MAX_TEXT, 1);
	size_t used = (size_t)snprintf(text, MAX_TEXT, "%d %016" PRIx64 " %d %zu\n%zu\n", VERSION,
				       layout_fingerprint(layout), payload_frame, max_message,
				       layout->size);
	size_t i = 0;
	for (; i < MIN(fields.count, MAX_FIELDS - 1); i++) {
		const struct structpipe_field *field = &fields.items[i];
		size_t line = (size_t)snprintf(text + used, MAX_TEXT - used, "%s %zu %c %zu %zu\n",
					       field->name, field->offset, field->kind, field->size,
					       field->count);
		if (used + line + (i + 1 < fields.count ? MAX_REST_LINE : 0) > longest)
			break;
		used += line;
	}
	text[used] = '\0';
	/* Fields for which there is no room pass for plain bytes. */
	size_t rest = layout->size;
	for (; i < fields.count; i++)
		rest = MIN(rest, fields.items[i].offset);
	if (rest < layout->size)
		snprintf(text + used, MAX_TEXT - used, " %zu c 1 %zu\n", rest, layout->size - rest);
	fingerprint_fields_finish(&fields);
	return text;
}

/* Each of these takes a word and the character that must end it. */
static char *take_word(char **rest, char end)
{
	char *word = *rest;
	size_t length = strcspn(word, " \n");
	if (word[length] != end)
		return NULL;
	word[length] = '\0';
	*rest += length + 1;
	return word;
}

/* Small enough that the product of two cannot overflow. */
static bool take_number(char **rest, char end, size_t *number)
{
	const char *word = take_word(rest, end);
	if (word == NULL || *word == '\0' || word[strspn(word, "0123456789")] != '\0')
		return false;
	*number = strtoull(word, NULL, 10);
	return *number <= INT32_MAX;
}

static bool take_header(char **rest, struct announcement *announcement)
{
	size_t version = 0;
	if (!take_number(rest, ' ', &version) || version != VERSION || !take_word(rest, ' '))
		return false;
	size_t position = 0;
	bool last = strncmp(*rest, "-1 ", 3) == 0;
	if (last ? take_word(rest, ' ') == NULL : !take_number(rest, ' ', &position))
		return false;
	announcement->payload_frame = last ? SETTING_LAST_FRAME : (int)position;
	return take_number(rest, '\n', &announcement->max_message) &&
	       take_number(rest, '\n', &announcement->size) && announcement->size > 0;
}

static bool take_field(char **rest, struct structpipe_field *field)
{
	field->name = take_word(rest, ' ');
	if (field->name == NULL || !take_number(rest, ' ', &field->offset))
		return false;
	const char *kind = take_word(rest, ' ');
	if (kind == NULL || strlen(kind) != 1 || strchr("fiubcs", *kind) == NULL)
		return false;
	field->kind = *kind;
	return take_number(rest, ' ', &field->size) && take_number(rest, '\n', &field->count);
}

bool announcement_parse(struct announcement *announcement, const char *text)
{
	*announcement = (struct announcement){0};
	if (strnlen(text, MAX_TEXT) == MAX_TEXT)
		return false;
	char *rest = announcement->text = memory_strdup(text);
	if (!take_header(&rest, announcement))
		return false;
	announcement->fields = memory_alloc(MAX_FIELDS, sizeof(*announcement->fields));
	while (*rest != '\0') {
		if (announcement->field_count == MAX_FIELDS ||
		    !take_field(&rest, &announcement->fields[announcement->field_count++]))
			return false;
	}
	return true;
}

void announcement_init(struct announcement *announcement, const struct layout *layout,
		       int payload_frame)
{
	char *text = announcement_write(layout, payload_frame, 0, false);
	REQUIRE(announcement_parse(announcement, text));
	free(text);
}

void announcement_finish(struct announcement *announcement)
{
	free(announcement->fields);
	free(announcement->text);
}

size_t announcement_payload(const struct announcement *announcement, size_t frames)
{
	return announcement->payload_frame == SETTING_LAST_FRAME
		       ? frames - 1
		       : (size_t)announcement->payload_frame;
}
