#include "settings/settings_rules.h"
#include "settings/settings_brokers.h"

#include <errno.h>
#include <string.h>

static const struct key_use *use_of(const struct key_use *uses, const char *section,
				    const char *name)
{
	return &uses[settings_key_named(section, name) - settings_keys];
}

static void store_default(struct settings *settings, const char *section, const char *name,
			  const char *value)
{
	const struct settings_key *key = settings_key_named(section, name);
	settings_key_store_default(key, settings_key_field(key, settings, 0), value);
}

static int check_socket(const char *section, const struct socket_settings *socket,
			struct error *error)
{
	size_t count = socket->bind.count + socket->connect.count;
	if (count > SETTINGS_MAX_ENDPOINTS)
		return error_set(error, E2BIG, "[%s] has %zu endpoints, and the limit is %d",
				 section, count, SETTINGS_MAX_ENDPOINTS);
	if (socket->secret_key.value != NULL && socket->allowed_keys.count == 0)
		return error_set(error, EINVAL, "%s: %s.secret_key needs %s.allowed_keys",
				 socket->secret_key.origin, section, section);
	if (socket->secret_key.value == NULL && socket->allowed_keys.count > 0)
		return error_set(error, EINVAL, "%s: %s.allowed_keys needs %s.secret_key",
				 socket->allowed_keys.items[0].origin, section, section);
	return 0;
}

/* NULL after the last. */
static const struct setting_text *endpoint_at(const struct socket_settings *socket, size_t index)
{
	if (index < socket->bind.count)
		return &socket->bind.items[index];
	index -= socket->bind.count;
	return index < socket->connect.count ? &socket->connect.items[index] : NULL;
}

static enum transport transport_of(const struct setting_text *endpoint)
{
	if (endpoint != NULL && value_is_nats(endpoint->value))
		return TRANSPORT_NATS;
	return endpoint != NULL && strncmp(endpoint->value, "udp:", 4) == 0 ? TRANSPORT_UDP
									    : TRANSPORT_SOCKET;
}

static int find_transport(const struct socket_settings *socket, enum transport *transport,
			  struct error *error)
{
	const struct setting_text *first = endpoint_at(socket, 0), *other = NULL;
	*transport = transport_of(first);
	for (size_t i = 1; (other = endpoint_at(socket, i)) != NULL; i++) {
		if (transport_of(other) != *transport)
			return error_set(
				error, EINVAL,
				"%s: %s does not go with %s (%s), which is of another kind",
				other->origin, other->value, first->value, first->origin);
	}
	return 0;
}

static bool is_unset(const struct settings_key *key, void *field)
{
	return key->type >= KEY_TEXT && settings_key_texts(key, field).count == 0;
}

/* Fails for a key that the transport has no use for. But where --set has chosen the transport, the
 * file's keys for another go back to their defaults, unless that would drop a protection. */
static int settle_transport_keys(struct settings *settings, const char *section, size_t index,
				 const struct key_use *uses, struct error *error)
{
	bool is_input = strcmp(section, "input") == 0;
	const struct setting_text *endpoint = endpoint_at(
		is_input ? &settings->input.socket : &settings->outputs[index].socket, 0);
	bool chosen = use_of(uses, section, "bind")->overridden ||
		      use_of(uses, section, "connect")->overridden;
	for (size_t i = 0; endpoint != NULL && i < settings_key_count; i++) {
		const struct settings_key *key = &settings_keys[i];
		if (uses[i].origin == NULL || strcmp(key->section, section) != 0 ||
		    key->transports == 0 || (key->transports >> transport_of(endpoint) & 1))
			continue;
		void *field = settings_key_field(key, settings, index);
		if (is_unset(key, field))
			continue;
		if (!chosen || uses[i].overridden || key->type == KEY_SECRET ||
		    key->type == KEY_ENDPOINT)
			return error_set(error, EINVAL, "%s: %s.%s does not go with %s (%s)",
					 uses[i].origin,
					 is_input ? section : settings->outputs[index].section,
					 key->name, endpoint->value, endpoint->origin);
		settings_key_clear(key, field);
		if (key->fallback != NULL)
			settings_key_store_default(key, field, key->fallback);
	}
	return 0;
}

