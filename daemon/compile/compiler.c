#include "compile/compiler.h"

#include <ctype.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/writer.h"
#include "compile/command.h"
#include "compile/headers.h"
#include "kernels/embedded.h"

#define TIME_LIMIT (120 * NS_PER_S)
#define MAX_FILE (256 * MIB)

#ifdef __aarch64__
#define HOST_FLAG "-mcpu=native"
#else
#define HOST_FLAG "-march=native"
#endif

/* "linux" and "unix" are fair names for fields. */
static const char language_flags[] = "-x c -std=gnu11 -Ulinux -Uunix";

/* -fgnu89-inline gives a plain inline function a body to call, as it has on the GPU. */
static const char library_flags[] =
	"-shared -fPIC -pipe -nostdlib -fvisibility=hidden -fgnu89-inline -fno-stack-protector";

static const char probe_flags[] =
	"-O0 -gdwarf-4 -fno-eliminate-unused-debug-types -fno-builtin "
	"-Werror=implicit-function-declaration -Werror=implicit-int "
	"-Werror=int-conversion -Werror=incompatible-pointer-types -Werror=return-type";

/* The second half keeps a faulty transform's fault: a crash stays a crash that the guard can
 * catch, and an endless loop stays endless. */
static const char run_flags[] =
	"-O3 " HOST_FLAG " -w -fno-math-errno -fno-trapping-math -fno-semantic-interposition "
	"-fno-strict-aliasing -fwrapv -Wl,-z,defs "
	"-fsanitize=integer-divide-by-zero -fno-sanitize-recover=all "
	"-fno-delete-null-pointer-checks -fno-finite-loops -fstack-clash-protection";

/* The work folder's name is random, and must reach neither a cache key nor a user. */
static char *hide_work_folder(const struct compiler *compiler, const char *text)
{
	const char *work = compiler->cache.work;
	struct writer result;
	FILE *out = writer_open(&result);
	for (const char *found; (found = strstr(text, work)) != NULL; text = found + strlen(work)) {
		fwrite(text, 1, (size_t)(found - text), out);
		fputs("<structpipe>", out);
	}
	fputs(text, out);
	return writer_close(&result);
}

/* Compilers go on to advise a header, which would not help, so only the errors are kept. */
static void explain_undeclared(const char *diagnostics, FILE *out)
{
	for (const char *line = diagnostics, *end; *line != '\0'; line = end + (*end == '\n')) {
		end = strchrnul(line, '\n');
		if (memmem(line, (size_t)(end - line), "error: ", 7) != NULL)
			fprintf(out, "%.*s\n", (int)(end - line), line);
	}
	fputs("A transform can call its own functions, those of <math.h>, abs, memcpy, memmove, "
	      "memset and memcmp, which also compares text. Others do not exist on the GPU, "
	      "whatever header is included; only <complex.h> adds its own.",
	      out);
}

static char *explain(const char *diagnostics)
{
	struct writer result;
	FILE *out = writer_open(&result);
	if (strstr(diagnostics, "implicit-function-declaration") != NULL)
		explain_undeclared(diagnostics, out);
	else
		fprintf(out, "%.7000s\n", diagnostics);
	if (strstr(diagnostics, "No such file") != NULL || strstr(diagnostics, "not found") != NULL)
		fputs("Headers come from the including file's folder, from transform.include and "
		      "from "
		      "the system.",
		      out);
	return writer_close(&result);
}

/* output may be NULL. */
static int run(const struct compiler *compiler, const struct command *command, char **output,
	       struct error *error)
{
	char *printed;
	int status = command_run(command, compiler->cache.work, TIME_LIMIT, &printed, error);
	if (status < 0)
		return status;
	if (status == 0 && output != NULL) {
		*output = printed;
		return 0;
	}
	if (status > 0) {
		char *diagnostics = hide_work_folder(compiler, printed);
		char *whole = explain(text_trim(diagnostics));
		error_format(error, "%s exited with status %d:\n%s", compiler->program, status,
			     text_trim(whole));
		free(whole);
		free(diagnostics);
	}
	free(printed);
	return status == 0 ? 0 : -EINVAL;
}

static int add_answer(struct compiler *compiler, const char *question, struct sha256 *hash,
		      struct error *error)
{
	struct command command = {0};
	command_add(&command, "%s", compiler->program);
	command_add_flags(&command, question);
	char *answer = NULL;
	int rc = run(compiler, &command, &answer, error);
	if (rc == 0) {
		sha256_add_string(hash, answer);
		compiler->is_clang |= strstr(answer, "#define __clang__ ") != NULL;
	}
	free(answer);
	command_finish(&command);
	return rc;
}

