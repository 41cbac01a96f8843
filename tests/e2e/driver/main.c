#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver.h"

#define MAX_BLOCKS 32

struct structpipe_error driver_error;

static json_t *settings;
static void *blocks[MAX_BLOCKS];
static size_t block_count;

/* Not exit, whose leak check would report all that the failed step still holds. */
void driver_fail(const char *message)
{
	fprintf(stderr, "%s\n", message);
	_exit(1);
}

void driver_check(int rc)
{
	if (rc == 0)
		return;
	fprintf(stderr, "%s: ", strerrorname_np(-rc));
	driver_fail(driver_error.message);
}

static void *allocate(size_t size)
{
	if (block_count == MAX_BLOCKS || (blocks[block_count] = calloc(1, size + 1)) == NULL)
		driver_fail("out of memory");
	return blocks[block_count++];
}

const json_t *driver_setting(const char *key)
{
	return json_object_get(settings, key);
}

long long driver_number(const char *key)
{
	return json_integer_value(driver_setting(key));
}

bool driver_flag(const char *key)
{
	return json_is_true(driver_setting(key));
}

const char *const *driver_list(const char *key)
{
	const json_t *array = driver_setting(key);
	const char **list = allocate((json_array_size(array) + 1) * sizeof(*list));
	for (size_t i = 0; i < json_array_size(array); i++)
		list[i] = json_string_value(json_array_get(array, i));
	return list;
}

struct bytes driver_file(const char *path)
{
	struct stat status;
	FILE *file = fopen(path, "rb");
	if (file == NULL || fstat(fileno(file), &status) != 0)
		driver_fail("cannot open a file");
	struct bytes bytes = {allocate((size_t)status.st_size), (size_t)status.st_size};
	if (fread(bytes.data, 1, bytes.size, file) != bytes.size)
		driver_fail("cannot read a file");
	fclose(file);
	return bytes;
}

struct structpipe_curve driver_curve(void)
{
	return (struct structpipe_curve){json_string_value(driver_setting("server_key")),
					 json_string_value(driver_setting("secret_key"))};
}

uint64_t driver_fingerprint(void)
{
	const char *digits = json_string_value(driver_setting("fingerprint"));
	return digits != NULL ? strtoull(digits, NULL, 16) : 0;
}

bool driver_dismissed(int timeout_ms)
{
	return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, timeout_ms) == 1;
}

void driver_report(json_t *report)
{
	json_dumpf(report, stdout, 0);
	json_decref(report);
	putchar('\n');
	fflush(stdout);
}

int main(int argc, char **argv)
{
	if (argc != 3 || (settings = json_loads(argv[2], 0, NULL)) == NULL)
		driver_fail("usage: driver client|producer|consumer JSON");
	if (strcmp(argv[1], "client") == 0)
		driver_client();
	else if (strcmp(argv[1], "producer") == 0)
		driver_producer();
	else
		driver_consumer();
	while (block_count > 0)
		free(blocks[--block_count]);
	json_decref(settings);
	return 0;
}
