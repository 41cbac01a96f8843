#include "io/zmq/keys.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

static bool is_key(const char *line)
{
	static const char z85[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				  ".-:+=^!/*?&<>()[]{}@%$#";
	uint8_t bytes[KEY_SIZE];
	return strlen(line) == KEY_TEXT_SIZE && strspn(line, z85) == KEY_TEXT_SIZE &&
	       zmq_z85_decode(bytes, line) != NULL;
}

int keys_read(const char *path, struct key_list *list, struct error *error)
{
	struct blob file;
	int rc = file_read(path, MIB, &file, error);
	if (rc != 0)
		return rc;
	REQUIRE(file.data != NULL);
	size_t before = list->count;
	char *rest = file.data;
	for (int number = 1; rc == 0 && rest != NULL; number++) {
		char *line = text_trim(strsep(&rest, "\n"));
		/* A key may start with '#', but holds no space. */
		line[strcspn(line, " \t")] = '\0';
		if (is_key(line)) {
			list->keys = memory_resize(list->keys, list->count + 1, sizeof(struct key));
			memcpy(list->keys[list->count++].text, line, KEY_TEXT_SIZE + 1);
		} else if (line[0] != '\0' && strcmp(line, "#") != 0) {
			rc = error_set(
				error, EINVAL,
				"%s:%d: expected a key of 40 Z85 characters, as "
				"structpipe keygen writes, or a comment that starts with \"# \"",
				path, number);
		}
	}
	if (rc == 0 && list->count == before)
		rc = error_set(error, EINVAL, "%s holds no key", path);
	explicit_bzero(file.data, file.size);
	free(file.data);
	return rc;
}

int keys_read_one(const char *path, struct key *key, struct error *error)
{
	struct key_list list = {0};
	int rc = keys_read(path, &list, error);
	if (rc == 0 && list.count != 1)
		rc = error_set(error, EINVAL, "%s holds %zu keys, not one", path, list.count);
	if (rc == 0)
		*key = list.keys[0];
	free(list.keys);
	return rc;
}
