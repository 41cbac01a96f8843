#include "cli/topics.h"

#include <errno.h>

#include "base/clock.h"
#include "settings/settings_value.h"

#define PATIENCE (30 * NS_PER_S)

struct retry topics_retry(const struct topics *topics)
{
	return (struct retry){topics->broker, .deadline = clock_now() + topics->patience};
}

static int check_options(const struct cli *cli, struct error *error)
{
	if (cli_option(cli, "topic") != NULL || cli_option(cli, "secret-key") != NULL ||
	    cli_option(cli, "server-key") != NULL)
		return error_set(error, EINVAL, "--topic and CURVE's keys are not for NATS");
	const struct setting_list *given = cli_option_all(cli, "endpoint");
	int rc = given->count > SETTINGS_MAX_ENDPOINTS
			 ? error_set(error, EINVAL, "too many endpoints")
			 : 0;
	for (size_t i = 0; rc == 0 && i < given->count; i++)
		rc = value_check_server(given->items[i].value, error);
	if (rc != 0)
		error_prefix(error, "--endpoint");
	return rc;
}

int topics_open(struct topics *topics, const struct cli *cli, struct broker_config config,
		uint64_t patience, struct error *error)
{
	*topics = (struct topics){.count = (unsigned)config.settings->partitions,
				  .chosen = TOPICS_ALL,
				  .patience = patience > 0 ? patience : PATIENCE};
	if (cli_option(cli, "endpoint") != NULL)
		config.servers = cli_option_all(cli, "endpoint");
	int rc = check_options(cli, error);
	if (rc == 0)
		rc = cli_option_count(cli, "partition", 0, topics->count - 1, &topics->chosen,
				      error);
	if (rc == 0)
		rc = broker_create(&config, &topics->broker, error);
	for (unsigned k = 0; rc == 0 && k < topics->count; k++) {
		struct retry retry = topics_retry(topics);
		if (topics->chosen == TOPICS_ALL || topics->chosen == k)
			BROKER_TRY(&retry, rc,
				   topics->broker->ops->open_topic(topics->broker, k,
								   &topics->topics[k], error),
				   error);
	}
	return rc;
}

void topics_finish(struct topics *topics)
{
	for (unsigned k = 0; k < topics->count; k++)
		broker_close_topic(topics->topics[k]);
	broker_destroy(topics->broker);
}
