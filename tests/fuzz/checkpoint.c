/* The input as a state file, and then with its size and checksum put right, so that changes reach
 * the rest of the decoder. What opens is printed, encoded again and restored. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/writer.h"
#include "checkpoint/format.h"
#include "engine/order.h"
#include "fuzz.h"
#include "layout/record.h"

static const struct transform *market(void)
{
	static struct transform *transform;
	if (transform != NULL)
		return transform;
	struct settings settings;
	const struct settings_source source = {
		FUZZ_FOLDER "/../e2e/state/market.conf",
		(const char *[]){"output.spread.bind=ipc://*"},
		1,
	};
	REQUIRE(settings_load(&settings, &source, fuzz_error()) == 0);
	REQUIRE(transform_load(&settings.transform, &transform, fuzz_error()) == 0);
	settings_finish(&settings);
	return transform;
}

static void print(const struct checkpoint *checkpoint)
{
	struct writer text;
	writer_open(&text);
	for (size_t i = 0; i < checkpoint->step_count; i++) {
		const struct saved_step *step = &checkpoint->steps[i];
		if (step->history > 0)
			layout_print_record(step->in, step->past, text.out);
		if (step->store.open.count > 0)
			layout_print_record(step->cell, step->store.open.values, text.out);
	}
	free(writer_close(&text));
}

static void encode_twice(struct checkpoint *checkpoint)
{
	struct blob first, second;
	struct checkpoint *again = NULL;
	REQUIRE(checkpoint_encode(checkpoint, &first, fuzz_error()) == 0);
	REQUIRE(checkpoint_decode(first.data, first.size, &again, fuzz_error()) == 0);
	REQUIRE(checkpoint_encode(again, &second, fuzz_error()) == 0);
	REQUIRE(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
	checkpoint_destroy(again);
	free(first.data);
	free(second.data);
}

static void restore(struct checkpoint *checkpoint)
{
	const struct plan *plan = &market()->plan;
	struct image *image = NULL;
	if (!fuzz_succeeded(checkpoint_restore(checkpoint, market(), &image, fuzz_error())))
		return;
	for (size_t i = 0; i < plan->stream_count; i++)
		REQUIRE(order_tail_size(plan, i, image->streams[i].position) <=
			plan->streams[i].tail_room);
	image_destroy(image);
}

static void try_bytes(const void *bytes, size_t size)
{
	struct checkpoint *checkpoint = NULL;
	if (!fuzz_succeeded(checkpoint_decode(bytes, size, &checkpoint, fuzz_error())))
		return;
	print(checkpoint);
	encode_twice(checkpoint);
	restore(checkpoint);
	checkpoint_destroy(checkpoint);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_bytes(data, size);
	if (size < sizeof(struct format_header) + FORMAT_CHECKSUM_SIZE)
		return 0;
	unsigned char *sealed = memcpy(memory_resize(NULL, 1, size), data, size);
	size_t checked = size - FORMAT_CHECKSUM_SIZE;
	((struct format_header *)sealed)->size = size;
	format_checksum(sealed, checked, sealed + checked);
	try_bytes(sealed, size);
	free(sealed);
	return 0;
}
