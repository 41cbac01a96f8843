#include "service/monitor.h"

#include <netdb.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bundle.h"
#include "base/handle.h"
#include "base/memory.h"
#include "compile/describe.h"
#include "engine/lookout.h"
#include "service/http.h"

#define MOST_CONNECTIONS 16
#define MOST_VIEWS 8
#define WATCH_BYTES (640 * KIB)
#define LARGEST_RECORD (16 * MIB)
#define FORGET_MS 2000
#define SAMPLE_PATH "/sample/"

/* A step that some page is showing. */
struct view {
	struct watch *watch; /* NULL if it is free. */
	char name[128];
	size_t record_size;
	bool is_asked; /* Since the timer last looked. */
};

struct monitor {
	struct monitor_config config;
	struct http *http;
	uv_timer_t *timer;
	struct view views[MOST_VIEWS];
};

static bool names(const char *text, size_t length, const char *name)
{
	return strlen(name) == length && strncasecmp(text, name, length) == 0;
}

/* Leaves out the port, and an IPv6 address's brackets. */
static size_t find_host(const char **text)
{
	bool has_brackets = **text == '[';
	*text += has_brackets;
	return strcspn(*text, has_brackets ? "]" : ":");
}

/* Or another site could give its own name our address, and read the data through a browser. */
static bool is_our_host(const struct monitor *self, const struct http_exchange *exchange)
{
	const char *host = exchange->host != NULL ? exchange->host : "";
	const size_t length = find_host(&host);
	const char *listen = self->config.settings->monitor_listen.value;
	char configured[NI_MAXHOST], machine[NI_MAXHOST] = "", local[NI_MAXHOST] = "";
	int configured_length = (int)find_host(&listen);
	snprintf(configured, sizeof(configured), "%.*s", configured_length, listen);
	gethostname(machine, sizeof(machine) - 1);
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	if (getsockname(exchange->fd, (struct sockaddr *)&address, &size) == 0)
		getnameinfo((struct sockaddr *)&address, size, local, sizeof(local), NULL, 0,
			    NI_NUMERICHOST);
	const char *const ours[] = {
		"localhost", "127.0.0.1", "::1",
		configured,  machine,     strncmp(local, "::ffff:", 7) == 0 ? local + 7 : local};
	for (size_t i = 0; length > 0 && i < ARRAY_LENGTH(ours); i++) {
		if (names(host, length, ours[i]))
			return true;
	}
	return false;
}

static void close_view(struct monitor *self, struct view *view)
{
	lookout_close(engine_lookout(self->config.engine), view->watch);
	view->watch = NULL;
}

static void on_timer(uv_timer_t *timer)
{
	struct monitor *self = timer->data;
	bool has_any = false;
	for (struct view *view = self->views; view < self->views + MOST_VIEWS; view++) {
		if (!view->is_asked)
			close_view(self, view);
		view->is_asked = false;
		has_any |= view->watch != NULL;
	}
	if (!has_any)
		uv_timer_stop(timer);
}

static int find_view(struct monitor *self, const char *name, struct view **found,
		     struct error *error)
{
	struct view *vacant = NULL;
	for (*found = self->views; *found < self->views + MOST_VIEWS; ++*found) {
		if ((*found)->watch != NULL && strcmp((*found)->name, name) == 0)
			return 0;
		vacant = (*found)->watch == NULL ? *found : vacant;
	}
	if ((*found = vacant) == NULL)
		return error_set(error, EBUSY, "%d other steps are being shown", MOST_VIEWS);
	const struct layout *layout = NULL;
	struct engine *engine = self->config.engine;
	int rc = lookout_open(engine_lookout(engine), engine_transform(engine), name, WATCH_BYTES,
			      &vacant->watch, &layout, error);
	if (rc != 0)
		return rc;
	snprintf(vacant->name, sizeof(vacant->name), "%s", name);
	if ((vacant->record_size = layout->size) > LARGEST_RECORD) {
		close_view(self, vacant);
		return error_set(error, EINVAL, "a record of %s is too large to show",
				 text_size(layout->size).text);
	}
	if (!uv_is_active((uv_handle_t *)self->timer))
		uv_timer_start(self->timer, on_timer, FORGET_MS, FORGET_MS);
	return 0;
}

