/* The input as a byte of flags and then a file in FUZZ_FORMAT, read into a struct of layouts.h. */
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "compile/transform.h"
#include "fuzz.h"
#include "io/file/reader.h"

enum flag {
	MIXED = 1,
	MAPPED = 2,
	NO_HEADER = 4,
	DECIMAL_COMMA = 8,
	MISSING = 16,
	SKIP_ROW = 32,
};

static const struct transform *layouts(void)
{
	static struct transform *transform;
	if (transform != NULL)
		return transform;
	struct settings settings;
	struct settings_source source = {
		.overrides = (const char *[]){"transform.file=" FUZZ_FOLDER "/layouts.h"},
		.override_count = 1,
	};
	REQUIRE(settings_load(&settings, &source, fuzz_error()) == 0);
	REQUIRE(transform_load(&settings.transform, &transform, fuzz_error()) == 0);
	settings_finish(&settings);
	log_set_level(LOG_LEVEL_ERROR);
	return transform;
}

/* A hash of every record, or 0 if the file is refused. */
static uint64_t read_all(const char *path, const struct layout *layout,
			 const struct read_options *options, size_t capacity)
{
	struct reader *reader = NULL;
	if (!fuzz_succeeded(reader_open(path, layout, options, &reader, fuzz_error())))
		return 0;
	uint64_t hash = 1;
	char *records = memory_resize(NULL, capacity, layout->size);
	ssize_t count = 0;
	while ((count = reader_read(reader, records, capacity, fuzz_error())) > 0) {
		REQUIRE((size_t)count <= capacity);
		for (size_t i = 0; i < (size_t)count; i++)
			hash = hash * 31 + text_hash(records + i * layout->size, layout->size);
	}
	free(records);
	reader_close(reader);
	return fuzz_succeeded((int)count) ? hash : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size == 0)
		return 0;
	static char mapping[] = "x=a";
	struct setting_text column = {.value = mapping};
	const struct layout *layout =
		data[0] & MIXED ? layouts()->in_layout : layouts()->out_layout;
	struct read_options options = {
		.format = FUZZ_FORMAT,
		.columns = {&column, data[0] & MAPPED ? 1 : 0},
		.no_header = data[0] & NO_HEADER,
		.missing_is_nan = data[0] & MISSING,
		.skip_rows = data[0] & SKIP_ROW ? 1 : 0,
		.decimal = data[0] & DECIMAL_COMMA ? ',' : '\0',
	};
	const char *path = fuzz_file(data + 1, size - 1);
	/* What a file holds does not depend on how much is read at a time. */
	uint64_t hash = read_all(path, layout, &options, 7);
	REQUIRE(hash == 0 || hash == read_all(path, layout, &options, 1));
	return 0;
}
