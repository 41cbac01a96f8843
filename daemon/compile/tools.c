#include "compile/tools.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "compile/command.h"
#include "compile/gpu/nvrtc.h"

struct tool_versions tools_find(const struct transform_settings *settings)
{
	struct tool_versions tools;
	struct error error;
	struct command command = {0};
	char *answer = NULL;
	command_add(&command, "%s", settings->compiler.value);
	command_add_flags(&command, "--version");
	if (command_run(&command, P_tmpdir, 10 * NS_PER_S, &answer, &error) >= 0)
		snprintf(tools.compiler, sizeof(tools.compiler), "%.*s", (int)strcspn(answer, "\n"),
			 answer);
	else
		snprintf(tools.compiler, sizeof(tools.compiler), "none: %.240s", error.text);
	free(answer);
	command_finish(&command);

	struct nvrtc_info nvrtc;
	if (nvrtc_load(&nvrtc, &error) == 0)
		snprintf(tools.nvrtc, sizeof(tools.nvrtc), "%d.%d (%.200s)", nvrtc.major,
			 nvrtc.minor, nvrtc.path);
	else
		snprintf(tools.nvrtc, sizeof(tools.nvrtc), "none: %.240s", error.text);
	return tools;
}
