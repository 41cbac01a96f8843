#include "service/service.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"
#include "service/control.h"
#include "service/drain.h"
#include "service/http.h"
#include "service/reload.h"
#include "service/status.h"

#define TICK_MS 250
#define HISTORY 4 /* Ticks over which status gives its rates. */
#define IDLE_TICKS_BEFORE_TRIM 40

static const int signal_numbers[] = {SIGTERM, SIGINT, SIGHUP};

struct service {
	uv_loop_t loop;
	const struct settings *settings;
	struct pipeline *pipeline;
	struct engine *engine;
	struct reloader *reloader;
	struct control *control; /* Or NULL. */
	struct http *http;       /* Or NULL. */
	struct drain *drain;     /* NULL until it is stopping. */
	uv_signal_t *signals[ARRAY_LENGTH(signal_numbers)];
	uv_timer_t *ticker, *watchdog;

	struct snapshot history[HISTORY];
	uint64_t ticks, idle_ticks;
	uint64_t started_at, engine_moved_at;
	uint64_t reloads, failed_reloads;
	bool stopped, complete;
};

static const char *sickness(const struct service *service, uint64_t now)
{
	const struct engine_stats *stats = engine_stats(service->engine);
	if (stats->gpu_failed)
		return "the GPU has failed";
	/* The back ends stop a hung batch sooner than this. */
	uint64_t patience = 2 * service->settings->transform.timeout + NS_PER_S;
	if (stats->batches_in_flight > 0 && now - service->engine_moved_at > patience)
		return "the engine is stuck";
	return NULL;
}

static struct snapshot take_snapshot(void *context)
{
	struct service *service = context;
	const struct transform *transform = engine_transform(service->engine);
	uint64_t now = clock_now();
	return (struct snapshot){
		.taken_at = now,
		.started_at = service->started_at,
		.pipeline = pipeline_state(service->pipeline),
		.engine = *engine_stats(service->engine),
		.transform = transform->name,
		.in_size = transform->in_size,
		.out_size = transform->out_size,
		.reloads = service->reloads,
		.failed_reloads = service->failed_reloads,
		.draining = service->drain != NULL,
		.sickness = sickness(service, now),
	};
}

static json_t *on_status(void *context)
{
	struct service *service = context;
	struct snapshot now = take_snapshot(service);
	return status_create(&now, &service->history[service->ticks % HISTORY]);
}

static uint64_t request_reload(void *context)
{
	struct service *service = context;
	if (service->drain != NULL)
		return 0;
	sd_notify(0, "RELOADING=1");
	return reloader_request(service->reloader);
}

static void on_reloaded(void *context, uint64_t number, const char *failure)
{
	struct service *service = context;
	if (failure == NULL) {
		service->reloads++;
		log_info("reloaded %s", engine_transform(service->engine)->name);
	} else {
		service->failed_reloads++;
		log_error("reload refused, and nothing has changed: %s", failure);
	}
	if (service->drain == NULL)
		sd_notify(0, "READY=1");
	control_reloaded(service->control, number, failure);
}

static void on_drained(void *context, bool complete)
{
	struct service *service = context;
	service->stopped = true;
	service->complete = complete;
	uv_stop(&service->loop);
}

static void begin_drain(struct service *service)
{
	/* The unit's own time-out must not cut a longer drain_timeout short. */
	uint64_t allowance = service->settings->output.drain_timeout + 10 * NS_PER_S;
	sd_notifyf(0, "STOPPING=1\nSTATUS=draining\nEXTEND_TIMEOUT_USEC=%" PRIu64,
		   allowance / NS_PER_US);
	log_info("draining");
	service->drain = drain_start(&service->loop, service->pipeline, service->settings,
				     on_drained, service);
}

static void on_signal(uv_signal_t *signal, int number)
{
	struct service *service = signal->data;
	if (number == SIGHUP)
		request_reload(service);
	else if (service->drain == NULL)
		begin_drain(service);
	else
		drain_give_up(service->drain);
}

static void trim_memory(uv_work_t *work UNUSED)
{
	malloc_trim(0);
}

static void on_trimmed(uv_work_t *work, int status UNUSED)
{
	free(work);
}

static void on_tick(uv_timer_t *timer)
{
	struct service *service = timer->data;
	struct snapshot now = take_snapshot(service);
	const struct snapshot *last = &service->history[(service->ticks + HISTORY - 1) % HISTORY];
	if (now.engine.batches_in_flight == 0 || now.engine.batches != last->engine.batches)
		service->engine_moved_at = now.taken_at;
	/* malloc keeps what a burst needed, for the next one; a quiet daemon gives it back. */
	bool idle = now.pipeline.counters.messages_in == last->pipeline.counters.messages_in &&
		    now.pipeline.held_messages == 0;
	service->idle_ticks = idle ? service->idle_ticks + 1 : 0;
	if (service->idle_ticks == IDLE_TICKS_BEFORE_TRIM)
		uv_queue_work(&service->loop, memory_alloc(1, sizeof(uv_work_t)), trim_memory,
			      on_trimmed);
	service->history[service->ticks++ % HISTORY] = now;

	pipeline_review(service->pipeline);
	if (now.engine.gpu_failed && service->drain == NULL) {
		log_error(
			"only a new process can use the GPU again; the CPU finishes what is left");
		begin_drain(service);
	}
}

