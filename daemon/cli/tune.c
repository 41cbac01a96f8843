#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/survey_options.h"
#include "measure/tuner.h"

static void print_section(const struct tuning *tuning, const char *section)
{
	size_t length = strlen(section);
	bool headed = false;
	for (const char *const *change = tuning->changes; *change != NULL; change++) {
		if (strncmp(*change, section, length) != 0)
			continue;
		if (!headed)
			printf("\n[%s]\n", section);
		headed = true;
		const char *key = *change + length + 1;
		printf("%.*s = %s\n", (int)strcspn(key, "="), key, strchr(key, '=') + 1);
	}
}

static void print_settings(const struct survey *survey, const struct tuning *tuning)
{
	printf("# For %zu records a message from %zu producer%s: ", survey->message_records,
	       survey->producers, survey->producers == 1 ? "" : "s");
	if (tuning->changes[0] == NULL)
		printf("%s records/s.\n# None of %zu changes was clearly faster.\n",
		       text_count(tuning->rate_before).text, tuning->tried);
	else
		printf("%s records/s, up from %s.\n", text_count(tuning->rate_after).text,
		       text_count(tuning->rate_before).text);
	if (tuning->untried > 0)
		printf("# %zu more were not tried within --time.\n", tuning->untried);
	print_section(tuning, "input");
	print_section(tuning, "engine");
}

static json_t *make_report(const struct tuning *tuning)
{
	json_t *changes = json_array();
	for (const char *const *change = tuning->changes; *change != NULL; change++)
		json_array_append_new(changes, json_string(*change));
	return json_pack("{so sf sf si si}", "set", changes, "records_per_second_before",
			 tuning->rate_before, "records_per_second", tuning->rate_after, "tried",
			 (int)tuning->tried, "untried", (int)tuning->untried);
}

static enum exit_status run(const struct cli *cli)
{
	struct error error;
	uint64_t time_limit = 60 * NS_PER_S;
	uint64_t start = clock_now();
	if (cli_option_time(cli, "time", &time_limit, &error) != 0)
		return cli_fail(STATUS_BAD_USAGE, &error);
	struct survey survey;
	struct tuning tuning;
	int rc = survey_open(&survey, cli, &error);
	time_limit -= MIN(time_limit, clock_now() - start);
	if (rc == 0)
		rc = tuner_search(&survey, time_limit, &tuning, &error);
	if (rc == 0 && cli_option(cli, "json") != NULL)
		json_print(make_report(&tuning));
	else if (rc == 0)
		print_settings(&survey, &tuning);
	survey_close(&survey);
	return rc == 0 ? STATUS_DONE : cli_fail_by_code(rc, &error);
}

const struct cli_command command_tune = {
	.name = "tune",
	.summary = "Search for faster settings, and print them ready to paste",
	.details = "It measures the rate from end to end as bench does, changing one setting at a "
		   "time.\n"
		   "Describe your real load with --records and --producers.",
	.examples = "structpipe tune -c structpipe.conf --records 64 --producers 4\n"
		    "structpipe tune --time 2min",
	.options = {{"time", "TIME", "for the whole search (60)"}, SURVEY_OPTIONS},
	.run = run,
};
