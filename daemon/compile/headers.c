#include "compile/headers.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/writer.h"
#include "kernels/embedded.h"

/* What these have to offer on both targets is in libc/standard.h and libc/functions.h. */
static const char *const empty_headers[] = {
	"assert.h", "ctype.h",  "errno.h",    "float.h",   "inttypes.h", "limits.h",
	"math.h",   "memory.h", "stdalign.h", "stdbool.h", "stddef.h",   "stdint.h",
	"stdlib.h", "string.h", "strings.h",  "unistd.h",
};

/* Other headers are the system's. Those may need more than a stand-in has, so once one of the C
 * library's is in, the real header is added. */
#define THEN_THE_REAL(name) "#ifdef _FEATURES_H\n#include_next <" name ">\n#endif\n"

/* The real one declares ntohl and its kin, which must not be macros until then. */
#define INTERNET_HEADER(name)                                                                      \
	"#undef ntohs\n#undef htons\n#undef ntohl\n#undef htonl\n"                                 \
	"#pragma push_macro(\"STRUCTPIPE_NOT_YET\")\n#define STRUCTPIPE_NOT_YET\n" THEN_THE_REAL(  \
		name) "#pragma pop_macro(\"STRUCTPIPE_NOT_YET\")\n#include "                       \
		      "\"../../libc/byte_order.h\"\n"

static const struct embedded_file short_headers[] = {
	{"arpa/inet.h", INTERNET_HEADER("arpa/inet.h")},
	{"netinet/in.h", INTERNET_HEADER("netinet/in.h")},
	{"byteswap.h", "#include \"../libc/byte_order.h\"\n"},
	{"complex.h", "#include \"../libc/complex.h\"\n"},
	{"endian.h", "#include \"../libc/byte_order.h\"\n"},
	{"linux/types.h",
	 "#include \"../../libc/system_types.h\"\n#include_next <linux/types.h>\n"},
	{"sys/time.h", "#include \"../../libc/system_types.h\"\n"},
	{"sys/types.h", "#include \"../../libc/system_types.h\"\n" THEN_THE_REAL("sys/types.h")},
	{"time.h", "#include \"../libc/system_types.h\"\n"},
	/* For the prototypes in a vendor's header. */
	{"stdarg.h", "#pragma once\ntypedef struct structpipe_arguments *va_list;\n"},
	{"stdio.h", "#pragma once\ntypedef struct structpipe_file FILE;\n"},
};

static int write_file(const char *folder, const char *prefix, const char *name, const char *text,
		      struct error *error)
{
	char *path = memory_printf("%s/%s%s", folder, prefix, name);
	char *slash = strrchr(path, '/');
	*slash = '\0';
	int rc = file_make_folder(path, 0700, error);
	*slash = '/';
	if (rc == 0)
		rc = file_create(path, 0600, text, strlen(text), error);
	free(path);
	return rc;
}

int headers_unpack(const char *folder, struct error *error)
{
	int rc = 0;
	for (const struct embedded_file *file = embedded_files; file->path != NULL && rc == 0;
	     file++)
		if (embedded_name_in(file, "cpu/") != NULL ||
		    embedded_name_in(file, "libc/") != NULL ||
		    embedded_name_in(file, "transforms/") != NULL)
			rc = write_file(folder, "", file->path, file->text, error);
	for (size_t i = 0; i < ARRAY_LENGTH(empty_headers) && rc == 0; i++)
		rc = write_file(folder, "include/", empty_headers[i], "", error);
	for (size_t i = 0; i < ARRAY_LENGTH(short_headers) && rc == 0; i++)
		rc = write_file(folder, "include/", short_headers[i].path, short_headers[i].text,
				error);
	return rc;
}

int headers_check_shipped(const char *name, struct error *error)
{
	struct writer names;
	FILE *out = writer_open(&names);
	bool found = false;
	for (const struct embedded_file *file = embedded_files; file->path != NULL; file++) {
		const char *shipped = embedded_name_in(file, "transforms/");
		size_t length = shipped != NULL ? strcspn(shipped, ".") : 0;
		if (length == 0 || strcmp(shipped + length, ".c") != 0)
			continue;
		found |= strlen(name) == length && memcmp(name, shipped, length) == 0;
		fprintf(out, "%s%.*s", ftell(out) > 0 ? ", " : "", (int)length, shipped);
	}
	char *list = writer_close(&names);
	if (!found)
		error_format(error,
			     "there is no shipped transform \"%s\"; choose one of %s, or name your "
			     "own with transform.file",
			     text_escape(name, strlen(name)).text, list);
	free(list);
	return found ? 0 : -ENOENT;
}
