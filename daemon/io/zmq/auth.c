#include "io/zmq/auth.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "base/handle.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/zmq/keys.h"
#include "io/zmq/transport.h"
#include "io/zmq/zmq_util.h"

enum request_frame {
	VERSION,
	ID,
	DOMAIN,
	ADDRESS,
	ROUTING_ID,
	MECHANISM,
	CLIENT_KEY,
	FRAME_COUNT
};

struct auth {
	void *handler;
	uv_poll_t *poll;
	const char *side;
	struct key_list allowed;
	struct log_limit limit;
};

static bool frame_is(zmq_msg_t *frame, const char *text)
{
	return zmq_msg_size(frame) == strlen(text) &&
	       memcmp(zmq_msg_data(frame), text, strlen(text)) == 0;
}

static bool is_allowed(struct auth *auth, zmq_msg_t *request)
{
	if (!frame_is(&request[MECHANISM], "CURVE") ||
	    zmq_msg_size(&request[CLIENT_KEY]) != KEY_SIZE)
		return false;
	struct key key;
	zmq_z85_encode(key.text, zmq_msg_data(&request[CLIENT_KEY]), KEY_SIZE);
	for (size_t i = 0; i < auth->allowed.count; i++) {
		if (strcmp(auth->allowed.keys[i].text, key.text) == 0)
			return true;
	}
	zmq_msg_t *address = &request[ADDRESS];
	log_limited(&auth->limit, "%s: refused %s, whose key %s is not in %s.allowed_keys",
		    auth->side, text_escape(zmq_msg_data(address), zmq_msg_size(address)).text,
		    key.text, auth->side);
	return false;
}

static void answer(struct auth *auth)
{
	zmq_msg_t request[FRAME_COUNT];
	for (size_t i = 0; i < FRAME_COUNT; i++)
		zmq_msg_init(&request[i]);
	for (size_t i = 0;
	     zmq_util_receive(auth->handler, &request[i]) && zmq_msg_more(&request[i]);)
		i = MIN(i + 1, FRAME_COUNT - 1);

	const char *status = is_allowed(auth, request) ? "200" : "400";
	zmq_util_send_bytes(auth->handler, "1.0", 3, true);
	zmq_util_send(auth->handler, &request[ID], true);
	zmq_util_send_bytes(auth->handler, status, 3, true);
	/* The status text, the user id and the metadata are empty. */
	for (int left = 2; left >= 0; left--)
		zmq_util_send_bytes(auth->handler, "", 0, left > 0);
	for (size_t i = 0; i < FRAME_COUNT; i++)
		zmq_msg_close(&request[i]);
}

static void on_readable(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
	struct auth *auth = poll->data;
	while (zmq_util_get(auth->handler, ZMQ_EVENTS) & ZMQ_POLLIN)
		answer(auth);
}

void auth_destroy(struct auth *auth)
{
	if (auth == NULL)
		return;
	handle_close(auth->poll);
	zmq_close(auth->handler);
	free(auth->allowed.keys);
	free(auth);
}

static int read_keys(const struct socket_settings *settings, struct key *secret,
		     struct key_list *allowed, struct error *error)
{
	const struct setting_text *file = &settings->secret_key;
	int rc = zmq_has("curve") ? keys_read_one(file->value, secret, error)
				  : error_set(error, EINVAL, "this libzmq was built without CURVE");
	for (size_t i = 0; rc == 0 && i < settings->allowed_keys.count; i++) {
		file = &settings->allowed_keys.items[i];
		rc = keys_read(file->value, allowed, error);
	}
	if (rc == 0)
		return 0;
	error_prefix(error, "%s", file->origin);
	return -EINVAL;
}

int socket_digest_keys(const struct socket_settings *settings, uint64_t *digest,
		       struct error *error)
{
	struct key secret = {0};
	struct key_list allowed = {0};
	int rc = settings->secret_key.value ? read_keys(settings, &secret, &allowed, error) : 0;
	*digest = 31 * text_hash(secret.text, KEY_TEXT_SIZE);
	for (size_t i = 0; i < allowed.count; i++)
		*digest += text_hash(allowed.keys[i].text, KEY_TEXT_SIZE);
	explicit_bzero(&secret, sizeof(secret));
	free(allowed.keys);
	return rc;
}

int auth_create(uv_loop_t *loop, void *context, void *socket, const char *side,
		const struct socket_settings *settings, struct auth **created, struct error *error)
{
	struct key secret;
	struct key_list allowed = {0};
	int rc = read_keys(settings, &secret, &allowed, error);
	if (rc != 0) {
		free(allowed.keys);
		return rc;
	}
	zmq_util_set(socket, ZMQ_CURVE_SERVER, 1);
	zmq_util_set_bytes(socket, ZMQ_CURVE_SECRETKEY, secret.text, sizeof(secret.text));
	zmq_util_set_bytes(socket, ZMQ_ZAP_DOMAIN, side, strlen(side));
	explicit_bzero(&secret, sizeof(secret));

	struct auth *auth = *created = memory_alloc(1, sizeof(*auth));
	*auth = (struct auth){zmq_util_socket(context, ZMQ_REP), .side = side, .allowed = allowed};
	REQUIRE(zmq_bind(auth->handler, "inproc://zeromq.zap.01") == 0);
	auth->poll = handle_poll(loop, zmq_util_get(auth->handler, ZMQ_FD), on_readable, auth);
	on_readable(auth->poll, 0, 0);
	return 0;
}
