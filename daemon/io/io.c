#include "io/io.h"

#include <errno.h>

#include "base/text.h"
#include "flow/framing.h"
#include "io/cluster/group.h"
#include "io/cluster/topic_output.h"
#include "io/file/file_output.h"
#include "io/udp/udp_input.h"
#include "io/zmq/transport.h"

bool io_takes_params(const struct input_settings *settings)
{
	return settings->params_frame != SETTING_NO_FRAME || settings->socket.kind == SOCKET_ROUTER;
}

static int check_input(const struct input_settings *settings, const struct transform *transform,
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

int io_check(const struct settings *settings, const struct transform *transform,
	     struct error *error)
{
	int rc = check_input(&settings->input, transform, error);
	if (rc == 0 && settings->input.transport == TRANSPORT_NATS)
		rc = group_check(transform, error);
	for (size_t i = 0; rc == 0 && i < settings->output_count; i++)
		rc = topic_output_check(&settings->outputs[i], transform, error);
	return rc;
}

static int try_broker(enum transport transport, const struct broker_config *config,
		      struct error *error)
{
	struct broker *broker = NULL;
	int rc = transport == TRANSPORT_NATS ? broker_create(config, &broker, error) : 0;
	broker_destroy(broker);
	return rc;
}

int io_check_brokers(const struct settings *settings, struct error *error)
{
	const struct input_settings *input = &settings->input;
	int rc = try_broker(
		input->transport,
		&(struct broker_config){"input", &input->socket.connect, &input->broker}, error);
	for (size_t i = 0; rc == 0 && i < settings->output_count; i++) {
		const struct output_settings *output = &settings->outputs[i];
		rc = try_broker(output->transport,
				&(struct broker_config){output->section, &output->socket.connect,
							&output->broker},
				error);
	}
	return rc;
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

static int open_output(struct flow *flow, struct input *input, size_t index, struct error *error)
{
	const struct settings *all = flow_config(flow)->settings;
	const struct output_settings *settings = &all->outputs[index];
	struct output *output = NULL;
	int rc = 0;
	if (index == 0 && all->input.socket.kind == SOCKET_ROUTER)
		output = socket_input_replies(input);
	else if (settings->transport == TRANSPORT_FILE)
		rc = file_output_open(flow, settings, &output, error);
	else if (settings->transport == TRANSPORT_NATS)
		rc = topic_output_open(flow, settings, &output, error);
	else
		rc = socket_output_open(flow, settings, &output, error);
	if (rc != 0)
		return rc;
	flow_add_output(flow, output, settings);
	if (settings->transport == TRANSPORT_NATS && all->input.transport == TRANSPORT_NATS)
		group_add_output(input, index, output);
	return 0;
}

int io_open(const struct io_config *config, struct error *error)
{
	const struct settings *settings = flow_config(config->flow)->settings;
	const enum transport transport = settings->input.transport;
	struct input *input = NULL;
	int rc = transport == TRANSPORT_UDP    ? udp_input_create(config->flow, &input, error)
		 : transport == TRANSPORT_NATS ? group_create(config->flow, &input, error)
					       : socket_input_create(config, &input, error);
	if (rc != 0)
		return rc;
	for (size_t i = 0; rc == 0 && i < settings->output_count; i++)
		rc = open_output(config->flow, input, i, error);
	flow_start(config->flow, input);
	/* Last, so that nothing is accepted by a daemon that then cannot start. */
	if (rc != 0)
		return rc;
	return transport == TRANSPORT_UDP    ? udp_input_listen(input, error)
	       : transport == TRANSPORT_NATS ? group_join(input, error)
					     : socket_input_listen(input, error);
}
