/* Lets test_c_client*.py use libstructpipe as a C program does: driver ROLE JSON-SETTINGS.
 * Any failure ends the process with "ERRNO_NAME: message" on stderr. */
#pragma once

#include <jansson.h>
#include <structpipe.h>

struct bytes {
	char *data;
	size_t size;
};

extern struct structpipe_error driver_error;

void driver_check(int rc);
__attribute__((noreturn)) void driver_fail(const char *message);

/* A setting that is absent is 0, false or NULL. What these return lasts as long as the process. */
const json_t *driver_setting(const char *key);
long long driver_number(const char *key);
bool driver_flag(const char *key);
const char *const *driver_list(const char *key);
struct bytes driver_file(const char *path);
struct structpipe_curve driver_curve(void);
uint64_t driver_fingerprint(void);

/* Whether the test has closed our standard input. */
bool driver_dismissed(int timeout_ms);

/* Prints a line, and takes the reference. */
void driver_report(json_t *report);

void driver_client(void);
void driver_producer(void);
void driver_consumer(void);
