#include "service/saver.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"
#include "checkpoint/state_file.h"

struct saver {
	uv_loop_t *loop;
	const struct settings *settings;
	struct engine *engine;
	struct flow *flow;
	uv_timer_t *timer;
	bool asked;              /* The flow owes it an image. */
	bool spoilt;             /* The flow's latest answer was none. */
	struct checkpoint *next; /* Waits for the write before it; or NULL. */
	uint64_t saves, failures, file_taken_at;
	char *failure;
	void (*closed)(void *context, const char *failure); /* Set once it is closing. */
	void *context;

	bool busy;
	/* While busy, these belong to the thread that writes. */
	uv_work_t work;
	struct state_file *file;
	struct checkpoint *writing;
	uint64_t taken_at;
	int rc;
	struct error error;
};

static void note_outcome(struct saver *saver, const char *failure)
{
	if (failure != NULL && (saver->failure == NULL || strcmp(failure, saver->failure) != 0))
		log_error("the state is not saved, and its file stays as it was: %s", failure);
	if (failure == NULL && saver->failure != NULL)
		log_info("saving the state works again");
	*(failure == NULL ? &saver->saves : &saver->failures) += 1;
	free(saver->failure);
	saver->failure = failure != NULL ? memory_strdup(failure) : NULL;
}

static void write_checkpoint(uv_work_t *work)
{
	struct saver *saver = work->data;
	saver->taken_at = saver->writing->taken_at;
	saver->rc = state_file_write(saver->file, saver->writing, &saver->error);
	checkpoint_destroy(saver->writing);
}

static void proceed(struct saver *saver);

static void on_written(uv_work_t *work, int status UNUSED)
{
	struct saver *saver = work->data;
	saver->busy = false;
	if (saver->rc == 0)
		saver->file_taken_at = saver->taken_at;
	note_outcome(saver, saver->rc == 0 ? NULL : saver->error.text);
	proceed(saver);
}

/* Outcomes are noted in the order of the saves, so the last one decides the exit status. */
static void proceed(struct saver *saver)
{
	if (saver->busy)
		return;
	if (saver->spoilt)
		note_outcome(saver, "no copy of it could be made");
	saver->spoilt = false;
	if (saver->next != NULL) {
		saver->busy = true;
		saver->writing = saver->next;
		saver->next = NULL;
		REQUIRE(uv_queue_work(saver->loop, &saver->work, write_checkpoint, on_written) ==
			0);
	} else if (saver->closed != NULL) {
		state_file_unlock(saver->file);
		saver->closed(saver->context, saver->failure);
		free(saver->failure);
		free(saver);
	}
}

void saver_take(struct saver *saver, struct image *image)
{
	saver->asked = false;
	saver->spoilt = image == NULL;
	checkpoint_destroy(saver->next);
	saver->next =
		image != NULL ? checkpoint_create(engine_transform(saver->engine), image) : NULL;
	proceed(saver);
}

static void on_interval(uv_timer_t *timer)
{
	struct saver *saver = timer->data;
	if (saver->asked || saver->busy)
		return;
	saver->asked = true;
	flow_save(saver->flow);
}

static int restore(struct engine *engine, const char *path, uint64_t *taken_at, struct error *error)
{
	struct image *image = NULL;
	int rc = state_file_restore(path, engine_transform(engine), &image, error);
	if (rc == -ENOENT) {
		log_info("state: starting with nothing, since there is no %s yet", path);
		return 0;
	}
	if (rc != 0)
		return rc;
	*taken_at = image->taken_at;
	log_info("state: resuming from %s, of %s", path, text_date(image->taken_at).text);
	engine_restore(engine, image);
	image_destroy(image);
	return 0;
}

int saver_create(uv_loop_t *loop, const struct settings *settings, struct engine *engine,
		 struct saver **created, struct error *error)
{
	const struct setting_text *path = &settings->state_file;
	if (path->value == NULL)
		return 0;
	struct state_file *file = NULL;
	uint64_t taken_at = clock_wall();
	int rc = state_file_lock(path->value, &file, error);
	if (rc == 0)
		rc = restore(engine, path->value, &taken_at, error);
	const struct plan *plan = &engine_transform(engine)->plan;
	if (rc != 0 || (plan->remembering == NULL && !plan->keeps)) {
		if (rc == 0)
			log_warning("%s: no step remembers anything, so state.file is not written",
				    path->origin);
		state_file_unlock(file);
		return rc;
	}
	struct saver *saver = *created = memory_alloc(1, sizeof(*saver));
	*saver = (struct saver){
		loop,        settings, engine, .file_taken_at = taken_at, .work.data = saver,
		.file = file};
	return 0;
}

void saver_start(struct saver *saver, struct flow *flow)
{
	if (saver == NULL || saver->settings->state_interval == 0)
		return;
	saver->flow = flow;
	saver->timer = handle_timer(saver->loop, saver);
	uint64_t interval = handle_ms(saver->settings->state_interval);
	uv_timer_start(saver->timer, on_interval, interval, interval);
}

struct saver_totals saver_totals(const struct saver *saver)
{
	if (saver == NULL)
		return (struct saver_totals){0};
	uint64_t now = clock_wall();
	return (struct saver_totals){true, saver->saves, saver->failures,
				     now - MIN(now, saver->file_taken_at), saver->failure};
}

void saver_close(struct saver *saver, void (*closed)(void *context, const char *failure),
		 void *context)
{
	if (saver == NULL) {
		closed(context, NULL);
		return;
	}
	handle_close(saver->timer);
	saver->closed = closed;
	saver->context = context;
	proceed(saver);
}
