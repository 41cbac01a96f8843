#include "../transform/fixture.h"
#include "build_config.h"
#include "settings/settings_keys.h"

static void check(const char *value, const char *folder, const char *expected)
{
	const struct settings_key *key = settings_key_named("state", "file");
	struct setting_text text = {0};
	struct error error;
	cr_assert_eq(settings_key_store(key, &text, value, "test", folder, &error), 0);
	cr_assert_str_eq(text.value, expected);
	settings_key_clear(key, &text);
}

Test(state_path, only_the_services_settings_lead_to_its_state_folder)
{
	check("a.state", SERVICE_SETTINGS, "/var/lib/structpipe/a.state");
	check("/srv/a.state", SERVICE_SETTINGS, "/srv/a.state");
	check("a.state", "/home/ada", "/home/ada/a.state");
	check("a.state", NULL, "a.state");
}
