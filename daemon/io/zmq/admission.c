#include "io/zmq/admission.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "compile/describe.h"
#include "io/zmq/pinned_pool.h"
#include "layout/fingerprint.h"

/* One message's admission. Each step sets the reason that goes with its failure. */
struct attempt {
	struct admission *admission;
	const struct transform *transform;
	struct request *request;
	struct message *message;
	struct job *job;
	enum reject_reason reason;
	struct error *error;
};

#define REFUSE(attempt, why, ...)                                                                  \
	((attempt)->reason = (why), error_set((attempt)->error, EINVAL, __VA_ARGS__))

void admission_init(struct admission *admission, const struct io_config *config)
{
	const struct flow_config *flow = flow_config(config->flow);
	const struct transform *transform = engine_transform(flow->engine);
	const struct socket_settings *socket = &flow->settings->input.socket;
	*admission = (struct admission){
		.config = *config,
		.settings = &flow->settings->input,
		.engine = flow->engine,
		.intake = intake_make(config->flow),
		.in_fingerprint = layout_fingerprint(transform->in_layout),
		.out_fingerprint = layout_fingerprint(transform->out_layout),
	};
	if (socket->check_layout && socket->kind != SOCKET_ROUTER)
		admission->senders = senders_create(transform->in_layout);
}

void admission_finish(struct admission *admission)
{
	senders_destroy(admission->senders);
	free(admission->description);
}

static int make_notice(struct attempt *attempt, struct buffer *buffer)
{
	if (buffer == NULL)
		return REFUSE(attempt, REJECT_OUT_OF_MEMORY, "no memory to pass the message on");
	attempt->request->chunk.payloads[SOURCE_RESULTS].buffer = buffer;
	attempt->request->chunk.is_notice = true;
	return 0;
}

static json_t *frame_number(int frame)
{
	return frame < 0 ? json_null() : json_integer(frame);
}

static char *describe(const struct admission *admission, const struct transform *transform)
{
	const struct input_settings *settings = admission->settings;
	json_t *reply =
		transform_describe_json(transform, flow_config(admission->config.flow)->settings);
	json_object_update_new(
		reply, json_pack("{ss sI sI so so so}", "instance", admission->config.instance,
				 "max_message", (json_int_t)settings->max_message, "client_buffer",
				 (json_int_t)settings->client_buffer, "payload_frame",
				 frame_number(settings->payload_frame), "params_frame",
				 frame_number(settings->params_frame), "control",
				 json_text(admission->config.control_path)));
	char *text = json_dumps(reply, JSON_COMPACT);
	json_decref(reply);
	return text;
}

static int answer_layouts(struct attempt *attempt)
{
	struct admission *admission = attempt->admission;
	if (admission->settings->socket.kind != SOCKET_ROUTER)
		return REFUSE(attempt, REJECT_BAD_FRAME, "a layout request needs a router input");
	if (!framing_is_plain(&admission->intake.framing))
		return REFUSE(
			attempt, REJECT_BAD_FRAME,
			"clients send bare records, and this daemon has an input.header or an "
			"input.framing");
	if (admission->described != attempt->transform) {
		admission->described = NULL;
		free(admission->description);
		admission->description = describe(admission, attempt->transform);
	}
	if (admission->description == NULL)
		return REFUSE(attempt, REJECT_OUT_OF_MEMORY, "no memory to describe the layouts");
	struct buffer *buffer = buffer_copy(admission->intake.buffers, admission->description,
					    strlen(admission->description));
	attempt->message->payload = attempt->message->count - 1;
	attempt->message->for_sender = true;
	admission->described = attempt->transform;
	return make_notice(attempt, buffer);
}

static int check_fingerprint(struct attempt *attempt)
{
	const struct own_frames *own = &attempt->request->own;
	uint64_t ours = attempt->admission->in_fingerprint;
	if (own->fingerprint_at == MESSAGE_NO_FRAME || own->fingerprint == ours)
		return 0;
	return REFUSE(attempt, REJECT_LAYOUT_MISMATCH,
		      "the sender's records have another layout: its fingerprint is %016" PRIx64
		      ", not %016" PRIx64
		      "; compare its fields and offsets with structpipe describe",
		      own->fingerprint, ours);
}

static int check_announcement(struct attempt *attempt)
{
	struct admission *admission = attempt->admission;
	struct message *message = attempt->message;
	if (admission->senders == NULL)
		return 0;
	struct finding finding =
		senders_check(admission->senders, &message->frames[message->payload],
			      (size_t)message->payload, (size_t)message->count);
	if (finding.fit == FIT_BAD)
		return REFUSE(attempt, REJECT_LAYOUT_MISMATCH,
			      "the sender's records have another layout: %s; if that is meant, set "
			      "input.check_layout = false",
			      finding.cause);
	if (finding.fit == FIT_DOUBTFUL && finding.news)
		log_limited(&admission->doubts,
			    "a sender's records have another layout, and may be misread: %s",
			    finding.cause);
	return 0;
}

