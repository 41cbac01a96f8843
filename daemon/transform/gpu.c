/* transform_compile_gpu: puts the transform and the kernel together for NVRTC. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/embedded.h"
#include "transform/cache.h"
#include "transform/command.h"
#include "transform/glue.h"
#include "transform/nvrtc.h"
#include "transform/transform.h"
#include "transform/translate.h"
#include "transform/writer.h"

#define MAX_HEADERS 32

static const char flags[] = "-std=c++20 -default-device --device-int128 -lineinfo -w "
			    "--prec-div=true --prec-sqrt=true --ftz=false";

static char *write_source(const struct transform *transform)
{
	struct writer writer;
	FILE *out = writer_open(&writer);
	fputs(transform->source, out);
	glue_write(transform, out);
	glue_write_assertions(transform, out);
	char *c = writer_close(&writer);

	out = writer_open(&writer);
	fputs("#include \"prelude.cuh\"\nnamespace structpipe_c {\n", out);
	translate_to_cuda(c, out);
	fputs("}\n#include \"adapter.cuh\"\n", out);
	free(c);
	return writer_close(&writer);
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

static int compile_cached(const struct transform *transform, const struct nvrtc_job *job,
			  const struct nvrtc_info *nvrtc, struct blob *cubin, struct error *error)
{
	struct cache cache;
	int rc = cache_open(&cache, transform->cache_folder, error);
	if (rc < 0)
		return rc;
	struct digest key = key_of(job, nvrtc);
	if (!cache_get(&cache, &key, cubin)) {
		rc = nvrtc_compile(job, cubin, error);
		if (rc == 0)
			cache_put(&cache, &key, cubin);
		else if (rc == -EINVAL)
			error_prefix(
				error,
				"%s compiles for the CPU but not for the GPU, which takes only "
				"the language that C and CUDA C++ share (see docs/transforms.md)",
				transform->name);
	}
	cache_close(&cache);
	return rc;
}

int transform_compile_gpu(const struct transform *transform, int sm, struct blob *cubin,
			  struct error *error)
{
	*cubin = (struct blob){0};
	struct nvrtc_info nvrtc;
	int rc = nvrtc_load(&nvrtc, error);
	if (rc == 0)
		rc = nvrtc_check_target(sm, error);
	if (rc < 0)
		return rc;

	struct command options = {0};
	command_add_flags(&options, flags);
	command_add(&options, "-arch=sm_%d", sm);
	command_add(&options, "--fmad=%s", transform->math == MATH_FAST ? "true" : "false");
	char *source = write_source(transform);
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
	rc = compile_cached(transform, &job, &nvrtc, cubin, error);
	free(source);
	command_finish(&options);
	return rc;
}
