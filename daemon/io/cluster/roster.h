/* A group as one member sees it, from the beats that all of them send; and who should have which
 * partition. It decides only who tries: a manifest decides who owns. One thread only. */
#pragma once

#include "io/cluster/identity.h"
#include "io/cluster/manifest.h"

#define ROSTER_MAX_MEMBERS 128
#define ROSTER_BEATS 10 /* In input.takeover. */

struct holding {
	bool is_held;
	uint64_t epoch; /* 0 while it is being claimed. */
	uint64_t lag;   /* Messages. */
	uint64_t age;   /* Of the checkpoint, in ns. */
};

struct member {
	char id[MEMBER_ID_SIZE];
	char name[80]; /* Host and process, in printable ASCII. */
	uint64_t started_at;
	uint64_t takeover; /* Its own setting, which paces its beats. */
	struct identity identity;
	bool is_leaving;
	/* Our own beats that have come back since its last. So others do not seem dead to a member
	 * that was frozen or cut off itself. */
	unsigned missed;
	struct holding *holdings;
};

struct roster {
	const char *group;
	unsigned partitions;
	struct member members[ROSTER_MAX_MEMBERS]; /* The first is this one. */
	size_t count;
	uint64_t echoes;
};

enum beat_kind {
	BEAT_REGULAR,
	BEAT_NEWS,
	BEAT_FAREWELL
};

void roster_init(struct roster *roster, const char *group, unsigned partitions, uint64_t takeover,
		 const struct identity *identity);
void roster_finish(struct roster *roster);

/* This member's. The caller frees it. */
char *roster_beat(const struct roster *roster, enum beat_kind kind);

/* The text may be anything. Returns whether it is of a member that was not known. */
bool roster_hear(struct roster *roster, const void *text, size_t size);

/* The member with the latest claim to a partition, or NULL. */
const struct member *roster_holder(const struct roster *roster, unsigned partition);

/* In what a member differs from those who do the work, or NULL. It then gets no partition. */
const char *roster_difference(const struct roster *roster, const struct member *member);

/* Sets, for each partition, whether it is this member's share. */
void roster_share_out(const struct roster *roster, bool *is_ours);
