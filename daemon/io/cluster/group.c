#include "io/cluster/group.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/handle.h"
#include "base/memory.h"
#include "io/cluster/herald.h"
#include "io/cluster/partition.h"
#include "io/cluster/topic_output.h"

/* Its own regular beats that a new member hears before it claims: the others have answered by then.
 */
#define ECHOES_BEFORE_CLAIMING 2
#define LEAST_READ_AHEAD (256 * KIB)
#define MOST_READ_AHEAD (4 * MIB)

struct group_input {
	struct input input;
	const struct input_settings *settings;
	struct membership membership;
	struct intake intake;
	struct roster roster;
	struct herald *herald;
	uv_timer_t *pulse;
	unsigned turn;
	bool has_news; /* For the other members. */
	uint64_t troubled_since;
	char failure[400];
	struct partition *partitions[SETTINGS_MAX_PARTITIONS];
};

static struct group_input *group_of(struct input *self)
{
	return CONTAINER_OF(self, struct group_input, input);
}

static struct chunk *input_read(struct input *self)
{
	struct group_input *group = group_of(self);
	for (unsigned i = 0; i <= group->roster.partitions; i++) {
		struct partition *partition = group->partitions[group->turn];
		struct chunk *chunk =
			partition != NULL ? partition_read(partition, &group->intake) : NULL;
		if (chunk != NULL)
			return chunk;
		group->turn = (group->turn + 1) % group->roster.partitions;
	}
	return NULL;
}

static bool input_keep(struct input *self, struct chunk *chunk)
{
	return partition_keep(&group_of(self)->intake, chunk);
}

/* Passing over it would be a choice that a replay, on another member or back end, might not make.
 */
static void input_transformed(struct input *self, struct chunk *chunk)
{
	struct flow *flow = group_of(self)->membership.flow;
	const struct job *job = &chunk->job;
	if (job->fault == 0 && (chunk->rejection == NULL || chunk->reason != REJECT_OUT_OF_MEMORY))
		return;
	struct error error;
	error_format(&error,
		     "partition %u, message %" PRIu64 ": %s; nothing from there on is written",
		     chunk->origin, chunk->place,
		     job->fault == 0
			     ? chunk->rejection
			     : job_describe_fault(job, engine_transform(flow_config(flow)->engine))
				       .text);
	flow_fail(flow, -EIO, &error);
}

static void input_settle(struct input *self, struct chunk *chunk)
{
	partition_settle(group_of(self)->partitions[chunk->origin], chunk);
}

static void note_holdings(struct group_input *group)
{
	for (unsigned k = 0; k < group->roster.partitions; k++) {
		struct holding *known = &group->roster.members->holdings[k];
		struct holding now = group->partitions[k] != NULL
					     ? partition_holding(group->partitions[k])
					     : (struct holding){0};
		group->has_news |=
			now.is_held != known->is_held || (now.is_held && now.epoch != known->epoch);
		*known = now;
	}
}

static void send_beat(struct group_input *group, enum beat_kind kind)
{
	group->has_news = false;
	herald_announce(group->herald, roster_beat(&group->roster, kind));
}

static void on_pulse(uv_timer_t *timer)
{
	note_holdings(timer->data);
	send_beat(timer->data, BEAT_REGULAR);
}

static void take_share(struct group_input *group)
{
	const struct roster *roster = &group->roster;
	bool is_ours[SETTINGS_MAX_PARTITIONS];
	roster_share_out(roster, is_ours);
	for (unsigned k = 0; k < roster->partitions; k++) {
		struct partition **partition = &group->partitions[k];
		const struct member *holder = roster_holder(roster, k);
		if (*partition == NULL) {
			if (is_ours[k] && holder == NULL &&
			    roster->echoes >= ECHOES_BEFORE_CLAIMING)
				*partition = partition_claim(&group->membership, k);
		} else if (holder != NULL && holder != roster->members) {
			partition_abandon(*partition, "another member has taken it");
		} else if (!is_ours[k]) {
			partition_hand_over(*partition);
		}
	}
}

static void hear_members(struct group_input *group)
{
	bool has_heard = false;
	for (char *text; (text = herald_next(group->herald)) != NULL; free(text)) {
		group->has_news |= roster_hear(&group->roster, text, strlen(text));
		has_heard = true;
	}
	note_holdings(group);
	if (has_heard)
		take_share(group);
}

static int review_partitions(struct group_input *group, struct error *error)
{
	int rc = 0;
	for (unsigned k = 0; rc == 0 && k < group->roster.partitions; k++) {
		struct partition **partition = &group->partitions[k];
		if (*partition == NULL || (rc = partition_review(*partition, error)) != 0 ||
		    !partition_has_ended(*partition))
			continue;
		partition_destroy(*partition);
		*partition = NULL;
	}
	return rc;
}

static bool input_ready(struct input *self)
{
	struct group_input *group = group_of(self);
	struct error error;
	hear_members(group);
	int rc = herald_failure(group->herald, &error);
	if (rc != 0 || (rc = review_partitions(group, &error)) != 0) {
		flow_fail(group->membership.flow, rc, &error);
		return false;
	}
	note_holdings(group);
	if (group->has_news)
		send_beat(group, BEAT_NEWS);
	bool is_ready = false;
	for (unsigned k = 0; k < group->roster.partitions; k++)
		is_ready |= group->partitions[k] != NULL && partition_ready(group->partitions[k]);
	return is_ready;
}

static const char *find_trouble(struct group_input *group)
{
	return broker_trouble(group->membership.broker, group->failure, sizeof(group->failure));
}

