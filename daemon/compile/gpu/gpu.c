/* transform_compile_gpu: puts the transform and the kernel together for NVRTC. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/writer.h"
#include "build_config.h"
#include "compile/cache.h"
#include "compile/command.h"
#include "compile/glue.h"
#include "compile/gpu/assertions.h"
#include "compile/gpu/nvrtc.h"
#include "compile/gpu/ptx.h"
#include "compile/gpu/rewrite.h"
#include "compile/gpu/translate.h"
#include "kernels/embedded.h"

#define MAX_HEADERS 32

static const char flags[] = "-std=c++20 -default-device --device-int128 -lineinfo -w "
			    "--prec-div=true --prec-sqrt=true --ftz=false";

static void write_kernels(const struct transform *transform, FILE *out)
{
	const struct plan *plan = &transform->plan;
	fprintf(out, "#include \"adapter.cuh\"\n#define STRUCTPIPE_MAY_RUN_ON_HOST %d\n",
		plan->is_simple);
	for (const struct group *group = plan->groups; group < plan->groups + plan->group_count;
	     group++) {
		const struct step *first = group->steps[0];
		if (glue_has_step(first, GLUE_GPU))
			glue_include(transform, first,
				     group->step_count > 1 && group->filters ? STEP_FILTER
									     : first->form,
				     "group.cuh", out);
	}
}

/* The caller frees *source, which is set only on success. */
static int write_source(const struct transform *transform, char **source, struct error *error)
{
	static rewrite_fn *const passes[] = {
		rewrite_drop_unused, rewrite_refuse_ignored, rewrite_promotions, rewrite_packing,
		rewrite_scopes,      rewrite_bit_fields,     rewrite_complex};
	struct writer writer;
	FILE *out = writer_open(&writer);
	fputs(transform->source, out);
	glue_write(transform, GLUE_GPU, out);
	const struct plan *plan = &transform->plan;
	for (const struct group *group = plan->groups; group < plan->groups + plan->group_count;
	     group++) {
		if (glue_has_step(group->steps[0], GLUE_GPU))
			glue_write_group(transform, group, out);
	}
	assertions_write(transform, out);
	char *c = writer_close(&writer);

	int rc = 0;
	for (size_t i = 0; i < ARRAY_LENGTH(passes) && rc == 0; i++) {
		struct edits edits;
		edits_init(&edits, c);
		rc = passes[i](&edits, transform, error);
		char *next = edits_finish(&edits);
		free(c);
		c = next;
	}
	if (rc == 0) {
		out = writer_open(&writer);
		fputs("#include \"prelude.cuh\"\nnamespace structpipe_c {\n", out);
		translate_to_cuda(c, transform, out);
		fputs("}\n", out);
		write_kernels(transform, out);
		*source = writer_close(&writer);
	}
	free(c);
	return rc;
}

static int list_headers(const char *names[MAX_HEADERS], const char *texts[MAX_HEADERS])
{
	int count = 0;
	for (const struct embedded_file *file = embedded_files; file->path != NULL; file++) {
		if (embedded_name_in(file, "device/") == NULL &&
		    embedded_name_in(file, "gpu/") == NULL &&
		    strcmp(file->path, "libc/functions.h") != 0)
			continue;
		REQUIRE(count < MAX_HEADERS);
		names[count] = basename(file->path);
		texts[count++] = file->text;
	}
	return count;
}

static struct digest key_of(const struct nvrtc_job *job, const struct nvrtc_info *nvrtc)
{
	struct sha256 hash;
	sha256_init(&hash);
	sha256_add_string(&hash, STRUCTPIPE_VERSION); /* For what becomes of NVRTC's result. */
	sha256_add_string(&hash, nvrtc->path);
	sha256_add(&hash, &nvrtc->major, sizeof(nvrtc->major));
	sha256_add(&hash, &nvrtc->minor, sizeof(nvrtc->minor));
	for (int i = 0; i < job->option_count; i++)
		sha256_add_string(&hash, job->options[i]);
	for (int i = 0; i < job->header_count; i++)
		sha256_add_string(&hash, job->header_texts[i]);
	sha256_add_string(&hash, job->source);
	return sha256_finish(&hash);
}

