#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "io/zmq/keys.h"

static int write_key(const char *path, mode_t mode, struct key key, struct error *error)
{
	key.text[KEY_TEXT_SIZE] = '\n';
	return file_create(path, mode, key.text, sizeof(key.text), error);
}

static enum exit_status run(const struct cli *cli)
{
	struct error error;
	struct key public;
	struct key secret;
	char *public_path = memory_printf("%s.pub", cli->arguments[0]);
	char *secret_path = memory_printf("%s.key", cli->arguments[0]);
	int rc = zmq_curve_keypair(public.text, secret.text) == 0
			 ? write_key(secret_path, 0600, secret, &error)
			 : error_set(&error, ENOTSUP, "this libzmq was built without CURVE");
	if (rc == 0 && (rc = write_key(public_path, 0644, public, &error)) != 0)
		unlink(secret_path);
	if (rc == 0)
		printf("secret key: %s\npublic key: %s (%s)\n", secret_path, public_path,
		       public.text);
	free(public_path);
	free(secret_path);
	return rc == 0 ? STATUS_DONE : cli_fail(STATUS_FAILED, &error);
}

const struct cli_command command_keygen = {
	.name = "keygen",
	.arguments = "NAME",
	.min_arguments = 1,
	.max_arguments = 1,
	.without_settings = true,
	.summary = "Make a CURVE key pair, NAME.key and NAME.pub",
	.details =
		"It never replaces a file. The daemon's .key is its secret_key, and each client's\n"
		".pub goes into its allowed_keys.",
	.examples = "structpipe keygen server\n"
		    "structpipe keygen sensor1 && cat sensor1.pub >> clients.txt",
	.run = run,
};