/* It shows that the loop is alive. The back ends watch over the transform themselves. */
static void on_watchdog(uv_timer_t *timer UNUSED)
{
	sd_notify(0, "WATCHDOG=1");
}

static void start_timers(struct service *service)
{
	service->started_at = service->engine_moved_at = clock_now();
	for (size_t i = 0; i < HISTORY; i++)
		service->history[i] = take_snapshot(service);
	service->ticker = handle_timer(&service->loop, service);
	uv_timer_start(service->ticker, on_tick, TICK_MS, TICK_MS);

	uint64_t watchdog_us = 0;
	if (sd_watchdog_enabled(0, &watchdog_us) > 0) {
		service->watchdog = handle_timer(&service->loop, service);
		uv_timer_start(service->watchdog, on_watchdog, 0,
			       handle_ms(watchdog_us * NS_PER_US / 3));
	}
}

/* Every peer is a descriptor, and two while draining. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
		return;
	limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, 65536));
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int open_control(struct service *service, struct error *error)
{
	struct admission *admission = pipeline_admission(service->pipeline);
	const struct control_handlers handlers = {
		.status = on_status,
		.reload = request_reload,
		.context = service,
		.regions = admission->regions,
		.instance = admission->instance,
	};
	int rc = control_create(&service->loop, service->settings, &handlers, &service->control,
				error);
	if (rc == 0)
		admission->control_path = control_socket_path(service->control);
	return rc;
}

static int start(struct service *service, const struct settings_source *source,
		 struct transform *transform, struct error *error)
{
	const struct settings *settings = service->settings;
	uv_loop_t *loop = &service->loop;
	int rc = pipeline_create(loop, settings, transform, &service->pipeline, error);
	if (rc != 0)
		return rc;
	service->engine = pipeline_engine(service->pipeline);
	service->reloader = reloader_create(&(struct reloader_config){
		loop, source, settings, service->engine, on_reloaded, service});

	/* From here a signal must not kill: the sockets are about to accept records. */
	for (size_t i = 0; i < ARRAY_LENGTH(signal_numbers); i++)
		service->signals[i] = handle_signal(loop, signal_numbers[i], on_signal, service);
	if (settings->metrics_listen.value != NULL)
		rc = http_create(loop, &settings->metrics_listen, take_snapshot, service,
				 &service->http, error);
	if (rc == 0 && settings->control_enabled)
		rc = open_control(service, error);
	return rc != 0 ? rc : pipeline_open(service->pipeline, error);
}

static void announce(const struct service *service)
{
	const struct engine_stats *stats = engine_stats(service->engine);
	const struct transform *transform = engine_transform(service->engine);
	if (stats->fallback != NULL)
		log_warning("using the CPU: %s", stats->fallback);
	log_info("ready: %s, %zu -> %zu bytes, back end %s (%s)", transform->name,
		 transform->in_size, transform->out_size, stats->backend, stats->description);
	sd_notifyf(0, "READY=1\nSTATUS=running on %s (%s)", stats->backend, stats->description);
}

static int conclude(struct service *service, struct error *error)
{
	struct counters counters = pipeline_state(service->pipeline).counters;
	uint64_t dropped = 0;
	for (size_t i = 0; i < DROP_REASON_COUNT; i++)
		dropped += counters.dropped[i];
	log_info("stopped: %" PRIu64 " records in, %" PRIu64 " out, %" PRIu64 " filtered, %" PRIu64
		 " dropped",
		 counters.records_in, counters.records_out, counters.records_filtered, dropped);
	return service->complete ? 0 : error_set(error, EIO, "exiting with records undelivered");
}

static void finish(struct service *service)
{
	/* A signal now finds nothing to do, and must not change the exit status. */
	for (size_t i = 0; i < ARRAY_LENGTH(signal_numbers); i++) {
		handle_close(service->signals[i]);
		signal(signal_numbers[i], SIG_IGN);
	}
	handle_close(service->ticker);
	http_destroy(service->http);
	if (service->pipeline != NULL)
		pipeline_close(service->pipeline);
	bool gpu_failed = service->engine != NULL && engine_stats(service->engine)->gpu_failed;
	/* A client takes its control connection's end to mean that nothing will write its memory.
	 */
	if (gpu_failed)
		pipeline_flush_rejects(service->pipeline);
	else
		engine_stop(service->engine);
	control_destroy(service->control);
	service->control = NULL;
	/* Other threads may be stuck in the driver, and exit would wait for them. */
	if (gpu_failed) {
		log_error("exiting because the GPU failed");
		_exit(EXIT_FAILURE);
	}
	reloader_destroy(service->reloader);
	drain_destroy(service->drain);
	pipeline_destroy(service->pipeline);
	handle_close(service->watchdog);
	handle_finish_loop(&service->loop);
}

int service_run(const struct settings_source *source, const struct settings *settings,
		struct transform *transform, struct error *error)
{
	struct service service = {.settings = settings};
	raise_descriptor_limit();
	REQUIRE(uv_loop_init(&service.loop) == 0);
	int rc = start(&service, source, transform, error);
	if (rc == 0) {
		start_timers(&service);
		announce(&service);
		while (!service.stopped)
			uv_run(&service.loop, UV_RUN_DEFAULT);
		rc = conclude(&service, error);
	}

	finish(&service);
	return rc;
}