/* An entry of the cache is the image, and then a byte of these. */
enum {
	ENTRY_RECURSIVE = 1,
	ENTRY_FRAGILE = 2,
};

static int compile(const struct transform *transform, const struct nvrtc_job *job,
		   struct blob *entry, struct error *error)
{
	struct blob ptx;
	int rc = nvrtc_compile(job, entry, &ptx, error);
	if (rc == -EINVAL)
		error_prefix(error,
			     "%s compiles for the CPU but not for the GPU, which takes only the "
			     "language that C and CUDA C++ share (see docs/transforms.md)",
			     transform->name);
	if (rc != 0)
		return rc;
	char *assembly = ptx_allow_misalignment(ptx.data);
	char *safer = ptx_avoid_faults(assembly != NULL ? assembly : ptx.data);
	if (safer != NULL) {
		free(assembly);
		assembly = safer;
	}
	bool fragile = ptx_is_fragile(ptx.data);
	if (assembly == NULL && fragile)
		assembly = memory_strdup(ptx.data);
	if (assembly != NULL) {
		free(entry->data);
		*entry = (struct blob){assembly, strlen(assembly) + 1};
	}
	entry->data = memory_resize(entry->data, entry->size + 1, 1);
	entry->data[entry->size++] =
		(char)(ENTRY_RECURSIVE * ptx_may_recurse(ptx.data) | ENTRY_FRAGILE * fragile);
	rc = assertions_check(transform, ptx.data, error);
	free(ptx.data);
	return rc;
}

static int compile_cached(const struct transform *transform, const struct nvrtc_job *job,
			  const struct nvrtc_info *nvrtc, struct gpu_code *code,
			  struct error *error)
{
	struct cache cache;
	int rc = cache_open(&cache, transform->cache_folder, error);
	if (rc < 0)
		return rc;
	struct digest key = key_of(job, nvrtc);
	struct blob entry = {0};
	if (!cache_get(&cache, &key, &entry) && (rc = compile(transform, job, &entry, error)) == 0)
		cache_put(&cache, &key, &entry);
	cache_close(&cache);
	if (rc != 0) {
		free(entry.data);
		return rc;
	}
	char traits = entry.data[--entry.size];
	*code = (struct gpu_code){entry, traits & ENTRY_RECURSIVE, traits & ENTRY_FRAGILE};
	return 0;
}

/* CUDA 12.x has PTX 8.x, but 8.(x - 1) from 12.6 on; and 13.x has 9.x. */
void gpu_code_fit_driver(struct gpu_code *code, int driver_version)
{
	int major = driver_version / 1000, minor = driver_version % 1000 / 10;
	minor -= major == 12 && minor >= 6;
	char mark[32];
	int length = snprintf(mark, sizeof(mark), "\n.version %d.", major - 4);
	char *found =
		strncmp(code->image.data, "//", 2) == 0 ? strstr(code->image.data, mark) : NULL;
	if (found != NULL && found[length] - '0' > minor)
		found[length] = (char)('0' + minor);
}

int transform_compile_gpu(const struct transform *transform, int sm, struct gpu_code *code,
			  struct error *error)
{
	*code = (struct gpu_code){0};
	char *source = NULL;
	struct nvrtc_info nvrtc;
	int rc = nvrtc_load(&nvrtc, error);
	if (rc == 0)
		rc = nvrtc_check_target(sm, error);
	if (rc == 0)
		rc = write_source(transform, &source, error);
	if (rc < 0)
		return rc;

	struct command options = {0};
	command_add_flags(&options, flags);
	command_add(&options, "-arch=sm_%d", sm);
	command_add(&options, "--fmad=%s", transform->math == MATH_FAST ? "true" : "false");
	const char *names[MAX_HEADERS];
	const char *texts[MAX_HEADERS];
	struct nvrtc_job job = {
		.source = source,
		.header_names = names,
		.header_texts = texts,
		.header_count = list_headers(names, texts),
		.options = (const char *const *)options.words,
		.option_count = (int)options.count,
	};
	rc = compile_cached(transform, &job, &nvrtc, code, error);
	free(source);
	command_finish(&options);
	return rc;
}
