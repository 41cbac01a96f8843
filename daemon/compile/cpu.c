#include "compile/cpu.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/guard.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/writer.h"
#include "compile/glue.h"
#include "compile/lockstep.h"
#include "kernels/cpu/library.h"

/* Room to align a record that is too large for the stack. It is the thread's and not the run's,
 * because the guard may abandon a run at any point. */
static _Thread_local struct scratch {
	void *memory;
	size_t size;
} scratch;
static pthread_key_t scratch_key;

static void release_scratch(void *argument)
{
	struct scratch *own = argument;
	if (own->memory != NULL)
		munmap(own->memory, own->size);
	*own = (struct scratch){0};
}

static void create_scratch_key(void)
{
	REQUIRE(pthread_key_create(&scratch_key, release_scratch) == 0);
}

static void *get_scratch(size_t size)
{
	if (size > scratch.size) {
		release_scratch(&scratch);
		void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				    -1, 0);
		if (memory == MAP_FAILED)
			return NULL;
		scratch = (struct scratch){memory, size};
		pthread_setspecific(scratch_key, &scratch);
	}
	return scratch.memory;
}

/* The loader gets a copy of its own, so nothing that happens in the cache can reach running code.
 * It knows libraries by path, hence a name that other code can never have. */
static int open_library(struct transform *transform, const char *folder, const struct blob *code,
			struct error *error)
{
	char *path = memory_printf("%s/%s.so", folder, sha256_of(code->data, code->size).hex);
	int rc = file_create(path, 0700, code->data, code->size, error);
	if (rc == 0) {
		transform->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
		if (transform->library == NULL)
			rc = error_set(error, ENOEXEC,
				       "cannot load the compiled transform: %s; if that folder is "
				       "mounted noexec, set transform.cache to another",
				       dlerror());
	}
	free(path);
	return rc;
}

static int check_alignment(const char *role, size_t size, size_t align, struct error *error)
{
	if (align > TRANSFORM_MAX_ALIGN)
		return error_set(error, EINVAL,
				 "%s is aligned to %zu bytes, and the limit is %d; lower the "
				 "alignment, and keep the size with a padding field",
				 role, align, TRANSFORM_MAX_ALIGN);
	if (size % align != 0)
		return error_set(error, EINVAL,
				 "%s takes %zu bytes but is aligned to %zu, so it cannot form an "
				 "array; move the alignment from the typedef to the struct",
				 role, size, align);
	return 0;
}

static int check_step(const struct step *step, struct error *error)
{
	int rc = check_alignment("in", step->in->size, step->code->in_align, error);
	if (rc == 0 && step->keeping.state != NULL)
		rc = check_alignment("state", step->keeping.cell_size, step->code->cell_align,
				     error);
	return rc != 0 ? rc : check_alignment("out", step->out->size, step->code->out_align, error);
}

/* A regrouped record starts wherever one of its parts does, and a history is read in place. */
static int check_history(const struct plan *plan, const struct group *group, struct error *error)
{
	const struct step *step = group->steps[0];
	if (step->history == 0 || !plan_regroups(plan, group) ||
	    plan->streams[group->source].size % step->code->in_align == 0)
		return 0;
	return error_set(error, EINVAL,
			 "step %s has a history, so its In cannot be aligned further than the "
			 "records that it is made of; drop the alignment",
			 step->name);
}

struct defaults_call {
	void (*defaults)(void *);
	void *params;
	uint64_t timeout;
	enum guard_result result;
};

static void *call_defaults(void *argument)
{
	struct defaults_call *call = argument;
	guard_thread_init(call->timeout);
	call->result = guard_run(call->defaults, call->params);
	guard_thread_finish();
	return NULL;
}

static int make_params(struct transform *transform, void (*defaults)(void *), uint64_t timeout,
		       struct error *error)
{
	size_t room = roundup(transform->params_size, TRANSFORM_MAX_ALIGN);
	transform->params = aligned_alloc(TRANSFORM_MAX_ALIGN, room);
	if (transform->params == NULL)
		return error_set(error, ENOMEM, "no memory for %s of Params", text_size(room).text);
	memset(transform->params, 0, room);
	if (defaults == NULL)
		return 0;

	/* A thread has one guard, and the caller's may be in use. */
	struct defaults_call call = {defaults, transform->params, timeout, GUARD_OK};
	pthread_t thread;
	errno = pthread_create(&thread, NULL, call_defaults, &call);
	if (errno != 0)
		return error_errno(error, "cannot start a thread for defaults");
	pthread_join(thread, NULL);
	if (call.result != GUARD_OK)
		return error_set(error, EINVAL, "defaults %s", guard_describe(call.result));
	return 0;
}

static int connect_library(struct transform *transform, uint64_t timeout, struct error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, create_scratch_key);
	struct structpipe_library *library = dlsym(transform->library, "structpipe_library");
	REQUIRE(library != NULL);
	library->scratch = get_scratch;
	transform->mend_input = library->mend_input;
	transform->mend_params = library->mend_params;

	int rc = 0;
	for (size_t i = 0; rc == 0 && i < transform->step_count; i++) {
		struct step *step = &transform->steps[i];
		step->code = library->steps[i];
		if (step->code != NULL && (rc = check_step(step, error)) != 0 &&
		    transform->has_steps)
			error_prefix(error, "step %s", step->name);
	}
	for (size_t i = 0; rc == 0 && i < transform->plan.group_count; i++)
		rc = check_history(&transform->plan, &transform->plan.groups[i], error);
	if (rc == 0)
		rc = check_alignment("params", transform->params_size, library->params_align,
				     error);
	if (rc == 0 && transform->params_size > 0)
		rc = make_params(transform, library->defaults, timeout, error);
	if (rc < 0)
		error_prefix(error, "%s", transform->name);
	return rc;
}

int cpu_load(struct transform *transform, const struct compiler *compiler, struct error *error)
{
	struct writer writer;
	FILE *out = writer_open(&writer);
	glue_write(transform, GLUE_CPU, out);
	fputs("#include \"cpu/library.h\"\n", out);
	for (size_t i = 0; i < transform->step_count; i++) {
		const struct step *step = &transform->steps[i];
		if (step->function == NULL)
			continue;
		lockstep_write(transform->source, step, out);
		glue_include(transform, step, step->form, "cpu/step.h", out);
	}
	fprintf(out, "static const struct structpipe_step *const structpipe_steps[%zu] = {",
		transform->step_count);
	for (size_t i = 0; i < transform->step_count; i++) {
		if (transform->steps[i].function != NULL)
			fprintf(out, "[%zu] = &structpipe_step_%zu,", i, i);
	}
	fputs("};\n#include \"cpu/exports.h\"\n", out);
	char *ending = writer_close(&writer);

	struct blob code = {0};
	int rc = compiler_build(compiler, COMPILER_RUN, transform->source, ending, &code, error);
	if (rc == 0)
		rc = open_library(transform, compiler->cache.work, &code, error);
	if (rc == 0)
		rc = connect_library(transform, compiler->settings->timeout, error);
	free(code.data);
	free(ending);
	return rc;
}
