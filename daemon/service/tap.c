#include "service/tap.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/lookout.h"
#include "layout/json.h"

#define WATCH_BYTES (64 * KIB)

static int write_file(const struct tap *tap, const void *bytes, size_t size, struct error *error)
{
	return pwrite(tap->fd, bytes, size, 0) == (ssize_t)size
		       ? 0
		       : error_set(error, ENOMEM, "no memory for the records");
}

int tap_open(struct tap *tap, struct engine *engine, const char *from, json_t **reply,
	     struct error *error)
{
	const struct layout *layout = NULL;
	if ((tap->fd = memfd_create("structpipe-tap", MFD_CLOEXEC)) < 0)
		return error_errno(error, "cannot make a memory file");
	int rc = lookout_open(engine_lookout(engine), engine_transform(engine), from, WATCH_BYTES,
			      &tap->watch, &layout, error);
	if (rc != 0) {
		close(tap->fd);
		return rc;
	}
	tap->record_size = layout->size;
	json_t *described = layout_to_json(layout);
	char *text = json_dumps(described, JSON_COMPACT);
	REQUIRE(text != NULL);
	if ((rc = write_file(tap, text, strlen(text), error)) == 0)
		*reply = json_pack("{sb sI}", "ok", true, "size", (json_int_t)strlen(text));
	else
		tap_finish(tap, engine);
	free(text);
	json_decref(described);
	return rc;
}

int tap_fill(struct tap *tap, struct engine *engine, json_t **reply, struct error *error)
{
	struct sighting sighting = lookout_take(engine_lookout(engine), tap->watch);
	size_t size = sighting.count * tap->record_size;
	int rc = write_file(tap, sighting.records, size, error);
	free(sighting.records);
	if (rc == 0)
		*reply = json_pack("{sb sI sI sb}", "ok", true, "size", (json_int_t)size, "skipped",
				   (json_int_t)sighting.skipped, "exact", sighting.is_exact);
	return rc;
}

void tap_finish(struct tap *tap, struct engine *engine)
{
	if (tap->watch == NULL)
		return;
	lookout_close(engine_lookout(engine), tap->watch);
	close(tap->fd);
	tap->watch = NULL;
}
