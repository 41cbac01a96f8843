#include "settings/settings_value.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/text.h"

#define DIGITS "0123456789"

struct unit {
	const char *name;
	uint64_t factor;
};

static bool parse_with_unit(const char *text, const struct unit *units, struct value_range range,
			    uint64_t *value)
{
	size_t length = strspn(text, DIGITS ".");
	char *digits = memory_printf("%.*s", (int)length, text);
	long double number = 0;
	int rc = number_parse(digits, 0, &number);
	free(digits);
	if (rc != 0)
		return false;
	const char *end = text + length + strspn(text + length, " \t");
	for (; units->name != NULL; units++) {
		long double scaled = roundl(number * units->factor);
		if (strcasecmp(end, units->name) != 0 && !(number == 0 && *end == '\0'))
			continue;
		if (scaled < range.min || scaled > range.max)
			return false;
		*value = (uint64_t)scaled;
		return units->factor > 1 || scaled == number;
	}
	return false;
}

int value_parse_count(const char *text, struct value_range range, uint64_t *count,
		      struct error *error)
{
	static const struct unit plain[] = {{"", 1}, {0}};
	if (strchr(text, '.') == NULL && parse_with_unit(text, plain, range, count))
		return 0;
	return error_set(error, EINVAL, "expected a whole number from %" PRIu64 " to %" PRIu64,
			 range.min, range.max);
}

int value_parse_size(const char *text, struct value_range range, uint64_t *bytes,
		     struct error *error)
{
	static const struct unit units[] = {
		{"", 1},      {"B", 1},        {"KiB", KIB},       {"MiB", MIB},
		{"GiB", GIB}, {"K", KIB},      {"M", MIB},         {"G", GIB},
		{"kB", 1000}, {"MB", 1000000}, {"GB", 1000000000}, {0},
	};
	if (parse_with_unit(text, units, range, bytes))
		return 0;
	return error_set(error, EINVAL, "expected a size from %s to %s, such as 4MiB",
			 text_size(range.min).text, text_size(range.max).text);
}

int value_parse_duration(const char *text, struct value_range range, uint64_t *ns,
			 struct error *error)
{
	static const struct unit units[] = {
		{"us", NS_PER_US},      {"ms", NS_PER_MS},      {"s", NS_PER_S},
		{"min", 60 * NS_PER_S}, {"h", 3600 * NS_PER_S}, {0},
	};
	if (parse_with_unit(text, units, range, ns))
		return 0;
	return error_set(error, EINVAL,
			 "expected a time from %gs to %gs with a unit (us, ms, s, min or h)",
			 clock_seconds(range.min), clock_seconds(range.max));
}

int value_parse_bool(const char *text, bool *value, struct error *error)
{
	static const char *const words[] = {"false", "true", "no", "yes", "off", "on",
					    "0",     "1",    "f",  "t",   "n",   "y"};
	for (size_t i = 0; i < ARRAY_LENGTH(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*value = i % 2 == 1;
			return 0;
		}
	}
	return error_set(error, EINVAL, "expected true or false");
}

int value_parse_choice(const char *text, const char *const *choices, struct value_range range,
		       uint64_t *index, struct error *error)
{
	char all[128] = "";
	uint64_t nearest = range.min;
	for (uint64_t i = range.min; i <= range.max; i++) {
		if (strcasecmp(text, choices[i]) == 0) {
			*index = i;
			return 0;
		}
		if (text_distance(text, choices[i]) < text_distance(text, choices[nearest]))
			nearest = i;
		const char *separator = i == range.min ? "" : i == range.max ? " or " : ", ";
		snprintf(all + strlen(all), sizeof(all) - strlen(all), "%s%s", separator,
			 choices[i]);
	}
	/* That is one letter from cpu, and means the opposite. */
	if (text_distance(text, choices[nearest]) > 2 || strcasecmp(text, "gpu") == 0)
		return error_set(error, EINVAL, "expected %s", all);
	return error_set(error, EINVAL, "expected %s; did you mean %s?", all, choices[nearest]);
}

int value_parse_devices(const char *text, struct device_list *devices, struct error *error)
{
	*devices = (struct device_list){0};
	if (strcasecmp(text, "all") == 0)
		return 0;
	do {
		size_t digits = strspn(text, DIGITS);
		if (digits == 0 || digits > 3 || devices->count == SETTINGS_MAX_DEVICES)
			return error_set(error, EINVAL,
					 "expected all, or up to %d GPU numbers such as 0, 1",
					 SETTINGS_MAX_DEVICES);
		devices->ids[devices->count++] = (int)strtol(text, NULL, 10);
		text += digits;
		text += strspn(text, ", \t");
	} while (*text != '\0');
	return 0;
}

/* A socket would wrap a port above 65535 and ignore letters after it. */
static bool has_port(const char *endpoint, size_t scheme)
{
	const char *colon = strrchr(endpoint, ':');
	if (colon == NULL || colon <= endpoint + scheme)
		return false;
	size_t digits = strspn(colon + 1, DIGITS);
	return (colon[1] == '*' && colon[2] == '\0') ||
	       (digits > 0 && colon[1 + digits] == '\0' && strtol(colon + 1, NULL, 10) <= 65535);
}

bool value_is_nats(const char *endpoint)
{
	return strncmp(endpoint, "nats://", 7) == 0 || strncmp(endpoint, "tls://", 6) == 0;
}

int value_check_server(const char *text, struct error *error)
{
	const char *host = value_is_nats(text) ? strchr(text, '/') + 2 : "";
	if (strchr(text, '@') != NULL)
		return error_set(error, EINVAL,
				 "an address is logged, so it cannot hold a secret; set user and "
				 "password_file");
	if (host[0] == '\0' || host[0] == ':' || strpbrk(host, "/,* \t") != NULL ||
	    (strchr(host, ':') != NULL && host[strlen(host) - 1] != ']' && !has_port(host, 0)))
		return error_set(error, EINVAL,
				 "expected nats://HOST:PORT; repeat the key for more servers");
	return 0;
}

int value_parse_endpoint(const char *text, const char *folder, char **endpoint, struct error *error)
{
	if (value_is_nats(text)) {
		int rc = value_check_server(text, error);
		*endpoint = rc == 0 ? memory_strdup(text) : NULL;
		return rc;
	}
	const size_t scheme = strlen("tcp://");
	bool is_ip = strncmp(text, "tcp://", scheme) == 0 || strncmp(text, "udp://", scheme) == 0;
	if (is_ip && has_port(text, scheme)) {
		*endpoint = memory_strdup(text);
		return 0;
	}
	if (strncmp(text, "ipc://", scheme) != 0 || text[scheme] == '\0')
		return error_set(error, EINVAL,
				 "expected tcp://ADDRESS:PORT, with a port up to 65535, or "
				 "ipc://PATH; or nats://HOST:PORT to connect to, or for an input "
				 "udp://ADDRESS:PORT to bind");

	bool abstract = text[scheme] == '@';
	char *path = file_resolve(abstract ? NULL : folder, text + scheme);
	int rc = 0;
	if (strlen(path) >= sizeof(((struct sockaddr_un *)NULL)->sun_path))
		rc = error_set(error, ENAMETOOLONG, "%s is too long for a socket's path", path);
	else
		*endpoint = memory_printf("ipc://%s", path);
	free(path);
	return rc;
}