/* Nothing is lost without a last checkpoint, so servers that are away are not waited for. */
static enum progress input_drain(struct input *self, bool overdue)
{
	struct group_input *group = group_of(self);
	group->has_news |= !group->roster.members->is_leaving;
	group->roster.members->is_leaving = true;
	if (find_trouble(group) == NULL || group->troubled_since == 0)
		group->troubled_since = clock_now();
	bool is_away = clock_now() - group->troubled_since >= group->settings->takeover;
	bool holds = false;
	for (unsigned k = 0; k < group->roster.partitions; k++) {
		struct partition *partition = group->partitions[k];
		if (partition == NULL)
			continue;
		if (overdue || is_away)
			partition_abandon(partition, overdue ? "the drain ran out of time"
							     : "JetStream does not answer");
		partition_hand_over(partition);
		holds |= partition_holding(partition).is_held;
	}
	return holds ? PROGRESS_WAITING : PROGRESS_DONE;
}

static void input_state(struct input *self, struct input_state *state)
{
	struct group_input *group = group_of(self);
	const char *difference = roster_difference(&group->roster, group->roster.members);
	state->roster = &group->roster;
	state->failure = find_trouble(group);
	if (state->failure != NULL || difference == NULL)
		return;
	snprintf(group->failure, sizeof(group->failure),
		 "this member has other %s than its group, and stands by until those members have "
		 "left",
		 difference);
	state->failure = group->failure;
}

static void input_close(struct input *self)
{
	struct group_input *group = group_of(self);
	handle_close(group->pulse);
	group->pulse = NULL;
	for (unsigned k = 0; k < group->roster.partitions; k++) {
		if (group->partitions[k] != NULL)
			partition_abandon(group->partitions[k], NULL);
	}
	if (group->herald != NULL)
		send_beat(group, BEAT_FAREWELL);
	herald_destroy(group->herald);
	group->herald = NULL;
}

static void input_destroy(struct input *self)
{
	struct group_input *group = group_of(self);
	for (unsigned k = 0; k < group->roster.partitions; k++)
		partition_destroy(group->partitions[k]);
	for (size_t i = 0; i < SETTINGS_MAX_OUTPUTS; i++) {
		if (group->membership.outputs[i] != NULL)
			group->membership.outputs[i]->ops->destroy(group->membership.outputs[i]);
	}
	broker_destroy(group->membership.broker);
	handle_close(group->membership.wake);
	roster_finish(&group->roster);
	free(group);
}

int group_check(const struct transform *transform, struct error *error)
{
	for (const struct step *step = transform->steps;
	     step < transform->steps + transform->step_count; step++) {
		if (step->keeping.idle != 0 || step->keeping.timing.source == TIME_CLOCK)
			return error_set(
				error, EINVAL,
				"%s: step %s %s, which a replay could not repeat, so it does "
				"not go with a nats:// input; %s",
				step->place, step->name,
				step->keeping.idle != 0 ? "has idle"
							: "has windows by the daemon's clock",
				step->keeping.idle != 0
					? "have the producer send a record now and then"
					: "give it a time field");
	}
	return 0;
}

int group_create(struct flow *flow, struct input **input, struct error *error)
{
	static const struct input_ops ops = {
		.read = input_read,
		.keep = input_keep,
		.transformed = input_transformed,
		.settle = input_settle,
		.ready = input_ready,
		.drain = input_drain,
		.state = input_state,
		.close = input_close,
		.destroy = input_destroy,
	};
	const struct flow_config *config = flow_config(flow);
	const struct input_settings *settings = &config->settings->input;
	struct broker *broker = NULL;
	int rc = broker_create(
		&(struct broker_config){"input", &settings->socket.connect, &settings->broker},
		&broker, error);
	if (rc != 0)
		return rc;
	struct group_input *group = memory_alloc(1, sizeof(*group));
	const struct identity identity =
		identity_of(config->settings, engine_transform(config->engine));
	const unsigned partitions = (unsigned)settings->broker.partitions;
	roster_init(&group->roster, settings->group.value, partitions, settings->takeover,
		    &identity);
	size_t share = config->settings->engine.buffer / 3 / partitions;
	group->membership = (struct membership){
		flow,
		broker,
		group->roster.members->id,
		text_hash(&identity, sizeof(identity)),
		.read_ahead = MIN(MAX(share, LEAST_READ_AHEAD), MOST_READ_AHEAD),
		.wake = handle_async(config->loop, NULL, NULL),
	};
	group->input = (struct input){&ops, .outlasts_drain = true};
	group->settings = settings;
	group->intake = intake_make(flow);
	*input = &group->input;
	return 0;
}

void group_add_output(struct input *input, size_t index, struct output *output)
{
	topic_output_share(output);
	group_of(input)->membership.outputs[index] = output;
}

int group_join(struct input *input, struct error *error)
{
	struct group_input *group = group_of(input);
	const struct input_settings *settings = group->settings;
	int rc = herald_start(group->membership.broker, settings, group->membership.wake,
			      &group->herald, error);
	if (rc != 0) {
		error_prefix(error, "input");
		return rc;
	}
	group->pulse = handle_timer(flow_config(group->membership.flow)->loop, group);
	uv_timer_start(group->pulse, on_pulse, 0, handle_ms(settings->takeover / ROSTER_BEATS));
	log_info("input: nats to %s, subject %s, as member %s of group %s",
		 settings->socket.connect.items->value, settings->broker.subject.value,
		 group->roster.members->name, settings->group.value);
	return 0;
}
