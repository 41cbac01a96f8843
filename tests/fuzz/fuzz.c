#include "fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static struct error error;

const char *fuzz_file(const uint8_t *data, size_t size)
{
	static int fd = -1;
	static char path[32];
	if (fd < 0) {
		fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	}
	REQUIRE(ftruncate(fd, (off_t)size) == 0);
	REQUIRE(pwrite(fd, data, size, 0) == (ssize_t)size);
	return path;
}

struct error *fuzz_error(void)
{
	error.text[0] = '\0';
	return &error;
}

bool fuzz_succeeded(int rc)
{
	REQUIRE(rc >= 0 || error.text[0] != '\0');
	return rc >= 0;
}