static int settle_input(struct settings *settings, const struct key_use *uses, struct error *error)
{
	struct input_settings *input = &settings->input;
	if (settings_first_endpoint(&input->socket) == NULL)
		store_default(settings, "input", "bind", "tcp://127.0.0.1:5555");
	int rc = find_transport(&input->socket, &input->transport, error);
	if (rc == 0)
		rc = settle_transport_keys(settings, "input", 0, uses, error);
	if (rc != 0)
		return rc;
	if (input->subscribe.count > 0 && input->socket.kind != SOCKET_SUB)
		return error_set(error, EINVAL, "%s: input.subscribe needs input.socket = sub",
				 input->subscribe.items[0].origin);
	if (input->params_frame != SETTING_NO_FRAME && input->params_frame == input->payload_frame)
		return error_set(
			error, EINVAL,
			"%s: input.params_frame and input.payload_frame are the same frame",
			use_of(uses, "input", "params_frame")->origin);
	return check_socket("input", &input->socket, error);
}

/* Fails if the user set this key of an output, which is of a kind that has no use for it. */
static int check_key_applies(const struct settings *settings, size_t index,
			     const struct settings_key *key, const char *origin,
			     struct error *error)
{
	const struct output_settings *output = &settings->outputs[index];
	bool shared = strcmp(key->name, "drain_timeout") == 0;
	if (shared && index > 0)
		return error_set(error, EINVAL,
				 "%s: %s.drain_timeout cannot be set; output.drain_timeout covers "
				 "every output",
				 origin, output->section);
	if (!shared && index == 0 && settings->input.socket.kind == SOCKET_ROUTER)
		return error_set(error, EINVAL,
				 "%s: output.%s does not go with input.socket = router, "
				 "whose results go back to the sender",
				 origin, key->name);
	bool for_files = key->transports == 0 || (key->transports >> TRANSPORT_FILE & 1);
	if (!for_files && output->file.value != NULL &&
	    !is_unset(key, settings_key_field(key, settings, index)))
		return error_set(error, EINVAL,
				 "%s: %s.%s is for a socket, and does not go with %s.file (%s)",
				 origin, output->section, key->name, output->section,
				 output->file.origin);
	return 0;
}

static bool goes_nowhere(const struct output_settings *output)
{
	return output->file.value == NULL && settings_first_endpoint(&output->socket) == NULL;
}

int settings_check_destinations(const struct settings *settings, struct error *error)
{
	for (size_t i = 1; i < settings->output_count; i++) {
		const struct output_settings *output = &settings->outputs[i];
		if (goes_nowhere(output))
			return error_set(error, EINVAL, "%s: [%s] needs bind, connect or file",
					 output->origin, output->section);
	}
	return 0;
}

