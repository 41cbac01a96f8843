/* The input as one packet on the control socket. */
#include "fuzz.h"
#include "service/control_request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct control_request request;
	struct error *error = fuzz_error();
	if (fuzz_succeeded(control_request_parse(data, size, &request, error)))
		return 0;
	/* The refusal quotes the peer, and is printed. */
	for (const char *at = error->text; *at != '\0'; at++)
		REQUIRE(*at >= ' ' && *at <= '~');
	return 0;
}
