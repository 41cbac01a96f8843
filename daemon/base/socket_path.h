/* Unix sockets in the file system. */
#pragma once

#include <sys/un.h>

#include "base/error.h"

int socket_path_address(const char *path, struct sockaddr_un *address, struct error *error);

/* Makes way for a bind: removes a dead socket, and fails for a live one or any other file. */
int socket_path_clear(const char *path, struct error *error);
