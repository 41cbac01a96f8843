#include "io/cluster/roster.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"

void roster_init(struct roster *roster, const char *group, unsigned partitions, uint64_t takeover,
		 const struct identity *identity)
{
	*roster = (struct roster){group, partitions, .count = 1};
	struct member *self = roster->members;
	*self = (struct member){.started_at = clock_wall(),
				.takeover = takeover,
				.identity = *identity,
				.holdings = memory_alloc(partitions, sizeof(struct holding))};
	uint64_t id = 0;
	char host[65] = "";
	REQUIRE(getentropy(&id, sizeof(id)) == 0);
	gethostname(host, sizeof(host) - 1);
	snprintf(self->id, sizeof(self->id), "%016" PRIx64, id);
	snprintf(self->name, sizeof(self->name), "%.64s/%d",
		 text_escape_ascii(host, strlen(host)).text, (int)getpid());
}

void roster_finish(struct roster *roster)
{
	for (size_t i = 0; i < roster->count; i++)
		free(roster->members[i].holdings);
}

char *roster_beat(const struct roster *roster, enum beat_kind kind)
{
	const struct member *self = roster->members;
	json_t *holdings = json_array(), *identity = json_array();
	for (unsigned k = 0; k < roster->partitions; k++) {
		const struct holding *own = &self->holdings[k];
		if (own->is_held)
			json_array_append_new(
				holdings, json_pack("[iIII]", (int)k, (json_int_t)own->epoch,
						    (json_int_t)own->lag, (json_int_t)own->age));
	}
	for (size_t i = 0; i < IDENTITY_PART_COUNT; i++)
		json_array_append_new(identity, json_integer((json_int_t)self->identity.parts[i]));
	json_t *beat = json_pack("{si ss ss sI sI sb so so}", "kind", (int)kind, "id", self->id,
				 "name", self->name, "started_at", (json_int_t)self->started_at,
				 "takeover", (json_int_t)self->takeover, "leaving",
				 self->is_leaving, "identity", identity, "holdings", holdings);
	char *text = json_dumps(beat, JSON_COMPACT);
	REQUIRE(text != NULL);
	json_decref(beat);
	return text;
}

static void read_member(struct member *member, unsigned partitions, const json_t *beat)
{
	const char *name = json_get_text(beat, "name");
	snprintf(member->name, sizeof(member->name), "%.79s",
		 text_escape_ascii(name, strlen(name)).text);
	member->started_at = (uint64_t)json_integer_value(json_object_get(beat, "started_at"));
	member->takeover = (uint64_t)json_integer_value(json_object_get(beat, "takeover"));
	member->is_leaving = json_is_true(json_object_get(beat, "leaving"));
	member->missed = 0;
	for (size_t i = 0; i < IDENTITY_PART_COUNT; i++)
		member->identity.parts[i] = (uint64_t)json_integer_value(
			json_array_get(json_object_get(beat, "identity"), i));
	memset(member->holdings, 0, partitions * sizeof(*member->holdings));
	const json_t *holdings = json_object_get(beat, "holdings");
	for (size_t i = 0; i < json_array_size(holdings); i++) {
		json_int_t k, epoch, lag, age;
		if (json_unpack(json_array_get(holdings, i), "[IIII]", &k, &epoch, &lag, &age) ==
			    0 &&
		    (k | epoch | lag | age) >= 0 && k < partitions)
			member->holdings[k] = (struct holding){true, (uint64_t)epoch, (uint64_t)lag,
							       (uint64_t)age};
	}
}

static void remove_member(struct roster *roster, struct member *member)
{
	free(member->holdings);
	*member = roster->members[--roster->count];
}

static void count_echo(struct roster *roster)
{
	roster->echoes++;
	for (size_t i = roster->count; --i > 0;) {
		struct member *member = &roster->members[i];
		const uint64_t own_beat = roster->members->takeover / ROSTER_BEATS;
		if (++member->missed <= MAX(ROSTER_BEATS, member->takeover / own_beat))
			continue;
		log_warning("member %s has been silent for input.takeover", member->name);
		remove_member(roster, member);
	}
}

