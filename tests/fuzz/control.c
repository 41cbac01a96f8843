/* The input as one packet on the control socket. */
#include <jansson.h>

#include "fuzz.h"
#include "service/control_request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct control_request request;
	struct error *error = fuzz_error();
	if (fuzz_succeeded(control_request_parse(data, size, &request, error))) {
		json_decref(request.params);
		return 0;
	}
	/* The refusal quotes the peer, and is printed: it is UTF-8 without control characters. */
	json_t *text = json_string(error->text);
	REQUIRE(text != NULL);
	json_decref(text);
	for (const uint8_t *at = (const uint8_t *)error->text; *at != '\0'; at++)
		REQUIRE(*at >= ' ' && *at != 0x7f && (at[0] != 0xc2 || at[1] >= 0xa0));
	return 0;
}