static int take_params(struct attempt *attempt)
{
	struct job *job = attempt->job;
	struct message *message = attempt->message;
	const struct own_frames *own = &attempt->request->own;
	size_t size = attempt->transform->params_size;
	job->patches = own->patches;
	if (job->patches.size > 0 && !io_takes_params(attempt->admission->settings))
		return REFUSE(attempt, REJECT_BAD_PARAMS,
			      "a parameters frame needs a router input or input.params_frame");
	/* Patches are applied again for each batch, on the loop if that goes to a GPU. */
	size_t limit = MIB + 16 * size;
	if (job->patches.size > limit)
		return REFUSE(attempt, REJECT_BAD_PARAMS,
			      "%zu bytes of patches are too many for the %zu bytes of Params",
			      job->patches.size, size);
	struct wire_bytes rest = job->patches;
	for (struct wire_patch patch; wire_next_patch(&rest, &patch);) {
		if (size == 0 || (size_t)patch.offset + patch.size > size)
			return REFUSE(attempt, REJECT_BAD_PARAMS,
				      "a patch of %" PRIu32 " bytes at offset %" PRIu32
				      " lies outside Params, which has %zu bytes",
				      patch.size, patch.offset, size);
	}
	if (message->params == MESSAGE_NO_FRAME)
		return 0;
	job->params = zmq_msg_data(&message->frames[message->params]);
	job->params_size = zmq_msg_size(&message->frames[message->params]);
	attempt->reason = REJECT_BAD_PARAMS;
	if (job->params_size == 0)
		return 0;
	return transform_check_params_prefix(attempt->transform, job->params_size, attempt->error);
}

static int take_payload(struct attempt *attempt)
{
	zmq_msg_t *payload = &attempt->message->frames[attempt->message->payload];
	struct chunk *chunk = &attempt->request->chunk;
	int rc = intake_take(&attempt->admission->intake, chunk, zmq_msg_data(payload),
			     zmq_msg_size(payload), attempt->error);
	attempt->reason = chunk->reason;
	if (pinned_pool_holds(attempt->job->in))
		attempt->job->best_route = ROUTE_DIRECT_IN;
	return rc;
}

static int take_reference(struct attempt *attempt)
{
	const struct transform *transform = attempt->transform;
	struct request *request = attempt->request;
	const struct wire_reference *reference = &request->own.reference;
	struct regions *regions = attempt->admission->config.regions;
	size_t limit = attempt->admission->settings->max_message;
	if (zmq_msg_size(&attempt->message->frames[attempt->message->payload]) != 0)
		return REFUSE(
			attempt, REJECT_BAD_REFERENCE,
			"a message with a shared-memory reference must have an empty payload");
	if (reference->records > limit / transform->in_size)
		return REFUSE(attempt, REJECT_TOO_LARGE,
			      "a reference to %" PRIu64
			      " %zu-byte records is over input.max_message, %s",
			      reference->records, transform->in_size, text_size(limit).text);

	struct job *job = attempt->job;
	job->count = reference->records;
	size_t most = transform_most_results(transform, 0, job->count);
	uint64_t room = reference->room != 0 ? reference->room : reference->records;
	if (wire_has_token(&reference->out) && most > room)
		return REFUSE(attempt, REJECT_BAD_REFERENCE,
			      "%zu records may give %zu results, but the reference has room for "
			      "%" PRIu64 "; use a client that reads most_results in the layouts",
			      job->count, most, room);
	int rc = regions_acquire(regions, &reference->in, job->count * transform->in_size,
				 &request->in, attempt->error);
	if (rc == 0 && wire_has_token(&reference->out))
		rc = regions_acquire(regions, &reference->out, most * transform->out_size,
				     &request->out, attempt->error);
	attempt->reason = rc == -ENOENT ? REJECT_STALE_TOKEN : REJECT_BAD_REFERENCE;
	job->in = request->in.bytes;
	job->best_route = ROUTE_DIRECT_IN;
	job->results[0].data = request->out.bytes;
	if (rc != 0 || request->out.bytes == NULL)
		return rc;
	if (region_spans_overlap(&request->in, &request->out))
		return REFUSE(attempt, REJECT_BAD_REFERENCE,
			      "a reference's records and results overlap");
	job->best_route = ROUTE_DIRECT;
	return 0;
}

static int prepare(struct attempt *attempt)
{
	struct message *message = attempt->message;
	struct own_frames *own = &attempt->request->own;
	if (message->excess_frames > 0)
		return REFUSE(attempt, REJECT_TOO_MANY_FRAMES,
			      "the message has more than %d frames", SETTINGS_MAX_FRAMES);
	attempt->reason = REJECT_BAD_FRAME;
	int rc = own_frames_read(own, message, attempt->error);
	if (rc != 0)
		return rc;
	if (own->asks_layouts)
		return answer_layouts(attempt);
	if (message->payload == MESSAGE_NO_FRAME)
		return make_notice(attempt,
				   message_share_frame(message, message->count - 1,
						       attempt->admission->intake.buffers));
	rc = check_fingerprint(attempt);
	if (rc == 0)
		rc = check_announcement(attempt);
	if (rc == 0)
		rc = own->reference_at != MESSAGE_NO_FRAME ? take_reference(attempt)
							   : take_payload(attempt);
	return rc != 0 ? rc : take_params(attempt);
}

void admission_prepare(struct admission *admission, struct request *request)
{
	struct chunk *chunk = &request->chunk;
	struct error error;
	struct attempt attempt = {
		.admission = admission,
		.transform = engine_transform(admission->engine),
		.request = request,
		.message = &request->message,
		.job = &chunk->job,
		.error = &error,
	};
	chunk_init(chunk);
	chunk->payloads[SOURCE_RESULTS].envelope = &request->message;
	if (prepare(&attempt) != 0)
		chunk_reject(chunk, attempt.reason, memory_strdup(error.text));
}

void admission_conclude(struct admission *admission, struct request *request)
{
	if (request->message.for_sender)
		admission->described = NULL;
	request_conclude(request, admission->out_fingerprint);
}
