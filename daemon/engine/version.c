#include "engine/version.h"

#include <stdlib.h>

#include "base/memory.h"
#include "engine/backend.h"

struct retirement {
	uv_work_t work;
	struct version *version;
	struct backend *backend;
	void (*retired)(void *context);
	void *context;
};

static struct version *create(struct version made)
{
	static _Atomic uint64_t serials;
	struct version *version = memory_alloc(1, sizeof(*version));
	*version = made;
	version->serial = ++serials;
	version->users = 1;
	return version;
}

int version_load(struct backend *backend, struct transform *transform, struct version **version,
		 struct error *error)
{
	void *program = NULL;
	int rc = backend->ops->load ? backend->ops->load(backend, transform, &program, error) : 0;
	if (rc == 0)
		*version =
			create((struct version){transform, program, .params = transform->params});
	return rc;
}

int version_derive(struct backend *backend, struct version *base, void *params,
		   struct version **version, struct error *error)
{
	void *program = NULL;
	int rc = backend->ops->derive ? backend->ops->derive(backend, base, params, &program, error)
				      : 0;
	if (rc == 0)
		*version = create((struct version){base->transform, program, params, .base = base});
	return rc;
}

void version_destroy(struct version *version, struct backend *backend)
{
	if (backend != NULL && backend->ops->unload != NULL)
		backend->ops->unload(backend, version->program);
	if (version->base != NULL)
		free(version->params);
	else
		transform_destroy(version->transform);
	free(version);
}

static void retire(uv_work_t *work)
{
	struct retirement *retirement = work->data;
	version_destroy(retirement->version, retirement->backend);
}

static void on_retired(uv_work_t *work, int status UNUSED)
{
	struct retirement *retirement = work->data;
	retirement->retired(retirement->context);
	free(retirement);
}

void version_retire(struct version *version, struct backend *backend, uv_loop_t *loop,
		    void (*retired)(void *context), void *context)
{
	struct retirement *retirement = memory_alloc(1, sizeof(*retirement));
	*retirement = (struct retirement){{.data = retirement}, version, backend, retired, context};
	REQUIRE(uv_queue_work(loop, &retirement->work, retire, on_retired) == 0);
}
