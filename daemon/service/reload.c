#include "service/reload.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "io/io.h"

struct reloader {
	struct reloader_config config;
	struct io_secrets secrets; /* Those in use. */
	uint64_t started, wanted;
	bool busy;
	void (*closed)(void *context); /* Set once it is closing. */
	/* While busy, these belong to the thread that compiles. */
	uv_work_t work;
	const struct transform *running;
	struct version *version;
	struct error error;
};

/* A reload that succeeded would let an operator believe that a key has been revoked. */
static int check_keys(struct reloader *reloader, const struct settings *fresh)
{
	struct io_secrets secrets;
	int rc = io_read_secrets(fresh, &secrets, &reloader->error);
	for (size_t i = 0; rc == 0 && i <= fresh->output_count; i++) {
		if (secrets.digests[i] != reloader->secrets.digests[i])
			rc = error_set(&reloader->error, EINVAL,
				       "the %s's keys have changed, which takes a restart",
				       i == 0 ? "input" : fresh->outputs[i - 1].section);
	}
	return rc;
}

static int load_transform(struct reloader *reloader, struct transform **transform)
{
	struct settings fresh;
	int rc = settings_load(&fresh, reloader->config.source, &reloader->error);
	if (rc != 0)
		return rc;
	rc = settings_check_reload(reloader->config.running, &fresh, &reloader->error);
	if (rc == 0)
		rc = check_keys(reloader, &fresh);
	if (rc == 0)
		rc = transform_load(&fresh.transform, transform, &reloader->error);
	settings_finish(&fresh);
	return rc;
}

static void prepare(uv_work_t *work)
{
	struct reloader *reloader = work->data;
	struct transform *transform = NULL;
	if (load_transform(reloader, &transform) != 0)
		return;
	if (transform_check_compatible(reloader->running, transform, &reloader->error) != 0)
		transform_destroy(transform);
	else
		engine_prepare(reloader->config.engine, transform, &reloader->version,
			       &reloader->error);
}

static void on_prepared(uv_work_t *work, int status);

static void start(struct reloader *reloader)
{
	reloader->busy = true;
	reloader->started++;
	reloader->running = engine_transform(reloader->config.engine);
	reloader->version = NULL;
	REQUIRE(uv_queue_work(reloader->config.loop, &reloader->work, prepare, on_prepared) == 0);
}

static void on_prepared(uv_work_t *work, int status UNUSED)
{
	struct reloader *reloader = work->data;
	if (reloader->version != NULL)
		engine_adopt(reloader->config.engine, reloader->version);
	reloader->busy = false;
	reloader->config.done(reloader->config.context, reloader->started,
			      reloader->version != NULL ? NULL : reloader->error.text);
	if (reloader->closed != NULL)
		reloader_close(reloader, reloader->closed);
	else if (reloader->wanted > reloader->started)
		start(reloader);
}

struct reloader *reloader_create(const struct reloader_config *config)
{
	struct reloader *reloader = memory_alloc(1, sizeof(*reloader));
	reloader->config = *config;
	reloader->work.data = reloader;
	/* Keys that cannot be read stop the daemon when it opens its sockets. */
	io_read_secrets(config->running, &reloader->secrets, &reloader->error);
	return reloader;
}

void reloader_close(struct reloader *reloader, void (*closed)(void *context))
{
	void *context = reloader->config.context;
	if (reloader->busy) {
		reloader->closed = closed;
		return;
	}
	free(reloader);
	closed(context);
}

uint64_t reloader_request(struct reloader *reloader)
{
	reloader->wanted = reloader->started + 1;
	if (!reloader->busy)
		start(reloader);
	return reloader->wanted;
}