/* The number skipped, in 8 bytes, and then the records. */
static unsigned write_sample(struct monitor *self, struct http_exchange *exchange)
{
	struct view *view = NULL;
	struct error error;
	if (find_view(self, exchange->path + strlen(SAMPLE_PATH), &view, &error) != 0) {
		fprintf(exchange->body, "%s\n", error.text);
		return 404;
	}
	view->is_asked = true;
	struct sighting sighting = lookout_take(engine_lookout(self->config.engine), view->watch);
	fwrite(&sighting.skipped, sizeof(sighting.skipped), 1, exchange->body);
	fwrite(sighting.records, view->record_size, sighting.count, exchange->body);
	free(sighting.records);
	exchange->type = "application/octet-stream";
	return 200;
}

static unsigned write_json(json_t *value, struct http_exchange *exchange)
{
	json_dumpf(value, exchange->body, JSON_COMPACT);
	json_decref(value);
	exchange->type = "application/json";
	return 200;
}

static unsigned write_file(struct http_exchange *exchange)
{
	static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
					       {".css", "text/css; charset=utf-8"},
					       {".js", "text/javascript; charset=utf-8"},
					       {".svg", "image/svg+xml"}};
	const char *path = strcmp(exchange->path, "/") == 0 ? "/index.html" : exchange->path;
	const struct bundled_file *file = bundled_files;
	while (file->path != NULL &&
	       (strncmp(file->path, "page/", 5) != 0 || strcmp(file->path + 4, path) != 0))
		file++;
	if (file->path == NULL) {
		fputs("there is no such page\n", exchange->body);
		return 404;
	}
	for (size_t i = 0; i < ARRAY_LENGTH(types); i++)
		exchange->type =
			strcmp(strrchr(path, '.'), types[i][0]) == 0 ? types[i][1] : exchange->type;
	fwrite(file->bytes, 1, file->size, exchange->body);
	return 200;
}

static unsigned answer(void *context, struct http_exchange *exchange)
{
	struct monitor *self = context;
	const struct monitor_config *config = &self->config;
	if (!is_our_host(self, exchange)) {
		fputs("the Host header names another site; use the address of monitor.listen\n",
		      exchange->body);
		return 403;
	}
	if (strncmp(exchange->path, SAMPLE_PATH, strlen(SAMPLE_PATH)) == 0)
		return write_sample(self, exchange);
	if (strcmp(exchange->path, "/status") == 0)
		return write_json(config->status(config->context), exchange);
	if (strcmp(exchange->path, "/pipeline") == 0)
		return write_json(
			transform_describe_json(engine_transform(config->engine), config->settings),
			exchange);
	return write_file(exchange);
}

int monitor_create(const struct monitor_config *config, struct monitor **created,
		   struct error *error)
{
	struct monitor *self = memory_alloc(1, sizeof(*self));
	self->config = *config;
	self->timer = handle_timer(config->loop, self);
	const struct http_site site = {
		"monitor",        "/",    "the data", "text/plain; charset=utf-8",
		MOST_CONNECTIONS, answer, self};
	int rc = http_create(config->loop, &config->settings->monitor_listen, &site, &self->http,
			     error);
	if (rc == 0)
		*created = self;
	else
		monitor_destroy(self);
	return rc;
}

void monitor_destroy(struct monitor *monitor)
{
	if (monitor == NULL)
		return;
	http_destroy(monitor->http);
	for (size_t i = 0; i < MOST_VIEWS; i++)
		close_view(monitor, &monitor->views[i]);
	handle_close(monitor->timer);
	free(monitor);
}
