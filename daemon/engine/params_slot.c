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
		memcpy(slot->bytes + own, (const char *)job->version->params + own, stale - own);
	struct wire_bytes patches = job->patches;
	for (struct wire_patch patch; wire_next_patch(&patches, &patch);) {
		memcpy(slot->bytes + patch.offset, patch.data, patch.size);
		own = MAX(own, (size_t)patch.offset + patch.size);
	}
	if (own > 0 && transform->mend_params != NULL)
		transform->mend_params(slot->bytes);
	slot->serial = job->version->serial;
	slot->overwritten = own;
	return MAX(own, stale);
}