static int identify(struct compiler *compiler, struct error *error)
{
	struct sha256 hash;
	sha256_init(&hash);
	sha256_add_string(&hash, gnu_get_libc_version());
	for (const struct embedded_file *file = embedded_files; file->path != NULL; file++)
		if (embedded_name_in(file, "cpu/") != NULL ||
		    embedded_name_in(file, "libc/") != NULL)
			sha256_add_string(&hash, file->text);

	/* The predefined macros name the processor and each extension that the code may use. */
	int rc = add_answer(compiler, "--version", &hash, error);
	if (rc == 0)
		rc = add_answer(compiler, HOST_FLAG " -E -dM -x c /dev/null", &hash, error);
	if (rc < 0)
		error_prefix(error, "transforms need a C compiler (install gcc or clang, or set "
				    "transform.compiler)");
	compiler->identity = sha256_finish(&hash);
	return rc;
}

int compiler_open(struct compiler *compiler, const struct transform_settings *settings,
		  struct error *error)
{
	*compiler = (struct compiler){
		.settings = settings,
		.program = settings->compiler.value != NULL ? settings->compiler.value : "cc",
	};
	int rc = cache_open(&compiler->cache, settings->cache.value, error);
	if (rc == 0)
		rc = headers_unpack(compiler->cache.work, error);
	if (rc == 0)
		rc = identify(compiler, error);
	if (rc < 0)
		compiler_close(compiler);
	return rc;
}

void compiler_close(struct compiler *compiler)
{
	cache_close(&compiler->cache);
}

/* With "./" in front, no path can be taken for an option or a file of options. */
static const char *path_prefix(const char *path)
{
	return path[0] == '/' || isalnum((unsigned char)path[0]) ? "" : "./";
}

static int add_define(struct command *command, const struct setting_text *define,
		      struct error *error)
{
	const char *text = define->value;
	size_t length = 0;
	while (isalnum((unsigned char)text[length]) || text[length] == '_')
		length++;
	if (length == 0 || isdigit((unsigned char)text[0]) || strchr("=(", text[length]) == NULL ||
	    strpbrk(text, "\r\n") != NULL)
		return error_set(error, EINVAL,
				 "%s: transform.define must be NAME or NAME=VALUE, not \"%s\"",
				 define->origin, text_escape(text, strlen(text)).text);
	command_add(command, "-D%s", text);
	return 0;
}

static int add_include(struct command *command, const struct setting_text *include,
		       struct error *error)
{
	struct stat status;
	if (stat(include->value, &status) != 0 || !S_ISDIR(status.st_mode))
		return error_set(error, ENOTDIR, "%s: transform.include: %s is not a folder",
				 include->origin, include->value);
	command_add(command, "-I%s%s", path_prefix(include->value), include->value);
	return 0;
}

static int add_source(const struct compiler *compiler, struct command *command, struct error *error)
{
	const char *text = compiler->settings->text;
	if (text != NULL) {
		command_add(command, "%s/source.c", compiler->cache.work);
		return file_create(command->words[command->count - 1], 0600, text, strlen(text),
				   error);
	}
	const struct setting_text *file = &compiler->settings->file;
	if (file->value == NULL) {
		const struct setting_text *name = &compiler->settings->name;
		int rc = headers_check_shipped(name->value, error);
		if (rc < 0)
			error_prefix(error, "%s", name->origin);
		else
			command_add(command, "%s/transforms/%s.c", compiler->cache.work,
				    name->value);
		return rc;
	}
	struct stat status;
	if (stat(file->value, &status) != 0)
		return error_errno(error, "%s: cannot read %s", file->origin, file->value);
	if (!S_ISREG(status.st_mode))
		return error_set(error, EINVAL, "%s: %s is not a file", file->origin, file->value);
	/* Compilers hand the bare name to their next stage, which reads @name as more options. */
	if (basename(file->value)[0] == '@')
		return error_set(error, EINVAL, "%s: the name of %s must not start with @",
				 file->origin, file->value);
	command_add(command, "%s%s", path_prefix(file->value), file->value);
	return 0;
}

/* Adds the output file to the command, runs it and reads that file. */
static int run_for_file(const struct compiler *compiler, struct command *command,
			struct blob *result, struct error *error)
{
	command_add(command, "-o");
	command_add(command, "%s/result", compiler->cache.work);
	int rc = run(compiler, command, NULL, error);
	return rc < 0 ? rc : file_read(command->words[command->count - 1], MAX_FILE, result, error);
}

