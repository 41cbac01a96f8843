#include "service/control_request.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

static const char *const commands[] = {
	[CONTROL_STATUS] = "status", [CONTROL_RELOAD] = "reload", [CONTROL_ATTACH] = "attach",
	[CONTROL_DETACH] = "detach", [CONTROL_SET] = "set",       [CONTROL_TAP] = "tap",
};

static int read_command(const json_t *object, struct control_request *request, struct error *error)
{
	const char *name = json_get_text(object, "command");
	for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
		if (strcmp(name, commands[i]) == 0) {
			request->command = (enum control_command)i;
			return 0;
		}
	}
	return error_set(error, EINVAL, "unknown command '%s'",
			 text_escape(name, strlen(name)).text);
}

static int read_token(const json_t *object, uint8_t *token, struct error *error)
{
	static const char digits[] = "0123456789abcdef";
	const char *text = json_get_text(object, "token");
	const size_t length = 2 * (size_t)WIRE_TOKEN_SIZE;
	if (strlen(text) != length || strspn(text, digits) != length)
		return error_set(error, EINVAL, "the token must be %zu lower-case hex digits",
				 length);
	for (size_t i = 0; i < length; i++)
		token[i / 2] = (uint8_t)(token[i / 2] << 4 | (strchr(digits, text[i]) - digits));
	return 0;
}

static int read_params(json_t *object, struct control_request *request, struct error *error)
{
	json_t *params = json_object_get(object, "params");
	bool valid = json_object_size(params) > 0;
	const char *name = NULL;
	json_t *value = NULL;
	json_object_foreach(params, name, value) valid &= json_is_string(value);
	if (!valid)
		return error_set(error, EINVAL,
				 "params must be an object with a string for each name");
	request->params = json_incref(params);
	return 0;
}

int control_request_parse(const void *packet, size_t size, struct control_request *request,
			  struct error *error)
{
	json_error_t problem;
	json_t *object = json_loadb(packet, size, JSON_REJECT_DUPLICATES, &problem);
	*request = (struct control_request){
		.instance = strtoull(json_get_text(object, "instance"), NULL, 16)};
	int rc = object != NULL ? read_command(object, request, error)
				: error_set(error, EINVAL, "the request is not a JSON object: %s",
					    text_escape(problem.text, strlen(problem.text)).text);
	if (size > (request->command == CONTROL_SET ? CONTROL_MAX_SET : CONTROL_MAX_REQUEST))
		rc = error_set(error, EMSGSIZE,
			       "a request may have at most %d bytes, or %zu to set",
			       CONTROL_MAX_REQUEST, CONTROL_MAX_SET);
	if (rc == 0 && request->command == CONTROL_DETACH)
		rc = read_token(object, request->token, error);
	if (rc == 0 && request->command == CONTROL_SET)
		rc = read_params(object, request, error);
	const char *from = json_get_text(object, "from");
	snprintf(request->from, sizeof(request->from), "%s", from[0] != '\0' ? from : "last");
	json_decref(object);
	return rc;
}

uint32_t control_override_digest(const char *override)
{
	return (uint32_t)text_hash(override, strlen(override));
}
