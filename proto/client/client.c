/* The request client: spreads work over its links, and decides when to give up. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "proto/client/link.h"
#include "proto/control.h"
#include "proto/support.h"

#define DEFAULT_WINDOW 8
#define DEFAULT_RESEND_MS 2000
#define DEFAULT_ATTEMPTS 10
#define TICK_MS 25
#define DETACH_MS 500

struct structpipe_client {
	struct link_common common;
	struct link *links;
	size_t link_count;
	size_t turn;           /* Of links with equal room, the first from here gets the piece. */
	zmq_pollitem_t *items; /* Room for three of each link. */
	int64_t advanced_ms;
	int64_t stalled_ms; /* Spent on pending work since the last result. */
	uint8_t *params;    /* A parameters frame, unless params_size is 0. */
	size_t params_size;
	struct structpipe_result result;
};

static int complete_options(struct structpipe_client_options *options,
			    struct structpipe_error *error)
{
	int rc = support_default(&options->window, "window", DEFAULT_WINDOW, 1, error);
	if (rc == 0)
		rc = support_default(&options->timeout_ms, "timeout_ms", SUPPORT_DEFAULT_TIMEOUT_MS,
				     STRUCTPIPE_FOREVER, error);
	if (rc == 0)
		rc = support_default(&options->resend_ms, "resend_ms", DEFAULT_RESEND_MS,
				     STRUCTPIPE_FOREVER, error);
	if (rc == 0)
		rc = support_default(&options->max_attempts, "max_attempts", DEFAULT_ATTEMPTS, 1,
				     error);
	return rc;
}

static void append(struct structpipe_error *error, const char *text)
{
	size_t used = strlen(error->message);
	snprintf(error->message + used, sizeof(error->message) - used, "%s", text);
}

static void append_problems(const struct structpipe_client *client, struct structpipe_error *error)
{
	for (size_t i = 0; i < client->link_count; i++) {
		const struct link *link = &client->links[i];
		append(error, i == 0 ? ": " : "; ");
		append(error, link->endpoint);
		append(error, ": ");
		const char *ready = link->sharing.asking != NULL
					    ? "it has not answered on its control socket"
					    : "connected";
		append(error, link->state == LINK_READY ? ready : link->problem.message);
	}
}

/* 0 while there is hope. */
static int check_hopeless(const struct structpipe_client *client, struct structpipe_error *error)
{
	size_t refused = 0;
	for (size_t i = 0; i < client->link_count; i++)
		refused += client->links[i].state == LINK_REFUSED;
	int timeout_ms = client->common.options.timeout_ms;
	int rc;
	if (refused == client->link_count)
		rc = support_fail(error, EPROTO, "no daemon serves these records");
	else if (timeout_ms >= 0 && client->stalled_ms >= timeout_ms)
		rc = support_fail(error, ETIMEDOUT, "no answer in %d ms", timeout_ms);
	else
		return 0;
	if (work_load(&client->common.work, NULL).references > 0)
		append(error, ", and a daemon may yet write to the shared memory");
	append_problems(client, error);
	return rc;
}

static struct link *choose_link(struct structpipe_client *client)
{
	struct link *best = NULL;
	size_t most = 0;
	for (size_t i = 0; i < client->link_count; i++) {
		struct link *link = &client->links[(client->turn + i) % client->link_count];
		size_t room = link_room(link);
		if (room > most) {
			best = link;
			most = room;
		}
	}
	if (best != NULL)
		client->turn = best->index + 1;
	return best;
}

static void dispatch(struct structpipe_client *client)
{
	struct work *work = &client->common.work;
	struct piece *piece;
	struct link *link;
	while ((piece = TAILQ_FIRST(&work->waiting)) != NULL &&
	       (link = choose_link(client)) != NULL) {
		if (piece->attempts < client->common.options.max_attempts) {
			link_send(link, piece);
			continue;
		}
		struct structpipe_error cause;
		support_describe(&cause, "records %zu to %zu went unanswered %d times",
				 piece->first, piece->first + piece->count - 1, piece->attempts);
		work_fail(work, piece->job, -ECONNRESET, cause.message);
	}
}

static void advance(struct structpipe_client *client)
{
	struct work *work = &client->common.work;
	uint64_t completions = work->completions;
	for (size_t i = 0; i < client->link_count; i++)
		link_update(&client->links[i]);
	dispatch(client);

	/* A long gap is the caller's absence, in which nothing could be sent or asked again. */
	int64_t now = support_now_ms();
	client->stalled_ms += MIN(now - client->advanced_ms, 1000);
	client->advanced_ms = now;
	bool idle = TAILQ_EMPTY(&work->waiting) && TAILQ_EMPTY(&work->sent);
	if (work->completions != completions || (idle && client->common.first.root != NULL))
		client->stalled_ms = 0;

	struct structpipe_error cause;
	int rc = idle ? 0 : check_hopeless(client, &cause);
	if (rc < 0) {
		work_fail_all(work, rc, cause.message);
		client->stalled_ms = 0;
	}
}

