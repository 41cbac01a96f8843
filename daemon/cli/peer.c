#include "cli/peer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/ask.h"
#include "settings/settings_value.h"

#define ASK_TIMEOUT (2 * NS_PER_S)

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* Nobody can connect to a wildcard, and libzmq binds to no host name. */
static char *other_end(const char *endpoint)
{
	static const char *const hosts[][2] = {
		{"tcp://*:", "tcp://127.0.0.1:"},         {"tcp://0.0.0.0:", "tcp://127.0.0.1:"},
		{"tcp://localhost:", "tcp://127.0.0.1:"}, {"tcp://lo:", "tcp://127.0.0.1:"},
		{"tcp://[::]:", "tcp://[::1]:"},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(hosts); i++)
		if (starts_with(endpoint, hosts[i][0]))
			return memory_printf("%s%s", hosts[i][1], endpoint + strlen(hosts[i][0]));
	return memory_strdup(endpoint);
}

static int find_endpoints(struct peer *peer, const struct cli *cli,
			  const struct socket_settings *side, struct error *error)
{
	const struct setting_list *given = cli_option_all(cli, "endpoint");
	bool daemon_binds = side->bind.count > 0;
	peer->endpoints = memory_alloc(given->count + 2, sizeof(*peer->endpoints));
	*(daemon_binds ? &peer->connect : &peer->bind) = (const char *const *)peer->endpoints;
	for (size_t i = 0; i < given->count; i++) {
		int rc = value_parse_endpoint(given->items[i].value, NULL, &peer->endpoints[i],
					      error);
		if (rc == 0 && starts_with(peer->endpoints[i], "udp:"))
			rc = error_set(error, EINVAL, "the settings are those of a ZeroMQ socket");
		if (rc != 0) {
			error_prefix(error, "--endpoint %s", given->items[i].value);
			return rc;
		}
	}
	if (given->count > 0)
		return 0;
	/* Several connections to one daemon would reorder messages, or repeat them. */
	const struct setting_text *first = settings_first_endpoint(side);
	const char *port = strrchr(first->value, ':');
	if (starts_with(first->value, "tcp://") &&
	    (strcmp(port, ":*") == 0 || strcmp(port, ":0") == 0))
		return error_set(
			error, EINVAL,
			"%s: %s leaves the port to the system; give --endpoint with the one "
			"in the daemon's log",
			first->origin, first->value);
	peer->endpoints[0] = other_end(first->value);
	return 0;
}

static int derive_server_key(struct peer *peer, const char *secret_path, struct error *error)
{
	struct key secret;
	if (keys_read_one(secret_path, &secret, error) == 0 &&
	    zmq_curve_public(peer->server_key.text, secret.text) == 0)
		return 0;
	return error_set(error, EINVAL,
			 "the daemon uses CURVE; give its public key with --server-key");
}

static int find_keys(struct peer *peer, const struct cli *cli, const struct socket_settings *side,
		     struct error *error)
{
	const char *server = cli_option(cli, "server-key");
	const char *secret = cli_option(cli, "secret-key");
	if (server == NULL && side->secret_key.value == NULL)
		return secret == NULL ? 0
				      : error_set(error, EINVAL, "--secret-key needs --server-key");
	if (secret == NULL && side->allowed_keys.count > 0)
		return error_set(error, EINVAL,
				 "the daemon admits only its allowed_keys; give --secret-key");
	peer->curve.server_key = peer->server_key.text;
	int rc = server != NULL ? keys_read_one(server, &peer->server_key, error)
				: derive_server_key(peer, side->secret_key.value, error);
	if (rc != 0 || secret == NULL)
		return rc;
	peer->curve.secret_key = peer->secret_key.text;
	return keys_read_one(secret, &peer->secret_key, error);
}

int peer_init(struct peer *peer, const struct cli *cli, const struct socket_settings *side,
	      struct error *error)
{
	bool publishes = side->kind == SOCKET_SUB || side->kind == SOCKET_PUB;
	*peer = (struct peer){.pattern = publishes ? STRUCTPIPE_PUB_SUB : STRUCTPIPE_PUSH_PULL};
	int rc = find_endpoints(peer, cli, side, error);
	if (rc == 0)
		rc = find_keys(peer, cli, side, error);
	/* ZeroMQ waits in silence for a daemon that is not there. */
	for (size_t i = 0; rc == 0 && peer->endpoints[i] != NULL; i++)
		log_info("%s %s", peer->connect != NULL ? "connecting to" : "listening on",
			 peer->endpoints[i]);
	return rc;
}

void peer_finish(struct peer *peer)
{
	for (char **endpoint = peer->endpoints; endpoint != NULL && *endpoint != NULL; endpoint++)
		free(*endpoint);
	free((void *)peer->endpoints);
}

char *peer_ask_announcement(const struct cli *cli, const char *name,
			    const struct socket_settings *side)
{
	json_t *reply = NULL;
	struct error ignored;
	if (cli_option_all(cli, "endpoint")->count > 0 ||
	    ask_daemon(&cli->settings, "status", ASK_TIMEOUT, &reply, &ignored) != 0)
		return NULL;
	const json_t *socket = json_object_get(json_object_get(reply, "sockets"), name);
	bool ours = strcmp(json_get_text(socket, "endpoint"),
			   settings_first_endpoint(side)->value) == 0;
	char *text = ours ? memory_strdup(json_get_text(socket, "announcement")) : NULL;
	json_decref(reply);
	return text;
}

int peer_mismatch(const char *name, const char *cause, struct error *error)
{
	return error_set(error, EPROTO,
			 "the daemon's %s has another layout: %s; restart the daemon if its "
			 "transform has changed, or add --set %s.check_layout=false",
			 name, cause, name);
}

int peer_check(int rc, const struct structpipe_error *cause, struct error *error)
{
	if (rc != 0)
		error_format(error, "%s", cause->message);
	return rc;
}
