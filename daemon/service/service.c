#include "service/service.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/log.h"
#include "compile/command.h"
#include "io/io.h"
#include "service/control.h"
#include "service/http.h"
#include "service/metrics.h"
#include "service/monitor.h"
#include "service/reload.h"
#include "service/saver.h"
#include "service/signals.h"
#include "service/status.h"

#define METRICS_CONNECTIONS 64
#define TICK_MS 250
#define HISTORY 4 /* Ticks over which status gives its rates. */
#define SLOW_DRAIN_NS (700 * NS_PER_MS)
#define IDLE_TICKS_BEFORE_TRIM 40
#define TICKS_BETWEEN_TRIMS 8
/* How long the exit waits, once the drain is over, for the disk and for other threads' work. */
#define DISK_PATIENCE_MS 5000
#define WORK_PATIENCE_MS 500
/* The exit waits for the last save however long that takes, and systemd for this long. */
#define SAVE_PATIENCE_NS (600 * NS_PER_S)

struct service {
	uv_loop_t loop;
	const struct settings *settings;
	char instance[17]; /* Names this run of the daemon. */
	struct engine *engine;
	struct regions *regions;
	struct rejects *rejects; /* Or NULL. */
	struct saver *saver;     /* Or NULL. */
	struct flow *flow;
	struct reloader *reloader;
	struct control *control; /* Or NULL. */
	struct http *http;       /* Or NULL. */
	struct monitor *monitor; /* Or NULL. */
	int signal_fd;
	uv_poll_t *signals;
	uv_timer_t *ticker, *watchdog, *exit_timer;
	const char *awaited; /* What the exit is waiting for. */
	uv_work_t trim;

	struct snapshot history[HISTORY];
	uint64_t ticks, idle_ticks;
	uint64_t started_at, engine_moved_at;
	uint64_t reloads, failed_reloads;
	uint64_t drain_began;
	bool trimming, draining, has_explained_drain, stopped;
	int rc; /* Once it has stopped. */
	struct error *error;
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
	struct snapshot snapshot = {
		.taken_at = now,
		.started_at = service->started_at,
		.shared_memory = regions_totals(service->regions),
		.engine = *engine_stats(service->engine),
		.transform = transform->name,
		.params_layout = transform->params_layout,
		.params = engine_params(service->engine),
		.in_size = transform->in_size,
		.out_size = output_layout(service->settings->outputs, transform)->size,
		.saver = saver_totals(service->saver),
		.reloads = service->reloads,
		.failed_reloads = service->failed_reloads,
		.draining = service->draining,
		.sickness = sickness(service, now),
	};
	snapshot.step_count = transform->has_steps ? transform->plan.group_count : 0;
	for (size_t i = 0; i < snapshot.step_count; i++)
		snapshot.steps[i] = snapshot_step(service->engine, i);
	flow_state(service->flow, &snapshot.flow);
	if (snapshot.sickness == NULL)
		snapshot.sickness = snapshot.flow.input.failure;
	for (size_t i = 0; snapshot.sickness == NULL && i < snapshot.flow.output_count; i++)
		snapshot.sickness = snapshot.flow.outputs[i].own.failure;
	return snapshot;
}

static json_t *on_status(void *context)
{
	struct service *service = context;
	struct snapshot now = take_snapshot(service);
	return status_create(&now, &service->history[service->ticks % HISTORY]);
}

static unsigned on_metrics(void *context, struct http_exchange *exchange)
{
	struct snapshot now = take_snapshot(context);
	return metrics_answer(&now, exchange);
}

static json_t *on_sockets(void *context)
{
	struct service *service = context;
	return flow_describe(service->flow);
}

static uint64_t request_reload(void *context, json_t *params)
{
	struct service *service = context;
	if (service->draining)
		return 0;
	if (params == NULL)
		sd_notify(0, "RELOADING=1");
	return reloader_request(service->reloader, params);
}

static void note_reload(struct service *service, const char *failure)
{
	if (failure == NULL) {
		service->reloads++;
		log_info("reloaded %s", engine_transform(service->engine)->name);
	} else {
		service->failed_reloads++;
		log_error("reload refused, and nothing has changed: %s", failure);
	}
	if (!service->draining)
		sd_notify(0, "READY=1");
}