bool roster_hear(struct roster *roster, const void *text, size_t size)
{
	json_t *beat = json_loadb(text, size, 0, NULL);
	const char *id = json_get_text(beat, "id");
	enum beat_kind kind = (enum beat_kind)json_integer_value(json_object_get(beat, "kind"));
	struct member *member = roster->members, *end = member + roster->count;
	while (member < end && strcmp(member->id, id) != 0)
		member++;
	bool is_new = member == end && kind != BEAT_FAREWELL &&
		      roster->count < ROSTER_MAX_MEMBERS && strlen(id) == MEMBER_ID_SIZE - 1 &&
		      id[strspn(id, "0123456789abcdef")] == '\0';
	if (is_new) {
		*member = (struct member){
			.holdings = memory_alloc(roster->partitions, sizeof(struct holding))};
		memcpy(member->id, id, MEMBER_ID_SIZE);
		roster->count++;
		read_member(member, roster->partitions, beat);
		const char *difference =
			identity_compare(&member->identity, &roster->members->identity);
		log_write(difference != NULL ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
			  "member %s is in the group%s%s", member->name,
			  difference != NULL ? ", with other " : "",
			  difference != NULL ? difference : "");
	} else if (member == roster->members) {
		if (kind == BEAT_REGULAR)
			count_echo(roster);
	} else if (member < end && kind == BEAT_FAREWELL) {
		log_info("member %s has left", member->name);
		remove_member(roster, member);
	} else if (member < end) {
		read_member(member, roster->partitions, beat);
	}
	json_decref(beat);
	return is_new;
}

const struct member *roster_holder(const struct roster *roster, unsigned partition)
{
	const struct member *holder = NULL;
	for (const struct member *member = roster->members;
	     member < roster->members + roster->count; member++) {
		const struct holding *own = &member->holdings[partition];
		if (own->is_held &&
		    (holder == NULL || own->epoch > holder->holdings[partition].epoch))
			holder = member;
	}
	return holder;
}

/* A place in the queue for partitions. Every member that has heard the same beats finds the same.
 */
struct claimant {
	const struct member *member;
	unsigned held, room;
};

static int compare_claimants(const void *left_item, const void *right_item)
{
	const struct claimant *left = left_item, *right = right_item;
	if (left->held != right->held)
		return left->held > right->held ? -1 : 1;
	if (left->member->started_at != right->member->started_at)
		return left->member->started_at < right->member->started_at ? -1 : 1;
	return strcmp(left->member->id, right->member->id);
}

/* Those that stay, with the busiest first; and each partition's holder. */
static size_t line_up(const struct roster *roster, struct claimant *line,
		      const struct member **holders)
{
	unsigned held[ROSTER_MAX_MEMBERS] = {0};
	for (unsigned k = 0; k < roster->partitions; k++) {
		if ((holders[k] = roster_holder(roster, k)) != NULL)
			held[holders[k] - roster->members]++;
	}
	size_t count = 0;
	for (size_t i = 0; i < roster->count; i++) {
		if (!roster->members[i].is_leaving)
			line[count++] = (struct claimant){&roster->members[i], .held = held[i]};
	}
	qsort(line, count, sizeof(*line), compare_claimants);
	return count;
}

const char *roster_difference(const struct roster *roster, const struct member *member)
{
	struct claimant line[ROSTER_MAX_MEMBERS];
	const struct member *holders[SETTINGS_MAX_PARTITIONS];
	if (member->is_leaving || line_up(roster, line, holders) == 0)
		return NULL;
	return identity_compare(&member->identity, &line->member->identity);
}

/* Shares differ by one at most, and a partition moves only from a member that is over its share. */
void roster_share_out(const struct roster *roster, bool *is_ours)
{
	struct claimant line[ROSTER_MAX_MEMBERS];
	const struct member *holders[SETTINGS_MAX_PARTITIONS] = {NULL};
	size_t count = 0;
	for (size_t i = 0, all = line_up(roster, line, holders); i < all; i++) {
		if (identity_compare(&line[i].member->identity, &line->member->identity) == NULL)
			line[count++] = line[i];
	}
	bool is_given[SETTINGS_MAX_PARTITIONS] = {false};
	memset(is_ours, 0, roster->partitions * sizeof(*is_ours));
	for (size_t i = 0; i < count; i++)
		line[i].room =
			(unsigned)(roster->partitions / count + (i < roster->partitions % count));
	for (int is_keeping = 1; is_keeping >= 0; is_keeping--) {
		for (struct claimant *next = line; next < line + count; next++) {
			for (unsigned k = 0; next->room > 0 && k < roster->partitions; k++) {
				if (is_given[k] || (is_keeping && holders[k] != next->member))
					continue;
				is_given[k] = true;
				is_ours[k] = next->member == roster->members;
				next->room--;
			}
		}
	}
}
