/* The codec and the fingerprints against proto/vectors.json, which the Python tests share. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "../transform/fixture.h"
#include "examples/particle.h"
#include "layout/fingerprint.h"
#include "proto/wire.h"

#define MAX_FRAME 128

struct bytes {
	uint8_t data[MAX_FRAME];
	size_t size;
};

static json_t *vectors;

static void set_up(void)
{
	const char *path = getenv("STRUCTPIPE_VECTORS");
	vectors = json_load_file(path != NULL ? path : "proto/vectors.json", 0, NULL);
	cr_assert_not_null(vectors, "set STRUCTPIPE_VECTORS to the path of vectors.json");
	fixture_init();
}

static void tear_down(void)
{
	fixture_finish();
	json_decref(vectors);
}

TestSuite(vectors, .init = set_up, .fini = tear_down, .timeout = 120);

static const json_t *section(const char *name)
{
	const json_t *array = json_object_get(vectors, name);
	cr_assert_gt(json_array_size(array), 0);
	return array;
}

static const char *text_at(const json_t *vector, const char *key)
{
	return json_string_value(json_object_get(vector, key));
}

static uint64_t number_at(const json_t *vector, const char *key)
{
	const char *digits = text_at(vector, key);
	return digits != NULL ? strtoull(digits, NULL, 16)
			      : (uint64_t)json_integer_value(json_object_get(vector, key));
}

static struct bytes bytes_at(const json_t *vector, const char *key)
{
	struct bytes bytes = {0};
	for (const char *hex = text_at(vector, key); *hex != '\0'; hex += 2)
		bytes.data[bytes.size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
	return bytes;
}

static void assert_bytes(const void *data, size_t size, const json_t *vector, const char *key)
{
	struct bytes expected = bytes_at(vector, key);
	cr_assert(size == expected.size && memcmp(data, expected.data, size) == 0, "%s differs",
		  key);
}

/* These compare what was decoded with the vector, encode it again, and return the size. */
static size_t redo_sequence(const struct wire_sequence *sequence, const json_t *vector,
			    uint8_t *out)
{
	cr_assert_eq(sequence->stream, number_at(vector, "stream"));
	cr_assert_eq(sequence->run, number_at(vector, "run"));
	cr_assert_eq(sequence->messages, number_at(vector, "messages"));
	cr_assert_eq(sequence->records, number_at(vector, "records"));
	wire_encode_sequence(sequence, out);
	return WIRE_SEQUENCE_SIZE;
}

static size_t redo_reference(const struct wire_reference *reference, const json_t *vector,
			     uint8_t *out)
{
	assert_bytes(reference->in.token, WIRE_TOKEN_SIZE, vector, "in_token");
	assert_bytes(reference->out.token, WIRE_TOKEN_SIZE, vector, "out_token");
	cr_assert_eq(wire_has_token(&reference->out), *text_at(vector, "out_token") != '0');
	cr_assert_eq(reference->in.offset, number_at(vector, "in_offset"));
	cr_assert_eq(reference->out.offset, number_at(vector, "out_offset"));
	cr_assert_eq(reference->records, number_at(vector, "records"));
	cr_assert_eq(reference->room,
		     (uint64_t)json_integer_value(json_object_get(vector, "room")));
	return wire_encode_reference(reference, out);
}

static size_t redo_patches(struct wire_bytes patches, const json_t *vector, uint8_t *out)
{
	const json_t *expected = json_object_get(vector, "patches");
	size_t size = WIRE_HEADER_SIZE;
	struct wire_patch patch;
	for (size_t i = 0; i < json_array_size(expected); i++) {
		cr_assert(wire_next_patch(&patches, &patch));
		cr_assert_eq(patch.offset, number_at(json_array_get(expected, i), "offset"));
		assert_bytes(patch.data, patch.size, json_array_get(expected, i), "bytes");
		size += wire_encode_patch(&patch, out + size);
	}
	cr_assert_not(wire_next_patch(&patches, &patch));
	return size;
}

