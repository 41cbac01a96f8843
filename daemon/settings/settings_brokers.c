#include "settings/settings_brokers.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define LONGEST_NAME 100
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* Both go into subjects and the names of streams, where most other characters mean something. */
static int check_name(const char *section, const char *key, const struct setting_text *name,
		      bool has_dots, struct error *error)
{
	const char *text = name->value;
	size_t length = strlen(text);
	if (length <= LONGEST_NAME && text[0] != '.' && text[length - 1] != '.' &&
	    strstr(text, "..") == NULL &&
	    strspn(text, has_dots ? NAME_CHARACTERS "." : NAME_CHARACTERS) == length)
		return 0;
	return error_set(error, EINVAL,
			 "%s: '%s' cannot be %s.%s; use up to %d letters, digits, _ and -%s",
			 name->origin, text_escape(text, length).text, section, key, LONGEST_NAME,
			 has_dots ? ", with single dots between words" : "");
}

static int check_pair(const char *section, const char *first_key, const struct setting_text *first,
		      const char *second_key, const struct setting_text *second,
		      struct error *error)
{
	if ((first->value == NULL) == (second->value == NULL))
		return 0;
	return error_set(error, EINVAL, "%s: %s.%s and %s.%s go together",
			 first->value != NULL ? first->origin : second->origin, section, first_key,
			 section, second_key);
}

static int check_broker(const char *section, const struct socket_settings *servers,
			const struct broker_settings *broker, struct error *error)
{
	if (broker->subject.value == NULL)
		return error_set(error, EINVAL, "%s: %s needs %s.subject",
				 servers->connect.items->origin, servers->connect.items->value,
				 section);
	int rc = check_name(section, "subject", &broker->subject, true, error);
	if (rc == 0)
		rc = check_pair(section, "user", &broker->user, "password_file",
				&broker->password_file, error);
	return rc != 0 ? rc
		       : check_pair(section, "tls_cert", &broker->tls_cert, "tls_key",
				    &broker->tls_key, error);
}

static int settle_group(struct settings *settings, struct error *error)
{
	struct input_settings *input = &settings->input;
	int rc = check_broker("input", &input->socket, &input->broker, error);
	if (rc != 0)
		return rc;
	if (settings->state_file.value != NULL)
		return error_set(error, EINVAL,
				 "%s: state.file does not go with a nats:// input, whose "
				 "checkpoints are in JetStream",
				 settings->state_file.origin);
	if (input->group.value == NULL) {
		input->group = (struct setting_text){memory_strdup(input->broker.subject.value),
						     memory_strdup("default")};
		for (char *dot = input->group.value; (dot = strchr(dot, '.')) != NULL;)
			*dot = '_';
	}
	return check_name("input", "group", &input->group, false, error);
}

/* Whatever would make a replay write something else. */
static int check_repeatable(const struct input_settings *input,
			    const struct output_settings *output, struct error *error)
{
	const struct setting_text *subject = &output->broker.subject;
	if (output->key.value != NULL || output->broker.partitions != input->broker.partitions)
		return error_set(error, EINVAL,
				 "%s: with a nats:// input, the results of partition k go to "
				 "partition k, so [%s] can have no key, and no other partitions",
				 subject->origin, output->section);
	if (output->when_full != WHEN_FULL_BLOCK)
		return error_set(error, EINVAL,
				 "%s: with a nats:// input, [%s] needs when_full = block",
				 subject->origin, output->section);
	if (strcmp(subject->value, input->broker.subject.value) == 0)
		return error_set(error, EINVAL, "%s: %s.subject is the input's own",
				 subject->origin, output->section);
	return 0;
}

static int settle_output(const struct input_settings *input, struct output_settings *output,
			 struct error *error)
{
	struct broker_settings *broker = &output->broker;
	int rc = check_broker(output->section, &output->socket, broker, error);
	if (rc != 0)
		return rc;
	if (output->key.value != NULL && broker->partitions == SETTING_AUTO)
		return error_set(error, EINVAL, "%s: %s.key needs %s.partitions",
				 output->key.origin, output->section, output->section);
	if (broker->partitions == SETTING_AUTO)
		broker->partitions = input->broker.partitions;
	if (broker->replicas == SETTING_AUTO)
		broker->replicas = input->broker.replicas;
	if (input->transport == TRANSPORT_NATS)
		return check_repeatable(input, output, error);
	if (broker->partitions > 1 && output->key.value == NULL)
		return error_set(error, EINVAL, "%s: %s.partitions needs %s.key",
				 broker->subject.origin, output->section, output->section);
	return 0;
}

int settings_brokers_settle(struct settings *settings, struct error *error)
{
	struct input_settings *input = &settings->input;
	input->broker.partitions = MAX(input->broker.partitions, 1);
	if (input->broker.replicas == SETTING_AUTO)
		input->broker.replicas = MAX(settings->outputs[0].broker.replicas, 1);
	int rc = input->transport == TRANSPORT_NATS ? settle_group(settings, error) : 0;
	for (size_t i = 0; rc == 0 && i < settings->output_count; i++) {
		if (settings->outputs[i].transport == TRANSPORT_NATS)
			rc = settle_output(input, &settings->outputs[i], error);
	}
	return rc;
}
