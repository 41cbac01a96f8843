#include "service/reload.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "io/zmq/auth.h"

struct reloader {
	struct reloader_config config;
	uint64_t input_keys, output_keys; /* Digests of those in use. */
	uint64_t started, wanted;
	bool busy;
	/* While busy, these belong to the thread that compiles. */
	uv_work_t work;
	const struct transform *running;
	struct version *version;
	struct error error;
};

/* A reload that succeeded would let an operator believe that a key has been revoked. */
static int check_keys(const char *side, const struct socket_settings *settings, uint64_t in_use,
		      struct error *error)
{
	uint64_t digest = 0;
	int rc = auth_digest_keys(settings, &digest, error);
	if (rc == 0 && digest != in_use)
		rc = error_set(error, EINVAL, "the %s's keys have changed, which takes a restart",
			       side);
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
		rc = check_keys("input", &fresh.input.socket, reloader->input_keys,
				&reloader->error);
	if (rc == 0)
		rc = check_keys("output", &fresh.outputs[0].socket, reloader->output_keys,
				&reloader->error);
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
	if (reloader->wanted > reloader->started)
		start(reloader);
}

struct reloader *reloader_create(const struct reloader_config *config)
{
	struct reloader *reloader = memory_alloc(1, sizeof(*reloader));
	reloader->config = *config;
	reloader->work.data = reloader;
	/* Keys that cannot be read stop the daemon when it opens its sockets. */
	auth_digest_keys(&config->running->input.socket, &reloader->input_keys, &reloader->error);
	auth_digest_keys(&config->running->outputs[0].socket, &reloader->output_keys,
			 &reloader->error);
	return reloader;
}

void reloader_destroy(struct reloader *reloader)
{
	if (reloader == NULL)
		return;
	reloader->wanted = 0;
	while (reloader->busy)
		uv_run(reloader->config.loop, UV_RUN_ONCE);
	free(reloader);
}

uint64_t reloader_request(struct reloader *reloader)
{
	reloader->wanted = reloader->started + 1;
	if (!reloader->busy)
		start(reloader);
	return reloader->wanted;
}
