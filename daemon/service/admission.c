#include "service/admission.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "compile/describe.h"
#include "layout/fingerprint.h"
#include "service/landing.h"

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

bool admission_takes_params(const struct input_settings *settings)
{
	return settings->params_frame != SETTING_NO_FRAME || settings->socket.kind == SOCKET_ROUTER;
}

int admission_check_settings(const struct input_settings *settings,
			     const struct transform *transform, struct error *error)
{
	if (transform->in_size <= settings->max_message)
		return 0;
	return error_set(error, EINVAL, "one record is larger than input.max_message, %s",
			 text_size(settings->max_message).text);
}

/* Returns the text for its handshake, or NULL. The control socket always has room for all. */
static char *announce_socket(struct admission *admission, const char *name,
			     const struct socket_settings *socket, const struct layout *layout,
			     size_t max_message)
{
	int frame = admission->settings->payload_frame;
	bool curve = socket->secret_key.value != NULL;
	bool checks = socket->check_layout;
	char *whole = checks ? announcement_write(layout, frame, max_message, false) : NULL;
	json_object_set_new(admission->sockets, name,
			    json_pack("{so so}", "endpoint",
				      json_text(settings_first_endpoint(socket)->value),
				      "announcement", json_text(whole)));
	free(whole);
	return checks ? announcement_write(layout, frame, max_message, curve) : NULL;
}

static void announce(struct admission *admission, const struct settings *settings)
{
	const struct transform *transform = engine_transform(admission->engine);
	const struct input_settings *input = &settings->input;
	struct announcements *texts = &admission->announcements;
	if (input->socket.check_layout)
		admission->senders = senders_create(transform->in_layout);
	admission->sockets = json_object();
	texts->input = announce_socket(admission, "input", &input->socket, transform->in_layout,
				       input->max_message);
	texts->output = announce_socket(admission, "output", &settings->outputs[0].socket,
					transform->out_layout, 0);
}

void admission_init(struct admission *admission, const struct settings *settings)
{
	admission->settings = &settings->input;
	const struct transform *transform = engine_transform(admission->engine);
	admission->in_fingerprint = layout_fingerprint(transform->in_layout);
	admission->out_fingerprint = layout_fingerprint(transform->out_layout);
	uint64_t instance = 0;
	REQUIRE(getentropy(&instance, sizeof(instance)) == 0);
	snprintf(admission->instance, sizeof(admission->instance), "%016" PRIx64, instance);
	/* A router's clients ask for its layouts. */
	if (settings->input.socket.kind != SOCKET_ROUTER)
		announce(admission, settings);
}

void admission_finish(struct admission *admission)
{
	senders_destroy(admission->senders);
	json_decref(admission->sockets);
	free(admission->description);
	free(admission->announcements.input);
	free(admission->announcements.output);
}

static int allocate_result(struct attempt *attempt, size_t size)
{
	attempt->message->result = buffer_get(attempt->admission->buffers, size);
	if (attempt->message->result != NULL)
		return 0;
	return REFUSE(attempt, REJECT_OUT_OF_MEMORY, "no memory for %zu bytes of results", size);
}

static json_t *frame_number(int frame)
{
	return frame < 0 ? json_null() : json_integer(frame);
}

static char *describe(const struct admission *admission, const struct transform *transform)
{
	const struct input_settings *settings = admission->settings;
	json_t *reply = transform_describe_json(transform);
	json_object_update_new(reply,
			       json_pack("{ss sI sI so so so}", "instance", admission->instance,
					 "max_message", (json_int_t)settings->max_message,
					 "client_buffer", (json_int_t)settings->client_buffer,
					 "payload_frame", frame_number(settings->payload_frame),
					 "params_frame", frame_number(settings->params_frame),
					 "control", json_text(admission->control_path)));
	char *text = json_dumps(reply, JSON_COMPACT);
	json_decref(reply);
	return text;
}

