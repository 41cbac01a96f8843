/* A transform is plain C: two structs and a function. structpipe compiles it for the CPU and the
 * GPU when it starts; `structpipe describe -c structpipe.conf` shows the layouts that it found. */
#include <math.h>
#include <stdint.h>

/* What producers send, exactly as it lies in their memory. You can #include your own header. */
struct reading {
	uint32_t id;
	float acceleration[3];
};

/* What consumers get. It starts zeroed. */
struct result {
	uint32_t id;
	float magnitude;
};

/* Optional: values that [params] in structpipe.conf sets, and that a reload can change. */
struct params {
	float scale;
};

/* Optional: the values that apply where [params] gives none. */
void defaults(struct params *p)
{
	p->scale = 1;
}

/* Runs once for each record, on many records at once, so it can keep no state. To drop records,
 * make it return bool: false drops one. */
void transform(const struct reading *in, struct result *out, const struct params *p)
{
	float sum = 0;
	for (int k = 0; k < 3; k++)
		sum += in->acceleration[k] * in->acceleration[k];
	out->id = in->id;
	out->magnitude = p->scale * sqrtf(sum);
}