/* False if a signal came. Timers and control connections are looked at every tick. */
static bool await_news(struct structpipe_client *client, int64_t limit_ms)
{
	int count = 0;
	for (size_t i = 0; i < client->link_count; i++) {
		const struct sharing *sharing = &client->links[i].sharing;
		if (sharing->asking != NULL)
			client->items[count++] =
				(zmq_pollitem_t){.fd = sharing->fd, .events = ZMQ_POLLIN};
		const struct port *port = &client->links[i].port;
		if (port->socket == NULL)
			continue;
		client->items[count++] = (zmq_pollitem_t){port->socket, .events = ZMQ_POLLIN};
		client->items[count++] = (zmq_pollitem_t){port->monitor, .events = ZMQ_POLLIN};
	}
	return zmq_poll(client->items, count, MIN(limit_ms, TICK_MS)) >= 0;
}

static int start(struct structpipe_client *client, struct structpipe_error *error)
{
	struct link_common *common = &client->common;
	size_t count = support_list_length(common->options.connect);
	int rc = port_context_init(&common->context, count, &common->options.curve, error);
	if (rc < 0)
		return rc;
	client->links = calloc(count, sizeof(*client->links));
	client->items = calloc(3 * count, sizeof(*client->items));
	if (client->links == NULL || client->items == NULL)
		return support_no_memory(error);
	for (size_t i = 0; i < count && rc == 0; i++, client->link_count++)
		rc = link_init(&client->links[i], common, i, common->options.connect[i], error);

	client->advanced_ms = support_now_ms();
	while (rc == 0 && common->first.root == NULL) {
		await_news(client, TICK_MS);
		advance(client);
		struct structpipe_error cause;
		if ((rc = check_hopeless(client, &cause)) < 0)
			support_describe(error, "%s", cause.message);
	}
	return rc;
}

int structpipe_client_create_sized(struct structpipe_client **client,
				   const struct structpipe_client_options *options,
				   size_t options_size, struct structpipe_error *error)
{
	*client = NULL;
	struct structpipe_client *made = calloc(1, sizeof(*made));
	if (made == NULL)
		return support_no_memory(error);
	work_init(&made->common.work);
	struct structpipe_client_options *ours = &made->common.options;
	int rc = support_copy_options(ours, sizeof(*ours), options, options_size, error);
	if (rc < 0 || (rc = complete_options(ours, error)) < 0 || (rc = start(made, error)) < 0) {
		structpipe_client_destroy(made);
		return rc;
	}
	*client = made;
	return 0;
}

void structpipe_client_destroy(struct structpipe_client *client)
{
	if (client == NULL)
		return;
	struct link_common *common = &client->common;
	for (size_t i = 0; i < client->link_count; i++)
		link_finish(&client->links[i]);
	port_message_finish(&common->received);
	port_context_finish(&common->context);
	work_finish(&common->work);
	while (!LIST_EMPTY(&common->regions))
		region_destroy(LIST_FIRST(&common->regions));
	terms_finish(&common->first);
	free(client->params);
	free(client->items);
	free(client->links);
	free(client);
}

const struct structpipe_layouts *structpipe_client_layouts(const struct structpipe_client *client)
{
	return &client->common.first.layouts;
}

const struct structpipe_endpoint_status *structpipe_client_status(struct structpipe_client *client,
								  size_t index)
{
	if (index >= client->link_count)
		return NULL;
	struct link *link = &client->links[index];
	link->status.endpoint = link->endpoint;
	link->status.alive = link->state == LINK_READY;
	link->status.problem =
		link->status.alive ? link->sharing.problem.message : link->problem.message;
	return &link->status;
}

/* So that setting a parameter for every submit does not make the frame grow. */
static void drop_patch(struct structpipe_client *client, const struct wire_patch *replacement)
{
	struct wire_bytes rest = {client->params + WIRE_HEADER_SIZE,
				  client->params_size - WIRE_HEADER_SIZE};
	for (struct wire_patch patch; wire_next_patch(&rest, &patch);) {
		if (patch.offset != replacement->offset || patch.size != replacement->size)
			continue;
		size_t size = WIRE_PATCH_HEADER_SIZE + patch.size;
		memmove((uint8_t *)rest.data - size, rest.data, rest.size);
		client->params_size -= size;
		return;
	}
}

int structpipe_client_set_param(struct structpipe_client *client, const char *name,
				const void *value, size_t size, struct structpipe_error *error)
{
	size_t offset;
	int rc = terms_find_param(&client->common.first, name, size, &offset, error);
	if (rc < 0)
		return rc;
	size_t used = MAX(client->params_size, WIRE_HEADER_SIZE);
	uint8_t *params = realloc(client->params, used + WIRE_PATCH_HEADER_SIZE + size);
	if (params == NULL)
		return support_no_memory(error);
	client->params = params;
	client->params_size = used;
	wire_encode_header(WIRE_PARAMS, params);
	struct wire_patch patch = {(uint32_t)offset, (uint32_t)size, value};
	drop_patch(client, &patch);
	client->params_size += wire_encode_patch(&patch, params + client->params_size);
	return 0;
}

