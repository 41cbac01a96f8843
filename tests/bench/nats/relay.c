/* nats-relay URL FROM TO PARTITIONS: the least that libnats can do to pass messages on. Like the
 * daemon it acknowledges nothing that it reads, and awaits an acknowledgement of all that it
 * writes. */
#include <nats/nats.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define BATCH 16

struct partition {
	jsCtx *reader, *writer;
	char from[128], to[128];
	pthread_t thread;
};

static void check(natsStatus status)
{
	if (status == NATS_OK)
		return;
	nats_PrintLastErrorStack(stderr);
	exit(EXIT_FAILURE);
}

static void *relay(void *argument)
{
	struct partition *partition = argument;
	jsSubOptions options;
	jsSubOptions_Init(&options);
	options.Config.AckPolicy = js_AckNone;
	options.Config.Replicas = 1;
	options.Config.MemoryStorage = true;
	natsSubscription *subscription = NULL;
	check(js_PullSubscribe(&subscription, partition->reader, partition->from, NULL, NULL,
			       &options, NULL));
	for (;;) {
		natsMsgList list = {0};
		natsStatus status = natsSubscription_Fetch(&list, subscription, BATCH, 5000, NULL);
		check(status == NATS_TIMEOUT ? NATS_OK : status);
		for (int i = 0; i < list.Count; i++)
			check(js_PublishAsync(partition->writer, partition->to,
					      natsMsg_GetData(list.Msgs[i]),
					      natsMsg_GetDataLength(list.Msgs[i]), NULL));
		natsMsgList_Destroy(&list);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return EXIT_FAILURE;
	natsConnection *in = NULL, *out = NULL;
	check(natsConnection_ConnectTo(&in, argv[1]));
	check(natsConnection_ConnectTo(&out, argv[1]));
	size_t count = strtoul(argv[4], NULL, 10);
	struct partition *partitions = calloc(count, sizeof(*partitions));
	for (size_t k = 0; k < count; k++) {
		struct partition *own = &partitions[k];
		snprintf(own->from, sizeof(own->from), "%s.%zu", argv[2], k);
		snprintf(own->to, sizeof(own->to), "%s.%zu", argv[3], k);
		check(natsConnection_JetStream(&own->reader, in, NULL));
		check(natsConnection_JetStream(
			&own->writer, out,
			&(jsOptions){.PublishAsync = {.MaxPending = BATCH, .StallWait = 60000}}));
		pthread_create(&own->thread, NULL, relay, own);
	}
	for (size_t k = 0; k < count; k++)
		pthread_join(partitions[k].thread, NULL);
	free(partitions);
	return EXIT_SUCCESS;
}
