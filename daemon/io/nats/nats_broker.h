/* NATS JetStream as a broker. A topic is a subject in a stream. */
#pragma once

#include "io/broker.h"

int nats_broker_create(const struct broker_config *config, struct broker **broker,
		       struct error *error);
