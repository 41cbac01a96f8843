#include "io/broker.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "build_config.h"
#include "io/nats/nats_broker.h"

#define PAUSE_US 100000
#define MOST_DOUBTS 30
#define FIRST_TRY_NS (10 * NS_PER_S)
#define LOG_INTERVAL (10 * NS_PER_S)

int broker_create(const struct broker_config *config, struct broker **broker, struct error *error)
{
#if HAVE_NATS
	int rc = nats_broker_create(config, broker, error);
	if (rc != 0)
		return rc;
	(*broker)->section = config->section;
	pthread_mutex_init(&(*broker)->lock, NULL);
	return 0;
#else
	*broker = NULL;
	return error_set(error, EINVAL,
			 "%s: this structpipe was built without NATS; install libnats-dev and "
			 "build it again",
			 config->servers->items->origin);
#endif
}

void broker_destroy(struct broker *broker)
{
	if (broker != NULL)
		broker->ops->destroy(broker);
}

void broker_close_topic(struct topic *topic)
{
	if (topic != NULL)
		topic->broker->ops->close_topic(topic);
}

/* error is NULL once it is over. */
static void note_trouble(struct retry *retry, const struct error *error)
{
	struct broker *broker = retry->broker;
	if (error == NULL && !retry->is_waiting)
		return;
	pthread_mutex_lock(&broker->lock);
	broker->waiting += (error != NULL) - retry->is_waiting;
	retry->is_waiting = error != NULL;
	if (error != NULL)
		snprintf(broker->trouble, sizeof(broker->trouble), "%.40s: %.350s", broker->section,
			 error->text);
	if (error != NULL &&
	    (broker->logged_at == 0 || clock_now() - broker->logged_at >= LOG_INTERVAL)) {
		broker->logged_at = clock_now();
		log_warning("%s; waiting", broker->trouble);
	}
	pthread_mutex_unlock(&broker->lock);
}

bool broker_retry(struct retry *retry, int *rc, const struct error *error)
{
	bool again = *rc == -EAGAIN || *rc == -EBADMSG;
	if (again && retry->stop != NULL && *retry->stop)
		*rc = -ECANCELED;
	if (*rc == -EBADMSG && ++retry->doubts > MOST_DOUBTS)
		*rc = -EINVAL;
	again = *rc == -EBADMSG ||
		(*rc == -EAGAIN && (retry->deadline == 0 || clock_now() < retry->deadline));
	note_trouble(retry, again && *rc == -EAGAIN ? error : NULL);
	if (again)
		usleep(PAUSE_US);
	else
		retry->doubts = 0;
	return again;
}

const char *broker_trouble(struct broker *broker, char *text, size_t size)
{
	pthread_mutex_lock(&broker->lock);
	bool is_waiting = broker->waiting > 0;
	snprintf(text, size, "%s", broker->trouble);
	pthread_mutex_unlock(&broker->lock);
	return is_waiting ? text : NULL;
}

int broker_make_topics(struct retry *retry, unsigned count, struct error *error)
{
	int rc = 0;
	for (unsigned k = 0; rc == 0 && k < count; k++) {
		struct topic *topic = NULL;
		BROKER_TRY(retry, rc,
			   retry->broker->ops->open_topic(retry->broker, k, &topic, error), error);
		broker_close_topic(topic);
	}
	return rc;
}

struct retry broker_first_try(struct broker *broker)
{
	struct error error;
	bool is_up = broker->ops->check(broker, &error) == 0;
	return (struct retry){broker, .deadline = clock_now() + (is_up ? FIRST_TRY_NS : 0)};
}