void structpipe_client_clear_params(struct structpipe_client *client)
{
	client->params_size = 0;
}

static int check_arrays(const struct structpipe_layouts *layouts, const void *in, size_t count,
			const void *out, struct structpipe_error *error)
{
	if (count > PTRDIFF_MAX / MAX(layouts->in_size, terms_slot_size(layouts)))
		return support_fail(error, EOVERFLOW, "%zu records are too many", count);
	if (count > 0 && (in == NULL || out == NULL))
		return support_fail(error, EINVAL, "in or out is NULL");
	if ((uintptr_t)in < (uintptr_t)out + count * terms_slot_size(layouts) &&
	    (uintptr_t)out < (uintptr_t)in + count * layouts->in_size)
		return support_fail(error, EINVAL, "in and out overlap");
	return 0;
}

int structpipe_client_submit(struct structpipe_client *client, const void *in, size_t count,
			     void *out, void *context, struct structpipe_error *error)
{
	struct work *work = &client->common.work;
	int rc = check_arrays(structpipe_client_layouts(client), in, count, out, error);
	if (rc < 0)
		return rc;
	if (TAILQ_EMPTY(&work->jobs))
		client->advanced_ms = support_now_ms();
	struct structpipe_frame params = {client->params, client->params_size};
	struct job *job = work_add(work, in, count, out, params);
	if (job == NULL)
		return support_no_memory(error);
	job->context = context;
	advance(client);
	return 0;
}

int structpipe_client_next(struct structpipe_client *client,
			   const struct structpipe_result **result, int timeout_ms,
			   struct structpipe_error *error)
{
	struct work *work = &client->common.work;
	*result = NULL;
	if (TAILQ_EMPTY(&work->jobs))
		return support_fail(error, ENOENT, "no work is pending");
	int64_t deadline = support_deadline(timeout_ms);
	struct job *job;
	for (advance(client); (job = work_pop(work)) == NULL; advance(client)) {
		int64_t left = deadline - support_now_ms();
		if (left <= 0)
			return support_fail(error, EAGAIN, "the results have not come yet");
		if (!await_news(client, left))
			return support_interrupted(error);
	}
	int rc = job->status;
	if (rc < 0)
		support_describe(error, "%s", job->error.message);
	client->result = (struct structpipe_result){job->context, job->out, rc < 0 ? 0 : job->kept};
	*result = &client->result;
	free(job);
	return rc;
}

int structpipe_client_transform(struct structpipe_client *client, const void *in, size_t count,
				void *out, size_t *kept, struct structpipe_error *error)
{
	if (kept != NULL)
		*kept = 0;
	if (!TAILQ_EMPTY(&client->common.work.jobs))
		return support_fail(error, EBUSY, "submitted work is still pending");
	int rc = structpipe_client_submit(client, in, count, out, NULL, error);
	if (rc < 0)
		return rc;
	const struct structpipe_result *result;
	while ((rc = structpipe_client_next(client, &result, STRUCTPIPE_FOREVER, error)) == -EINTR)
		continue;
	if (rc == 0 && kept != NULL)
		*kept = client->result.count;
	return rc;
}

int structpipe_client_set(struct structpipe_client *client, const char *const *assignments,
			  struct structpipe_error *error)
{
	int timeout_ms = client->common.options.timeout_ms;
	int64_t deadline = support_deadline(timeout_ms);
	int rc = 0;
	for (struct link *link = client->links;
	     rc == 0 && link < client->links + client->link_count; link++) {
		for (link_update(link); link->state != LINK_READY; link_update(link)) {
			if (link->state == LINK_REFUSED || support_now_ms() >= deadline)
				return support_fail(error, ETIMEDOUT, "%s: %s", link->endpoint,
						    link->problem.message);
			usleep(TICK_MS * 1000);
		}
		if (link->terms.control == NULL)
			return support_fail(error, ENOTSUP, "%s has no control socket",
					    link->endpoint);
		rc = control_set(link->terms.control, link->terms.instance, assignments, timeout_ms,
				 error);
	}
	return rc;
}

int structpipe_client_alloc(struct structpipe_client *client, void **memory, size_t size,
			    struct structpipe_error *error)
{
	*memory = NULL;
	struct region *region;
	int rc = region_create(&region, &client->common.regions, size, error);
	if (rc == 0)
		*memory = region->base;
	return rc;
}

void structpipe_client_free(struct structpipe_client *client, void *memory)
{
	struct region *region = region_find(&client->common.regions, memory, 0);
	if (region == NULL)
		return;
	for (size_t i = 0; i < client->link_count; i++)
		sharing_detach(&client->links[i].sharing, region);
	region_destroy(region);
	/* A detach that had to queue behind another would otherwise wait for our next work. */
	int64_t deadline = support_deadline(DETACH_MS);
	for (size_t i = 0; i < client->link_count; i++)
		sharing_settle(&client->links[i].sharing, deadline);
}
