#include "io/nats/connection.h"

#include <errno.h>
#include <sodium/utils.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"

#define REQUEST_MS 2000
#define RECONNECT_MS 200
#define PING_MS 1500
#define WRITE_MS 5000
#define LARGEST_SECRET MIB

/* The reading thread of libnats 3.4 uses a subscription without holding a reference to it. So one
 * that has ended is freed only once that thread has begun a later message, or has ended too. */
struct retired {
	struct retired *next;
	natsSubscription *subscription;
	uint64_t messages; /* How many the thread had begun. */
};

static void free_retired(struct connection *self, uint64_t messages)
{
	for (struct retired **link = &self->retired, *own; (own = *link) != NULL;) {
		if (own->messages >= messages) {
			link = &own->next;
			continue;
		}
		*link = own->next;
		natsSubscription_Destroy(own->subscription);
		free(own);
	}
}

void connection_unsubscribe(struct connection *self, natsSubscription *subscription)
{
	if (subscription == NULL)
		return;
	natsSubscription_Unsubscribe(subscription);
	natsStatistics *statistics = NULL;
	uint64_t messages = 0;
	REQUIRE(natsStatistics_Create(&statistics) == NATS_OK);
	natsConnection_GetStats(self->nats, statistics);
	natsStatistics_GetCounts(statistics, &messages, NULL, NULL, NULL, NULL);
	natsStatistics_Destroy(statistics);

	struct retired *own = memory_alloc(1, sizeof(*own));
	pthread_mutex_lock(&self->retiring);
	free_retired(self, messages);
	*own = (struct retired){self->retired, subscription, messages};
	self->retired = own;
	pthread_mutex_unlock(&self->retiring);
}

/* By default libnats would print it. Whoever waits in vain looks it up. */
static void ignore_error(natsConnection *nats UNUSED, natsSubscription *subscription UNUSED,
			 natsStatus status UNUSED, void *context UNUSED)
{
}

static int blame_file(const struct setting_text *file, const char *what, struct error *error)
{
	return error_set(error, EINVAL, "%s: %s is not %s", file->origin, file->value, what);
}

static int read_secret(const struct setting_text *file, struct blob *secret, struct error *error)
{
	if (file_read(file->value, LARGEST_SECRET, secret, error) == 0)
		return 0;
	error_prefix(error, "%s", file->origin);
	return -EINVAL;
}

static void forget_secret(struct blob *secret)
{
	sodium_memzero(secret->data, secret->size);
	free(secret->data);
}