static int answer_layouts(struct attempt *attempt)
{
	struct admission *admission = attempt->admission;
	if (admission->settings->socket.kind != SOCKET_ROUTER)
		return REFUSE(attempt, REJECT_BAD_FRAME, "a layout request needs a router input");
	if (admission->described != attempt->transform) {
		admission->described = NULL;
		free(admission->description);
		admission->description = describe(admission, attempt->transform);
	}
	if (admission->description == NULL)
		return REFUSE(attempt, REJECT_OUT_OF_MEMORY, "no memory to describe the layouts");
	struct message *message = attempt->message;
	message->payload = message->count - 1;
	size_t size = strlen(admission->description);
	int rc = allocate_result(attempt, size);
	if (rc != 0)
		return rc;
	memcpy(message->result->data, admission->description, size);
	message->result->size = size;
	admission->described = attempt->transform;
	return 0;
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
	const struct message *message = attempt->message;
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
	if (job->patches.size > 0 && !admission_takes_params(attempt->admission->settings))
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
	size_t size = zmq_msg_size(payload);
	size_t record = attempt->transform->in_size;
	size_t limit = attempt->admission->settings->max_message;
	if (size > limit)
		return REFUSE(
			attempt, REJECT_TOO_LARGE,
			"a payload of %zu bytes (%zu-byte records) is over input.max_message, %s",
			size, record, text_size(limit).text);
	if (size % record != 0)
		return REFUSE(attempt, REJECT_PARTIAL_RECORD,
			      "a payload of %zu bytes is not a whole number of %zu-byte records",
			      size, record);
	attempt->job->in = zmq_msg_data(payload);
	if (attempt->admission->landing != NULL && landing_holds(attempt->job->in))
		attempt->job->best_route = ROUTE_DIRECT_IN;
	attempt->job->count = size / record;
	return 0;
}

static int take_reference(struct attempt *attempt)
{
	const struct transform *transform = attempt->transform;
	struct request *request = attempt->request;
	const struct wire_reference *reference = &request->own.reference;
	struct regions *regions = attempt->admission->regions;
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
	int rc = regions_acquire(regions, &reference->in, job->count * transform->in_size,
				 &request->in, attempt->error);
	if (rc == 0 && wire_has_token(&reference->out))
		rc = regions_acquire(regions, &reference->out, job->count * transform->out_size,
				     &request->out, attempt->error);
	attempt->reason = rc == -ENOENT ? REJECT_STALE_TOKEN : REJECT_BAD_REFERENCE;
	job->in = request->in.bytes;
	job->best_route = ROUTE_DIRECT_IN;
	job->out = request->out.bytes;
	if (rc != 0 || job->out == NULL)
		return rc;
	if (region_spans_overlap(&request->in, &request->out))
		return REFUSE(attempt, REJECT_BAD_REFERENCE,
			      "a reference's records and results overlap");
	job->best_route = ROUTE_DIRECT;
	return 0;
}

static int make_room_for_results(struct attempt *attempt)
{
	struct job *job = attempt->job;
	const struct transform *transform = attempt->transform;
	/* A transform may multiply the size of its input, but not without end. */
	size_t limit = MAX(GIB, 8 * attempt->admission->settings->max_message);
	size_t results = job->out == NULL ? job->count * transform->out_size : 0;
	size_t keep = transform->form == TRANSFORM_FILTER ? job->count : 0;
	if (results > limit)
		return REFUSE(
			attempt, REJECT_TOO_LARGE,
			"a payload of %zu bytes (%zu-byte records) would give over %s of results",
			job->count * transform->in_size, transform->in_size, text_size(limit).text);
	int rc = allocate_result(attempt, results + keep);
	if (rc != 0)
		return rc;
	unsigned char *data = attempt->message->result->data;
	job->out = job->out != NULL ? job->out : data;
	job->keep = keep > 0 ? data + results : NULL;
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
	if (message->payload == MESSAGE_NO_FRAME) {
		message->result = buffer_wrap(attempt->admission->buffers,
					      &message->frames[message->count - 1]);
		return 0;
	}
	rc = check_fingerprint(attempt);
	if (rc == 0)
		rc = check_announcement(attempt);
	if (rc == 0)
		rc = own->reference_at != MESSAGE_NO_FRAME ? take_reference(attempt)
							   : take_payload(attempt);
	if (rc == 0)
		rc = take_params(attempt);
	return rc != 0 ? rc : make_room_for_results(attempt);
}

int admission_prepare(struct admission *admission, struct request *request,
		      enum reject_reason *reason, struct error *error)
{
	struct attempt attempt = {
		.admission = admission,
		.transform = engine_transform(admission->engine),
		.request = request,
		.message = &request->message,
		.job = &request->job,
		.error = error,
	};
	job_init(&request->job);
	int rc = prepare(&attempt);
	if (rc != 0)
		job_init(&request->job);
	*reason = attempt.reason;
	return rc;
}

void admission_settle(struct admission *admission, struct request *request)
{
	struct message *message = &request->message;
	if (request->own.asks_layouts)
		admission->described = NULL;
	if (message->payload == MESSAGE_NO_FRAME || request->own.asks_layouts)
		return;
	size_t kept = request->job.kept;
	bool shared = request->out.region != NULL;
	message->result->records = kept;
	message->result->size = shared ? 0 : kept * engine_transform(admission->engine)->out_size;
	/* What a filter has left out must not count against the client, or the output. */
	message->result = buffer_fit(message->result);
	own_frames_rewrite(&request->own, message, admission->out_fingerprint, kept);
	request_release_input(request);
}