static void on_reloaded(void *context, uint64_t number, const json_t *params, const char *failure)
{
	struct service *service = context;
	if (service->stopped)
		return;
	if (params == NULL) {
		note_reload(service, failure);
	} else if (failure == NULL) {
		char *text = json_dumps(params, 0);
		log_info("set %s", text_escape(text, strlen(text)).text);
		free(text);
	}
	control_reloaded(service->control, number, failure);
}

static void on_flow_ended(void *context, int rc, const struct error *error)
{
	struct service *service = context;
	service->stopped = true;
	service->rc = rc;
	*service->error = *error;
	uv_stop(&service->loop);
}

static void on_saved(void *context, struct image *image)
{
	struct service *service = context;
	if (service->draining)
		sd_notifyf(0, "EXTEND_TIMEOUT_USEC=%" PRIu64, SAVE_PATIENCE_NS / NS_PER_US);
	saver_take(service->saver, image);
}

static void begin_drain(struct service *service)
{
	/* The unit's own time-out must not cut a longer drain_timeout short. */
	uint64_t timeout = service->settings->outputs[0].drain_timeout;
	uint64_t allowance = timeout + 10 * NS_PER_S;
	sd_notifyf(0, "STOPPING=1\nSTATUS=draining\nEXTEND_TIMEOUT_USEC=%" PRIu64,
		   allowance / NS_PER_US);
	log_info("draining");
	service->draining = true;
	service->drain_began = clock_now();
	flow_drain(service->flow, timeout);
}

static void on_signal(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
	struct service *service = poll->data;
	unsigned char number = 0;
	if (read(service->signal_fd, &number, 1) != 1)
		return;
	if (number == SIGHUP)
		request_reload(service, NULL);
	else if (!service->draining)
		begin_drain(service);
	else
		flow_drain(service->flow, 0);
}

static void trim_memory(uv_work_t *work UNUSED)
{
	malloc_trim(0);
}

static void on_trimmed(uv_work_t *work, int status UNUSED)
{
	struct service *service = work->data;
	service->trimming = false;
}

/* malloc keeps what a burst needed, for the next one; a quiet daemon gives it back. It goes on
 * doing so, because connections and reloads free memory without any message. */
static void trim_if_idle(struct service *service, bool idle)
{
	service->idle_ticks = idle ? service->idle_ticks + 1 : 0;
	if (service->idle_ticks < IDLE_TICKS_BEFORE_TRIM ||
	    service->idle_ticks % TICKS_BETWEEN_TRIMS != 0 || service->trimming)
		return;
	service->trimming = true;
	service->trim.data = service;
	REQUIRE(uv_queue_work(&service->loop, &service->trim, trim_memory, on_trimmed) == 0);
}

/* Whoever is waiting for a stop or a restart should hear why it is slow. */
static void explain_drain(struct service *service, const struct snapshot *now)
{
	if (!service->draining || service->has_explained_drain ||
	    now->taken_at - service->drain_began < SLOW_DRAIN_NS)
		return;
	double timeout = clock_seconds(service->settings->outputs[0].drain_timeout);
	for (const struct flow_output_state *output = now->flow.outputs;
	     output < now->flow.outputs + now->flow.output_count; output++) {
		size_t records = output->held_records + output->own.unsent.records;
		if (records == 0)
			continue;
		const char *awaited = output->awaiting != NULL ? output->awaiting : "their way out";
		service->has_explained_drain = true;
		log_warning("%s%zu records are waiting for %s, so stopping may take "
			    "output.drain_timeout, "
			    "%g s; a second signal gives them up",
			    output_label(output->settings).text, records, awaited, timeout);
		sd_notifyf(0, "STATUS=draining: %zu records are waiting for %s, for up to %g s",
			   records, awaited, timeout);
	}
}