static int set_password(natsOptions *options, const struct broker_settings *settings,
			struct error *error)
{
	struct blob secret;
	int rc = read_secret(&settings->password_file, &secret, error);
	if (rc != 0)
		return rc;
	char *password = secret.data + (strncmp(secret.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
	bool is_text = strlen(secret.data) == secret.size;
	password[strcspn(password, "\r\n")] = '\0';
	if (!is_text || password[0] == '\0' ||
	    natsOptions_SetUserInfo(options, settings->user.value, password) != NATS_OK)
		rc = blame_file(&settings->password_file, "a password on one line of UTF-8", error);
	forget_secret(&secret);
	return rc;
}

/* libnats reads the file only once it has reached a server. */
static int set_credentials(natsOptions *options, const struct setting_text *file,
			   struct error *error)
{
	struct blob secret;
	int rc = read_secret(file, &secret, error);
	if (rc != 0)
		return rc;
	if (strstr(secret.data, "NATS USER JWT") == NULL ||
	    strstr(secret.data, "NKEY SEED") == NULL ||
	    natsOptions_SetUserCredentialsFromFiles(options, file->value, NULL) != NATS_OK)
		rc = blame_file(file, "a NATS credentials file, with a JWT and a seed", error);
	forget_secret(&secret);
	return rc;
}

static int set_secrets(natsOptions *options, const struct broker_settings *settings,
		       struct error *error)
{
	if (settings->tls_ca.value != NULL &&
	    natsOptions_LoadCATrustedCertificates(options, settings->tls_ca.value) != NATS_OK)
		return blame_file(&settings->tls_ca, "a readable PEM certificate", error);
	if (settings->tls_cert.value != NULL &&
	    natsOptions_LoadCertificatesChain(options, settings->tls_cert.value,
					      settings->tls_key.value) != NATS_OK)
		return blame_file(&settings->tls_cert,
				  "a readable PEM certificate whose key is in tls_key", error);
	int rc = settings->user.value != NULL ? set_password(options, settings, error) : 0;
	if (rc == 0 && settings->credentials_file.value != NULL)
		rc = set_credentials(options, &settings->credentials_file, error);
	return rc;
}

int connection_init(struct connection *self, const struct broker_config *config,
		    struct error *error)
{
	const struct broker_settings *settings = config->settings;
	const char *servers[SETTINGS_MAX_ENDPOINTS];
	bool secure = settings->tls_ca.value != NULL || settings->tls_cert.value != NULL;
	for (size_t i = 0; i < config->servers->count; i++) {
		servers[i] = config->servers->items[i].value;
		secure |= strncmp(servers[i], "tls:", 4) == 0;
	}
	self->first_server = config->servers->items->value;
	pthread_mutex_init(&self->connecting, NULL);
	pthread_mutex_init(&self->retiring, NULL);
	REQUIRE(natsOptions_Create(&self->options) == NATS_OK);
	natsOptions *options = self->options;
	natsOptions_SetServers(options, servers, (int)config->servers->count);
	natsOptions_SetName(options, "structpipe");
	natsOptions_SetMaxReconnect(options, -1);
	natsOptions_SetReconnectWait(options, RECONNECT_MS);
	natsOptions_SetPingInterval(options, PING_MS);
	natsOptions_SetWriteDeadline(options, WRITE_MS);
	natsOptions_SetFailRequestsOnDisconnect(options, true);
	natsOptions_SetSendAsap(options, true);
	natsOptions_SetErrorHandler(options, ignore_error, NULL);
	if (secure && natsOptions_SetSecure(options, true) != NATS_OK)
		return error_set(error, EINVAL, "this libnats was built without TLS");
	return set_secrets(options, settings, error);
}

void connection_finish(struct connection *self)
{
	natsConnection_Close(self->nats);
	free_retired(self, UINT64_MAX);
	jsCtx_Destroy(self->jetstream);
	natsConnection_Destroy(self->nats);
	natsOptions_Destroy(self->options);
	pthread_mutex_destroy(&self->connecting);
	pthread_mutex_destroy(&self->retiring);
}

static int explain_refusal(const struct connection *self, natsStatus status, struct error *error)
{
	const char *detail = nats_GetLastError(NULL);
	detail = detail == NULL ? "" : strstr(detail, "): ") ? strstr(detail, "): ") + 3 : detail;
	switch (status) {
	case NATS_CONNECTION_AUTH_FAILED:
		return error_set(error, EINVAL,
				 "the NATS server refuses our credentials; check user, "
				 "password_file and credentials_file");
	case NATS_SECURE_CONNECTION_REQUIRED:
		return error_set(error, EINVAL, "the NATS server requires TLS; use tls://");
	case NATS_SECURE_CONNECTION_WANTED:
		return error_set(error, EINVAL, "the NATS server does not offer TLS");
	case NATS_SSL_ERROR:
		return error_set(error, EINVAL,
				 "TLS with the NATS server failed (%s); check tls_ca and tls_cert",
				 text_escape(detail, strlen(detail)).text);
	default:
		return error_set(error, EAGAIN, "no NATS server answers at %s (%s)",
				 self->first_server, natsStatus_GetText(status));
	}
}

static int connect_first(struct connection *self, struct error *error)
{
	if (pthread_mutex_trylock(&self->connecting) != 0)
		return explain_refusal(self, NATS_NO_SERVER, error);
	natsConnection *nats = NULL;
	natsStatus status =
		self->nats == NULL ? natsConnection_Connect(&nats, self->options) : NATS_OK;
	if (nats != NULL) {
		REQUIRE(natsConnection_JetStream(&self->jetstream, nats,
						 &(jsOptions){.Wait = REQUEST_MS}) == NATS_OK);
		self->nats = nats;
	}
	pthread_mutex_unlock(&self->connecting);
	return status == NATS_OK ? 0 : explain_refusal(self, status, error);
}

int connection_require(struct connection *self, struct error *error)
{
	if (self->interrupted)
		return error_set(error, ECANCELED, "the connection to NATS is closed");
	int rc = self->nats == NULL ? connect_first(self, error) : 0;
	natsConnStatus status =
		rc == 0 ? natsConnection_Status(self->nats) : NATS_CONN_STATUS_CLOSED;
	if (rc != 0 || status == NATS_CONN_STATUS_CONNECTED)
		return rc;
	if (status != NATS_CONN_STATUS_CLOSED || self->interrupted)
		return explain_refusal(self, NATS_CONNECTION_DISCONNECTED, error);
	/* libnats gives up only when a server has turned it away. */
	const char *cause = "";
	natsConnection_GetLastError(self->nats, &cause);
	return error_set(error, EINVAL, "the NATS server has closed the connection: %s",
			 text_escape(cause, strlen(cause)).text);
}

void connection_interrupt(struct connection *self)
{
	self->interrupted = true;
	natsConnection_Close(self->nats);
}

int connection_check(struct connection *self, natsStatus status, const char *name,
		     struct error *error)
{
	if (status == NATS_OK)
		return 0;
	const char *cause = "";
	if (status == NATS_TIMEOUT &&
	    natsConnection_GetLastError(self->nats, &cause) == NATS_NOT_PERMITTED)
		return error_set(error, EINVAL, "the NATS server says: %s",
				 text_escape(cause, strlen(cause)).text);
	if (status == NATS_MAX_PAYLOAD)
		return error_set(error, EINVAL, "%s: a message is over the server's max_payload",
				 name);
	return error_set(error, EAGAIN, "%s: JetStream does not answer (%s)", name,
			 natsStatus_GetText(status));
}

static int code_of(const json_t *failure)
{
	switch ((int)json_get_number(failure, "err_code")) {
	case JS_NO_MESSAGE:
		return ENOENT;
	case 10071: /* The wrong last sequence, in two forms. */
	case 10164:
		return ESTALE;
	case 10005: /* Too few servers are up. */
	case 10014: /* No such consumer. */
	case 10059: /* No such stream, which a server also says as it starts. */
		return EAGAIN;
	case 10065: /* Another stream has some of these subjects, and may just have been made. */
		return EBADMSG;
	case 10039: /* JetStream is not enabled for the account. */
	case 10052: /* The stream's configuration is invalid. */
	case 10074: /* There are replicas, and no cluster. */
		return EINVAL;
	default:
		return json_get_number(failure, "code") >= 500 ? EAGAIN : EINVAL;
	}
}

int connection_read_reply(natsMsg *message, const char *name, json_t **reply, struct error *error)
{
	/* The server's numbers go up to 2^64, which Jansson refuses as integers. */
	json_t *body = json_loadb(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message),
				  JSON_DECODE_INT_AS_REAL, NULL);
	natsMsg_Destroy(message);
	const json_t *failure = json_object_get(body, "error");
	const char *cause = json_get_text(failure, "description");
	int rc = 0;
	if (body == NULL)
		rc = error_set(error, EAGAIN, "%s: something other than JetStream answers", name);
	else if (failure != NULL)
		rc = error_set(error, code_of(failure), "%s: JetStream says: %s", name,
			       text_escape(cause, strlen(cause)).text);
	if (rc == 0 && reply != NULL)
		*reply = body;
	else
		json_decref(body);
	return rc;
}

int connection_ask(struct connection *self, const char *verb, const char *name, json_t *request,
		   json_t **reply, struct error *error)
{
	char *subject = memory_printf("$JS.API.%s%s%s", verb, name ? "." : "", name ? name : "");
	char *text = request != NULL ? json_dumps(request, JSON_COMPACT) : NULL;
	json_decref(request);
	name = name != NULL ? name : self->first_server;
	natsMsg *message = NULL;
	int rc = connection_require(self, error);
	if (rc == 0)
		rc = connection_check(self,
				      natsConnection_RequestString(&message, self->nats, subject,
								   text, REQUEST_MS),
				      name, error);
	free(text);
	free(subject);
	return rc != 0 ? rc : connection_read_reply(message, name, reply, error);
}