static size_t redo(const struct wire_frame *frame, const json_t *vector, uint8_t *out)
{
	wire_encode_header(frame->kind, out);
	switch (frame->kind) {
	case WIRE_SEQUENCE:
	case WIRE_END:
		return redo_sequence(&frame->sequence, vector, out);
	case WIRE_FINGERPRINT:
		cr_assert_eq(frame->fingerprint, number_at(vector, "fingerprint"));
		wire_encode_fingerprint(frame->fingerprint, out);
		return WIRE_FINGERPRINT_SIZE;
	case WIRE_REFERENCE:
		return redo_reference(&frame->reference, vector, out);
	case WIRE_PARAMS:
		return redo_patches(frame->patches, vector, out);
	case WIRE_TAG:
		assert_bytes(frame->tag.data, frame->tag.size, vector, "tag");
		memcpy(out + WIRE_HEADER_SIZE, frame->tag.data, frame->tag.size);
		return WIRE_HEADER_SIZE + frame->tag.size;
	case WIRE_LAYOUT_REQUEST:
		break;
	}
	return WIRE_HEADER_SIZE;
}

Test(vectors, frames_decode_and_encode_at_an_odd_address)
{
	const json_t *frames = section("frames");
	for (size_t i = 0; i < json_array_size(frames); i++) {
		const json_t *vector = json_array_get(frames, i);
		struct bytes bytes = bytes_at(vector, "hex");
		_Alignas(8) uint8_t in[MAX_FRAME + 1], out[MAX_FRAME + 1];
		memcpy(in + 1, bytes.data, bytes.size);
		struct wire_frame frame;
		cr_assert_eq(wire_decode(in + 1, bytes.size, &frame), WIRE_OK);
		cr_assert_eq(frame.kind, number_at(vector, "kind"));
		assert_bytes(out + 1, redo(&frame, vector, out + 1), vector, "hex");
	}
}

Test(vectors, malformed_frames_say_why)
{
	static const char *const whys[] = {
		[WIRE_OK] = "",
		[WIRE_FOREIGN] = "foreign",
		[WIRE_SHORT_HEADER] = "short header",
		[WIRE_UNKNOWN_VERSION] = "unknown version",
		[WIRE_UNKNOWN_KIND] = "unknown kind",
		[WIRE_RESERVED_SET] = "reserved set",
		[WIRE_WRONG_SIZE] = "wrong size",
		[WIRE_SHORT_PATCH] = "short patch",
	};
	const json_t *frames = section("malformed");
	for (size_t i = 0; i < json_array_size(frames); i++) {
		const json_t *vector = json_array_get(frames, i);
		struct bytes bytes = bytes_at(vector, "hex");
		struct wire_frame frame;
		cr_assert_str_eq(whys[wire_decode(bytes.data, bytes.size, &frame)],
				 text_at(vector, "why"), "%s", text_at(vector, "name"));
	}
}

Test(vectors, the_daemons_fingerprints)
{
	const json_t *layouts = section("fingerprints");
	for (size_t i = 0; i < json_array_size(layouts); i++) {
		const json_t *vector = json_array_get(layouts, i);
		struct transform *transform = fixture_load(
			text_at(vector, "c"), "void transform(const record *in, char *out) {}");
		cr_assert_eq(layout_fingerprint(transform->in_layout),
			     number_at(vector, "fingerprint"), "%s", text_at(vector, "name"));
	}
}

Test(vectors, a_users_fingerprints)
{
	const json_t *layouts = section("fingerprints");
	cr_assert_eq(particle_fingerprint(), number_at(json_array_get(layouts, 0), "fingerprint"));

	struct record {
		struct {
			float x;
			int16_t y;
		} at, path[3];
	};
	struct structpipe_field unordered[] = {
		{"path.y", 12, 'i', 2, 1},
		{"path.x", 8, 'f', 4, 1},
		STRUCTPIPE_FIELD(struct record, at.y, 'i', int16_t),
		{"path", 8, 's', 8, 3},
		STRUCTPIPE_FIELD(struct record, at.x, 'f', float),
	};
	cr_assert_eq(structpipe_fingerprint(sizeof(struct record), unordered, 5),
		     number_at(json_array_get(layouts, 3), "fingerprint"));
}
