#include "io/io.h"

#include <errno.h>

#include "base/text.h"
#include "flow/framing.h"
#include "io/file/file_output.h"
#include "io/udp/udp_input.h"
#include "io/zmq/transport.h"

bool io_takes_params(const struct input_settings *settings)
{
	return settings->params_frame != SETTING_NO_FRAME || settings->socket.kind == SOCKET_ROUTER;
}

int io_check_input(const struct input_settings *settings, const struct transform *transform,
		   struct error *error)
{
	const struct plan *plan = &transform->plan;
	if (settings->socket.kind == SOCKET_ROUTER && plan->remembering != NULL)
		return error_set(
			error, EINVAL,
			"%s: step %s %s, which outlives a message, and a router's client may "
			"send a message twice; use input.socket = pull",
			plan->remembering->place, plan->remembering->name, plan->remembered);
	struct framing framing = framing_of(settings, transform->in_size);
	if (settings->transport == TRANSPORT_UDP && settings->framing <= FRAMING_GNURADIO &&
	    framing_capacity(&framing, FRAMING_MAX_DATAGRAM) == 0)
		return error_set(
			error, EINVAL,
			"no datagram can hold a record of %zu bytes; let the first step take "
			"a smaller one, and a later step regroup those",
			transform->in_size);
	if (transform->in_size <= settings->max_message)
		return sequence_check(&settings->sequence, transform->in_layout, error);
	return error_set(error, EINVAL, "one record is larger than input.max_message, %s",
			 text_size(settings->max_message).text);
}

int io_read_secrets(const struct settings *settings, struct io_secrets *secrets,
		    struct error *error)
{
	int rc = socket_digest_keys(&settings->input.socket, &secrets->digests[0], error);
	for (size_t i = 0; rc == 0 && i < settings->output_count; i++)
		rc = socket_digest_keys(&settings->outputs[i].socket, &secrets->digests[1 + i],
					error);
	return rc;
}

static int open_output(struct flow *flow, struct input *input,
		       const struct output_settings *settings, struct error *error)
{
	bool replies = settings->name == NULL &&
		       flow_config(flow)->settings->input.socket.kind == SOCKET_ROUTER;
	struct output *output = NULL;
	int rc = 0;
	if (replies)
		output = socket_input_replies(input);
	else if (settings->file.value != NULL)
		rc = file_output_open(flow, settings, &output, error);
	else
		rc = socket_output_open(flow, settings, &output, error);
	if (rc == 0)
		flow_add_output(flow, output, settings);
	return rc;
}

int io_open(const struct io_config *config, struct error *error)
{
	const struct settings *settings = flow_config(config->flow)->settings;
	struct input *input = NULL;
	bool is_udp = settings->input.transport == TRANSPORT_UDP;
	int rc = is_udp ? udp_input_create(config->flow, &input, error)
			: socket_input_create(config, &input, error);
	if (rc != 0)
		return rc;
	for (size_t i = 0; rc == 0 && i < settings->output_count; i++)
		rc = open_output(config->flow, input, &settings->outputs[i], error);
	flow_start(config->flow, input);
	/* Last, so that nothing is accepted by a daemon that then cannot start. */
	if (rc != 0)
		return rc;
	return is_udp ? udp_input_listen(input, error) : socket_input_listen(input, error);
}
