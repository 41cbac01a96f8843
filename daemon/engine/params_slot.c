#include "engine/params_slot.h"

#include <string.h>

size_t params_slot_load(struct params_slot *slot, const struct job *job)
{
	const struct transform *transform = job->version->transform;
	size_t own = job->params_size;
	size_t stale =
		slot->serial == job->version->serial ? slot->overwritten : transform->params_size;
	if (own > 0)
		memcpy(slot->bytes, job->params, own);
	if (stale > own)
		memcpy(slot->bytes + own, (const char *)transform->params + own, stale - own);
	slot->serial = job->version->serial;
	slot->overwritten = own;
	return MAX(own, stale);
}
