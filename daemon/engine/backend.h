/* What the engine needs from a back end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <uv.h>

#include "base/error.h"
#include "engine/batch.h"
#include "engine/order.h"
#include "settings/settings.h"

struct backend;

struct backend_config {
	uv_loop_t *loop;
	const struct engine_settings *settings;
	/* For its plan and sizes, which every later version shares. Valid during create only. */
	const struct transform *transform;
	size_t batch_records;  /* The most that a batch holds, */
	size_t direct_records; /* or one on ROUTE_DIRECT, which needs no host buffers. */
	uint64_t timeout;
	bool job_params; /* Jobs may bring parameters. */
	size_t orders;   /* The most that will be in use at once. */
	/* Hands a batch back, from any thread. */
	void (*complete)(void *context, struct batch *batch);
	void *context;
};

/* Loop thread, unless it says otherwise. Those marked optional may be NULL. */
struct backend_ops {
	const char *name;
	/* Optional; any thread; may block. Makes a version's program, and frees it. */
	int (*load)(struct backend *self, const struct transform *transform, void **program,
		    struct error *error);
	/* With the code of base, which may be unloaded first. */
	int (*derive)(struct backend *self, const struct version *base, const void *params,
		      void **program, struct error *error);
	void (*unload)(struct backend *self, void *program);
	/* Optional; any thread; may block. Lets the device reach the caller's memory. */
	int (*pin)(struct backend *self, void *memory, size_t size, struct error *error);
	void (*unpin)(struct backend *self, void *memory);
	/* Optional; any thread; may block. Gives an order its part on the device, and takes that
	 * back, after a failure too. */
	int (*equip)(struct backend *self, const struct plan *plan, struct order *order,
		     struct error *error);
	void (*strip)(struct backend *self, struct order *order);
	/* Never blocks or fails: complete runs exactly once, and not from inside this call. */
	void (*submit)(struct backend *self, struct batch *batch);
	/* No batch may be in flight. */
	void (*destroy)(struct backend *self);
};

struct backend {
	const struct backend_ops *ops;
	char description[256];
	struct batch_list free_batches; /* Filled by create, then the engine's. */
	size_t batch_count;
	struct order *order;
	size_t passes;            /* That run at a time. */
	size_t lanes;             /* Batches that run side by side. */
	size_t max_param_runs;    /* In a batch. */
	size_t max_direct_slices; /* In a batch that is not staged. */
	enum route best_route;
	bool in_place;                   /* Kernels work on pinned memory where it lies. */
	size_t stage_width[STAGE_COUNT]; /* How many batches or parts can be in a stage at once. */
	size_t buffer_bytes;             /* Host memory held for staging. */
};

static inline void backend_add_batch(struct backend *backend, struct batch *batch)
{
	batch->backend = backend;
	STAILQ_INSERT_TAIL(&backend->free_batches, batch, link);
	backend->batch_count++;
}

int backend_cpu_create(const struct backend_config *config, struct backend **created,
		       struct error *error);

/* -ENODEV, with the reason, when there is no GPU to use. Blocks. */
int backend_cuda_create(const struct backend_config *config, struct backend **backend,
			struct error *error);
