#include "proto/support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "build_config.h"

const char *structpipe_version(void)
{
	return STRUCTPIPE_VERSION;
}

void support_describe(struct structpipe_error *error, const char *format, ...)
{
	if (error == NULL)
		return;
	int saved = errno;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	errno = saved;
}

int64_t support_now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t support_deadline(int timeout_ms)
{
	return timeout_ms < 0 ? INT64_MAX / 2 : support_now_ms() + timeout_ms;
}

int support_copy_options(void *ours, size_t our_size, const void *theirs, size_t their_size,
			 struct structpipe_error *error)
{
	if (theirs == NULL)
		return support_fail(error, EINVAL, "the options are NULL");
	for (size_t i = our_size; i < their_size; i++)
		if (((const char *)theirs)[i] != 0)
			return support_fail(error, ENOTSUP,
					    "an option is set that libstructpipe %s does not have",
					    STRUCTPIPE_VERSION);
	memset(ours, 0, our_size);
	memcpy(ours, theirs, MIN(our_size, their_size));
	return 0;
}

int support_default(int *option, const char *name, int fallback, int least,
		    struct structpipe_error *error)
{
	if (*option == 0)
		*option = fallback;
	if (*option < least)
		return support_fail(error, EINVAL, "%s cannot be %d", name, *option);
	return 0;
}

int support_check_stream(size_t record_size, enum structpipe_pattern pattern, bool fixed_payload,
			 size_t payload_frame, struct structpipe_error *error)
{
	if (record_size == 0)
		return support_fail(error, EINVAL, "record_size is not set");
	if (pattern > STRUCTPIPE_PUB_SUB)
		return support_fail(error, EINVAL, "pattern %u is unknown", pattern);
	if (payload_frame != 0 && !fixed_payload)
		return support_fail(error, EINVAL, "payload_frame needs fixed_payload");
	return 0;
}

size_t support_list_length(const char *const *list)
{
	size_t length = 0;
	while (list != NULL && list[length] != NULL)
		length++;
	return length;
}
