#include "service/reload.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "io/io.h"
#include "layout/params.h"

struct reloader {
	struct reloader_config config;
	struct io_secrets secrets; /* Those in use. */
	json_t *waiting;           /* The params of each request, or null. */
	uint64_t started;
	bool busy;
	void (*closed)(void *context); /* Set once it is closing. */
	/* While busy, these belong to the thread that compiles. */
	uv_work_t work;
	json_t *params; /* Or NULL. */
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

static void prepare_reload(uv_work_t *work)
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

static int apply_params(struct reloader *reloader, void *params)
{
	const char *name = NULL;
	json_t *value = NULL;
	json_object_foreach(reloader->params, name, value)
	{
		const char *text = json_string_value(value);
		if (text[text[0] == '"'] == '@')
			return error_set(&reloader->error, EINVAL,
					 "params.%s: a table from a file takes a reload", name);
		const struct param_setting setting = {(char *)name, (char *)text, NULL, NULL};
		int rc = params_apply(reloader->running->params_layout, params, &setting,
				      &reloader->error);
		if (rc != 0)
			return rc;
	}
	return 0;
}

static void prepare_params(uv_work_t *work)
{
	struct reloader *reloader = work->data;
	struct engine *engine = reloader->config.engine;
	size_t size = reloader->running->params_size;
	void *params = memory_alloc(1, size + 1);
	if (size > 0)
		memcpy(params, engine_params(engine), size);
	if (apply_params(reloader, params) == 0)
		engine_prepare_params(engine, params, &reloader->version, &reloader->error);
	free(params);
}

static void refuse_in_group(uv_work_t *work)
{
	struct reloader *reloader = work->data;
	error_format(&reloader->error,
		     "a replay could not repeat a change in the middle of the stream; "
		     "restart the members of the group one at a time");
}

static void on_prepared(uv_work_t *work, int status);

static void start(struct reloader *reloader)
{
	reloader->busy = true;
	reloader->started++;
	reloader->running = engine_transform(reloader->config.engine);
	reloader->version = NULL;
	json_t *next = json_array_get(reloader->waiting, 0);
	reloader->params = json_is_null(next) ? NULL : json_incref(next);
	json_array_remove(reloader->waiting, 0);
	uv_work_cb prepare = reloader->params != NULL ? prepare_params : prepare_reload;
	if (reloader->config.running->input.transport == TRANSPORT_NATS)
		prepare = refuse_in_group;
	REQUIRE(uv_queue_work(reloader->config.loop, &reloader->work, prepare, on_prepared) == 0);
}

static void on_prepared(uv_work_t *work, int status UNUSED)
{
	struct reloader *reloader = work->data;
	if (reloader->version != NULL)
		engine_adopt(reloader->config.engine, reloader->version);
	reloader->busy = false;
	reloader->config.done(reloader->config.context, reloader->started, reloader->params,
			      reloader->version != NULL ? NULL : reloader->error.text);
	json_decref(reloader->params);
	if (reloader->closed != NULL)
		reloader_close(reloader, reloader->closed);
	else if (json_array_size(reloader->waiting) > 0)
		start(reloader);
}

struct reloader *reloader_create(const struct reloader_config *config)
{
	struct reloader *reloader = memory_alloc(1, sizeof(*reloader));
	reloader->config = *config;
	reloader->work.data = reloader;
	reloader->waiting = json_array();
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
	json_decref(reloader->waiting);
	free(reloader);
	closed(context);
}

uint64_t reloader_request(struct reloader *reloader, json_t *params)
{
	json_t *waiting = reloader->waiting;
	if (params != NULL || !json_is_null(json_array_get(waiting, json_array_size(waiting) - 1)))
		json_array_append_new(waiting, params != NULL ? json_incref(params) : json_null());
	uint64_t number = reloader->started + json_array_size(waiting);
	if (!reloader->busy)
		start(reloader);
	return number;
}