static void on_tick(uv_timer_t *timer)
{
	struct service *service = timer->data;
	struct snapshot now = take_snapshot(service);
	const struct snapshot *last = &service->history[(service->ticks + HISTORY - 1) % HISTORY];
	if (now.engine.batches_in_flight == 0 || now.engine.batches != last->engine.batches)
		service->engine_moved_at = now.taken_at;
	bool idle = now.flow.counters.messages == last->flow.counters.messages &&
		    now.flow.held_messages == 0;
	trim_if_idle(service, idle);
	service->history[service->ticks++ % HISTORY] = now;

	explain_drain(service, &now);
	flow_review(service->flow);
	if (now.engine.gpu_failed && !service->draining) {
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

	saver_start(service->saver, service->flow);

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

static int open_control(struct service *service, const struct settings_source *source,
			struct error *error)
{
	const struct control_handlers handlers = {
		.status = on_status,
		.sockets = on_sockets,
		.reload = request_reload,
		.context = service,
		.regions = service->regions,
		.engine = service->engine,
		.instance = service->instance,
		.source = source,
	};
	return control_create(&service->loop, service->settings, &handlers, &service->control,
			      error);
}

static int start(struct service *service, const struct settings_source *source, struct error *error)
{
	const struct settings *settings = service->settings;
	uv_loop_t *loop = &service->loop;
	uint64_t instance = 0;
	REQUIRE(getentropy(&instance, sizeof(instance)) == 0);
	snprintf(service->instance, sizeof(service->instance), "%016" PRIx64, instance);
	service->regions = regions_create(loop, service->engine, &settings->shared_memory);
	service->reloader = reloader_create(&(struct reloader_config){
		loop, source, settings, service->engine, on_reloaded, service});
	int rc = io_check(settings, engine_transform(service->engine), error);
	if (rc == 0 && settings->rejects_directory.value != NULL)
		rc = rejects_create(loop, settings, &service->rejects, error);
	if (rc == 0)
		rc = saver_create(loop, settings, service->engine, &service->saver, error);
	if (rc != 0)
		return rc;
	service->flow = flow_create(&(struct flow_config){
		loop, settings, service->engine, service->rejects, on_flow_ended, service,
		service->saver != NULL ? on_saved : NULL});

	/* From here a signal must not kill: the input is about to accept records. */
	service->signal_fd = signals_divert();
	service->signals = handle_poll(loop, service->signal_fd, on_signal, service);
	if (settings->metrics_listen.value != NULL)
		rc = http_create(loop, &settings->metrics_listen,
				 &(struct http_site){"metrics", "/metrics", "them", METRICS_TYPE,
						     METRICS_CONNECTIONS, on_metrics, service},
				 &service->http, error);
	if (rc == 0 && settings->monitor_listen.value != NULL)
		rc = monitor_create(&(struct monitor_config){loop, settings, service->engine,
							     on_status, service},
				    &service->monitor, error);
	if (rc == 0 && settings->control_enabled)
		rc = open_control(service, source, error);
	if (rc != 0)
		return rc;
	const char *control_path = service->control ? control_socket_path(service->control) : NULL;
	return io_open(&(struct io_config){service->flow, service->regions, service->instance,
					   control_path},
		       error);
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

static void log_totals(struct service *service)
{
	struct flow_state state;
	flow_state(service->flow, &state);
	const struct datagram_counts *datagrams = &state.input.datagrams;
	if (datagrams->received > 0)
		log_info("input: %" PRIu64 " datagrams received, %" PRIu64
			 " of them dropped; %" PRIu64 " lost in the kernel",
			 datagrams->received, datagrams->dropped, datagrams->lost);
	char rejected[80] = "";
	if (counters_rejected(&state.counters) > 0)
		snprintf(rejected, sizeof(rejected),
			 "; %" PRIu64 " of %" PRIu64 " messages rejected",
			 counters_rejected(&state.counters), state.counters.messages);
	for (size_t i = 0; i < state.output_count; i++) {
		const struct output_counters *counters = &state.outputs[i].counters;
		log_info("%sstopped: %" PRIu64 " records in, %" PRIu64 " out, %" PRIu64
			 " filtered, %" PRIu64 " dropped%s",
			 output_label(state.outputs[i].settings).text, state.counters.records,
			 counters->records, counters->records_filtered, counters_dropped(counters),
			 i == 0 ? rejected : "");
	}
}

/* Leaves the control connections to the kernel, which closes them when no thread is left. */
static void exit_now(bool complete)
{
	log_flush();
	_exit(complete ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void on_work_overdue(uv_timer_t *timer)
{
	struct service *service = timer->data;
	bool complete = service->rc == 0;
	log_write(complete ? LOG_LEVEL_WARNING : LOG_LEVEL_ERROR,
		  "exiting%s without waiting for %s", complete ? "" : " with records undelivered,",
		  service->awaited);
	exit_now(complete);
}

static void on_disk_overdue(uv_timer_t *timer UNUSED)
{
	log_error("exiting with rejected payloads unwritten: rejects.directory is too slow");
	exit_now(false);
}

static void limit_wait(struct service *service, uv_timer_cb overdue, uint64_t ms)
{
	uv_update_time(&service->loop);
	if (service->stopped)
		uv_timer_start(service->exit_timer, overdue, ms, 0);
}

/* Closing goes from begin_closing up this file, each step called when the one before is over. */
static void on_regions_closed(void *context)
{
	struct service *service = context;
	engine_destroy(service->engine);
	handle_close(service->watchdog);
	/* An output that was given up on may still be in a write, which keeps the loop running. */
	service->awaited = "the disk";
	if (service->rc != 0)
		limit_wait(service, on_work_overdue, DISK_PATIENCE_MS);
	uv_unref((uv_handle_t *)service->exit_timer);
}

static void on_reloader_closed(void *context)
{
	struct service *service = context;
	uv_timer_stop(service->exit_timer);
	regions_close(service->regions, on_regions_closed, service);
}

static void on_engine_stopped(void *context)
{
	struct service *service = context;
	/* A client takes its control connection's end to mean that nothing will write its memory.
	 */
	control_destroy(service->control);
	service->control = NULL;
	flow_destroy(service->flow);
	service->awaited = "a reload";
	limit_wait(service, on_work_overdue, WORK_PATIENCE_MS);
	reloader_close(service->reloader, on_reloader_closed);
}

static void on_rejects_closed(void *context)
{
	struct service *service = context;
	/* Other threads may be stuck in the driver. */
	if (engine_stats(service->engine)->gpu_failed) {
		log_error("exiting because the GPU failed");
		exit_now(false);
	}
	service->awaited = "the transform";
	limit_wait(service, on_work_overdue, WORK_PATIENCE_MS);
	engine_stop(service->engine, on_engine_stopped, service);
}

static void on_saver_closed(void *context, const char *failure)
{
	struct service *service = context;
	if (failure != NULL && service->rc == 0)
		service->rc = error_set(service->error, EIO, "exiting with the state unsaved");
	limit_wait(service, on_disk_overdue, DISK_PATIENCE_MS);
	rejects_close(service->rejects, on_rejects_closed, service);
}

static void begin_closing(struct service *service)
{
	handle_close(service->signals);
	handle_close(service->ticker);
	http_destroy(service->http);
	monitor_destroy(service->monitor);
	control_stop_listening(service->control);
	command_stop_all();
	flow_close(service->flow);
	service->exit_timer = handle_timer(&service->loop, service);
	saver_close(service->saver, on_saver_closed, service);
}

static int serve(struct service *service, const struct settings_source *source)
{
	int rc = start(service, source, service->error);
	if (rc != 0)
		return rc;
	start_timers(service);
	announce(service);
	uv_run(&service->loop, UV_RUN_DEFAULT);
	log_totals(service);
	return service->rc;
}

int service_run(const struct settings_source *source, const struct settings *settings,
		struct transform *transform, struct error *error)
{
	struct service service = {.settings = settings, .error = error};
	raise_descriptor_limit();
	REQUIRE(uv_loop_init(&service.loop) == 0);
	const struct engine_config config = {&service.loop, settings,
					     io_takes_params(&settings->input)};
	service.rc = engine_create(&config, transform, &service.engine, error);
	if (service.rc == 0) {
		service.rc = serve(&service, source);
		begin_closing(&service);
		uv_run(&service.loop, UV_RUN_DEFAULT);
		handle_close(service.exit_timer);
	}
	handle_finish_loop(&service.loop);
	return service.rc;
}