int compiler_preprocess(const struct compiler *compiler, char **text, struct error *error)
{
	const struct transform_settings *settings = compiler->settings;
	struct command command = {0};
	command_add(&command, "%s", compiler->program);
	command_add_flags(&command, language_flags);
	command_add_flags(&command, "-E -include");
	command_add(&command, "%s/libc/standard.h", compiler->cache.work);
	int rc = 0;
	for (size_t i = 0; i < settings->define.count && rc == 0; i++)
		rc = add_define(&command, &settings->define.items[i], error);
	for (size_t i = 0; i < settings->include.count && rc == 0; i++)
		rc = add_include(&command, &settings->include.items[i], error);
	command_add(&command, "-I%s/include", compiler->cache.work);
	if (rc == 0)
		rc = add_source(compiler, &command, error);

	struct blob raw = {0};
	if (rc == 0)
		rc = run_for_file(compiler, &command, &raw, error);
	if (rc == 0)
		*text = hide_work_folder(compiler, raw.data);
	free(raw.data);
	command_finish(&command);
	return rc;
}

static void add_math_flags(const struct compiler *compiler, struct command *command)
{
	/* Clang gets the same rules for complex numbers from cpu/prelude.h. */
	if (!compiler->is_clang)
		command_add(command, "-fcx-fortran-rules");
	/* When GCC 13 threads jumps, it takes a sum that is not large to have no infinite term,
	 * though the other may be a NaN. */
	if (!compiler->is_clang)
		command_add(command, "-fno-thread-jumps");
	if (compiler->settings->math == MATH_EXACT) {
		command_add(command, "-ffp-contract=off");
		/* GCC 12 makes a pair of (double)(float)x a vector, and then drops the rounding. */
		if (!compiler->is_clang)
			command_add(command, "-fno-tree-slp-vectorize");
#ifdef __x86_64__
		/* GCC's vectoriser fuses a*b-c, a*b+c in alternate lanes despite that flag. */
		if (!compiler->is_clang)
			command_add_flags(command, "-mno-fma -mno-fma4 -mno-avx512f");
#endif
		return;
	}
	command_add(command, "-ffp-contract=fast");
#ifdef __x86_64__
	if (compiler->is_clang) {
		command_add(command, "-fveclib=libmvec");
		return;
	}
	/* For some processors GCC leaves a running sum unfused, though not in cpu/lockstep.h. */
	if (compiler->settings->step_count > 0)
		command_add(command, "--param=avoid-fma-max-bits=0");
	command_add(command, "-DSTRUCTPIPE_LIBMVEC=%d", __GLIBC_MINOR__);
	/* GCC would merge the two into a sincos, which it cannot vectorise. */
	command_add_flags(command,
			  "-fno-builtin-sin -fno-builtin-cos -fno-builtin-sinf -fno-builtin-cosf");
#endif
}

static int compile(const struct compiler *compiler, struct command *command, const char *source,
		   struct blob *library, struct error *error)
{
	char *path = memory_printf("%s/unit.c", compiler->cache.work);
	int rc = file_create(path, 0600, source, strlen(source), error);
	if (rc == 0) {
		command_add(command, "%s", path);
		command_add_flags(command, "-lm -lc -lgcc");
		rc = run_for_file(compiler, command, library, error);
		remove(path);
	}
	free(path);
	return rc;
}

int compiler_build(const struct compiler *compiler, enum compiler_goal goal, const char *text,
		   const char *ending, struct blob *library, struct error *error)
{
	struct command command = {0};
	command_add(&command, "%s", compiler->program);
	command_add_flags(&command, language_flags);
	command_add_flags(&command, library_flags);
	command_add_flags(&command, goal == COMPILER_PROBE ? probe_flags : run_flags);
	if (goal == COMPILER_RUN)
		add_math_flags(compiler, &command);
	char *source = memory_printf("#include \"cpu/prelude.h\"\n%s%s", text, ending);

	struct sha256 hash;
	sha256_init(&hash);
	sha256_add_string(&hash, compiler->identity.hex);
	for (size_t i = 0; i < command.count; i++)
		sha256_add_string(&hash, command.words[i]);
	sha256_add_string(&hash, source);
	struct digest key = sha256_finish(&hash);

	int rc = 0;
	if (!cache_get(&compiler->cache, &key, library)) {
		rc = compile(compiler, &command, source, library, error);
		if (rc == 0)
			cache_put(&compiler->cache, &key, library);
	}
	free(source);
	command_finish(&command);
	return rc;
}
