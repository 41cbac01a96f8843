/* The input as a settings file, and then as the argument of --set. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "settings/settings.h"

static void load(const struct settings_source *source)
{
	struct settings settings;
	struct settings again;
	if (!fuzz_succeeded(settings_load(&settings, source, fuzz_error())))
		return;
	REQUIRE((settings.transform.name.value == NULL) != (settings.transform.file.value == NULL));
	size_t endpoints = settings.input.socket.bind.count + settings.input.socket.connect.count;
	REQUIRE(endpoints > 0 && endpoints <= SETTINGS_MAX_ENDPOINTS);
	REQUIRE(settings.engine.devices.count <= SETTINGS_MAX_DEVICES);
	bool for_daemon = fuzz_succeeded(settings_check_destinations(&settings, fuzz_error()));
	for (size_t i = 1; i < settings.output_count; i++) {
		const struct output_settings *output = &settings.outputs[i];
		REQUIRE(settings_find_output(&settings, output->name) == output);
		int destinations = (output->file.value != NULL) +
				   (settings_first_endpoint(&output->socket) != NULL);
		REQUIRE(destinations == 1 || (destinations == 0 && !for_daemon));
	}

	/* A reload of settings that have not changed is never refused. */
	REQUIRE(settings_load(&again, source, fuzz_error()) == 0);
	REQUIRE(settings_check_reload(&settings, &again, fuzz_error()) == 0);
	settings_finish(&again);
	settings_finish(&settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	load(&(struct settings_source){.file = fuzz_file(data, size)});

	char *override = strndup((const char *)data, size);
	load(&(struct settings_source){.overrides = (const char *[]){override},
				       .override_count = 1});
	free(override);
	return 0;
}