static int settle_output(struct settings *settings, size_t index, const struct key_use *uses,
			 struct error *error)
{
	struct output_settings *output = &settings->outputs[index];
	for (size_t i = 0; i < settings_key_count; i++) {
		if (uses[i].origin == NULL || !settings_key_of_output(&settings_keys[i]))
			continue;
		int rc = check_key_applies(settings, index, &settings_keys[i], uses[i].origin,
					   error);
		if (rc != 0)
			return rc;
	}
	if (!output->enabled)
		return error_set(error, EINVAL, "%s: only an [output.NAME] can be turned off",
				 use_of(uses, "output", "enabled")->origin);
	if (output->consumers > 1 && output->when_full != WHEN_FULL_BLOCK)
		return error_set(error, EINVAL, "%s: %s.consumers needs %s.when_full = block",
				 use_of(uses, "output", "consumers")->origin, output->section,
				 output->section);
	if (index == 0 && goes_nowhere(output) && settings->input.socket.kind != SOCKET_ROUTER)
		store_default(settings, "output", "bind", "tcp://127.0.0.1:5556");
	int rc = find_transport(&output->socket, &output->transport, error);
	if (rc == 0 && output->transport == TRANSPORT_UDP)
		return error_set(error, EINVAL, "%s: [%s] cannot use %s: UDP is only an input",
				 endpoint_at(&output->socket, 0)->origin, output->section,
				 endpoint_at(&output->socket, 0)->value);
	if (output->file.value != NULL)
		output->transport = TRANSPORT_FILE;
	if (rc == 0)
		rc = settle_transport_keys(settings, "output", index, uses, error);
	return rc != 0 ? rc : check_socket(output->section, &output->socket, error);
}

/* An output's endpoints and its file, by number; NULL after the last. */
static const struct setting_text *destination(const struct output_settings *output, size_t index)
{
	if (output->file.value != NULL)
		return index == 0 ? &output->file : NULL;
	if (output->transport == TRANSPORT_NATS)
		return index == 0 && output->broker.subject.value != NULL ? &output->broker.subject
									  : NULL;
	return endpoint_at(&output->socket, index);
}

/* Each bind to such an endpoint gets a place of its own. */
static bool is_wildcard(const char *endpoint)
{
	const char *port = strncmp(endpoint, "tcp://", 6) == 0 ? strrchr(endpoint, ':') : "";
	return strcmp(port, ":*") == 0 || strcmp(port, ":0") == 0 ||
	       strcmp(endpoint, "ipc://*") == 0;
}

static int check_apart(const struct output_settings *earlier, const struct output_settings *later,
		       struct error *error)
{
	const struct setting_text *ours, *theirs;
	for (size_t i = 0; (ours = destination(later, i)) != NULL; i++) {
		for (size_t k = 0; (theirs = destination(earlier, k)) != NULL; k++) {
			if (strcmp(ours->value, theirs->value) == 0 && !is_wildcard(ours->value))
				return error_set(error, EINVAL,
						 "%s: [%s] cannot share %s with [%s] (%s)",
						 ours->origin, later->section, ours->value,
						 earlier->section, theirs->origin);
		}
	}
	return 0;
}

static int settle_transform(struct settings *settings, const struct key_use *uses,
			    struct error *error)
{
	struct transform_settings *transform = &settings->transform;
	if (transform->compiler.value == NULL)
		store_default(settings, "transform", "compiler", "cc");
	if (transform->name.value == NULL && transform->file.value == NULL)
		store_default(settings, "transform", "name", "kinematics");
	if (transform->name.value == NULL || transform->file.value == NULL)
		return 0;
	bool name_wins = use_of(uses, "transform", "name")->overridden;
	if (name_wins == use_of(uses, "transform", "file")->overridden)
		return error_set(error, EINVAL,
				 "%s: transform.file and transform.name (%s) exclude each other",
				 transform->file.origin, transform->name.origin);
	const struct settings_key *loser =
		settings_key_named("transform", name_wins ? "file" : "name");
	settings_key_clear(loser, settings_key_field(loser, settings, 0));
	return 0;
}

int settings_apply_rules(struct settings *settings, const struct key_uses *uses,
			 struct error *error)
{
	int rc = settle_input(settings, uses->of_output[0], error);
	for (size_t i = 0; rc == 0 && i < settings->output_count; i++) {
		rc = settle_output(settings, i, uses->of_output[i], error);
		for (size_t k = 0; rc == 0 && k < i; k++)
			rc = check_apart(&settings->outputs[k], &settings->outputs[i], error);
	}
	if (rc == 0)
		rc = settings_brokers_settle(settings, error);
	return rc != 0 ? rc : settle_transform(settings, uses->of_output[0], error);
}
