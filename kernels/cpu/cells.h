/* The loops of a step that keeps something. */

/* Regrouped records, and those of a small message, may lie anywhere. */
static inline const STRUCTPIPE_OF(in) *
	STRUCTPIPE_OF(aligned)(const void *in, size_t record, STRUCTPIPE_OF(in) * room)
{
	const char *at = (const char *)in + record * STRUCTPIPE_STRIDE * sizeof(*room);
	if (__builtin_expect((uintptr_t)in % _Alignof(STRUCTPIPE_OF(in)) == 0, 1))
		return (const void *)at;
	return __builtin_memcpy((void *)room, at, sizeof(*room));
}

static STRUCTPIPE_OF(in) * STRUCTPIPE_OF(room)(const void *in)
{
	if ((uintptr_t)in % _Alignof(STRUCTPIPE_OF(in)) == 0)
		return 0;
	return structpipe_library.scratch(sizeof(STRUCTPIPE_OF(in)));
}

static void STRUCTPIPE_OF(labels)(const void *in, unsigned long *labels, unsigned long count)
{
	STRUCTPIPE_OF(in) *room = STRUCTPIPE_OF(room)(in);
	for (size_t r = 0; r < count; r++)
		STRUCTPIPE_OF(label)
	(STRUCTPIPE_OF(aligned)(in, r, room), labels + r * STRUCTPIPE_LABEL_WORDS);
}

#if STRUCTPIPE_VISITS
__attribute__((always_inline)) static inline void
STRUCTPIPE_OF(visit_record)(const STRUCTPIPE_OF(in) *restrict in,
			    STRUCTPIPE_OF(cell) *restrict cells, STRUCTPIPE_OF(out) *restrict out,
			    uint8_t *restrict keep, const structpipe_params *restrict params,
			    uint64_t position)
{
	if (STRUCTPIPE_KEEPS == STRUCTPIPE_KEEPS_STATE)
		__builtin_memset(out, 0, STRUCTPIPE_EACH * sizeof(*out));
	for (uint32_t i = 0; i < STRUCTPIPE_EACH; i++) {
		_Bool kept = STRUCTPIPE_OF(update)(in, i, &cells[i], &out[i], params, position);
		if (STRUCTPIPE_FORM == STRUCTPIPE_FORM_FILTER)
			keep[i] = kept;
	}
}

__attribute__((flatten)) static void STRUCTPIPE_OF(visit)(const struct structpipe_visits *visits)
{
	const struct structpipe_visits own = *visits;
	STRUCTPIPE_OF(in) *room = STRUCTPIPE_OF(room)(own.in);
	for (size_t k = 0; k < own.count; k++) {
		size_t r = own.records[k] - own.first;
		STRUCTPIPE_OF(visit_record)
		(STRUCTPIPE_OF(aligned)(own.in, r, room), own.values[k],
		 (STRUCTPIPE_OF(out) *)own.out + r * STRUCTPIPE_EACH,
		 own.keep + r * STRUCTPIPE_EACH, own.params, own.position + r * STRUCTPIPE_STRIDE);
	}
}
#endif

#if STRUCTPIPE_MERGES
static void STRUCTPIPE_OF(merge_value)(void *into, const void *later)
{
	for (uint32_t i = 0; i < STRUCTPIPE_EACH; i++)
		STRUCTPIPE_OF(merge)
	((STRUCTPIPE_OF(out) *)into + i, (const STRUCTPIPE_OF(out) *)later + i);
}
#endif
