#include "io/capture/capture.h"

#include <errno.h>
#include <inttypes.h>
#include <pcap/pcap.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/writer.h"

#define MAX_TALLIES 12

/* The payloads to one port, which were all taken or all skipped. */
struct tally {
	unsigned port;
	bool taken;
	uint64_t count;
	size_t least, most;
};

struct capture {
	struct capture_config config;
	pcap_t *pcap;
	struct fragments *fragments;
	uint64_t packets, taken, misfits, truncated, malformed;
	struct tally tallies[MAX_TALLIES];
	size_t tally_count;
	uint64_t untallied;
	char *first_cause; /* Of the first payload that did not fit. */
	bool warned_of_tags;
};

int capture_open(FILE *file, const struct capture_config *config, struct capture **opened,
		 struct error *error)
{
	char cause[PCAP_ERRBUF_SIZE];
	pcap_t *pcap =
		pcap_fopen_offline_with_tstamp_precision(file, PCAP_TSTAMP_PRECISION_NANO, cause);
	if (pcap == NULL) {
		fclose(file);
		return error_set(error, EINVAL, "%s is no capture that can be read: %s",
				 config->name, cause);
	}
	if (!packet_knows_link(pcap_datalink(pcap))) {
		error_format(
			error,
			"%s was captured on a link of type %s; Ethernet, Linux cooked, loopback "
			"and raw IP can be read",
			config->name, pcap_datalink_val_to_description_or_dlt(pcap_datalink(pcap)));
		pcap_close(pcap);
		return -EINVAL;
	}
	*opened = memory_alloc(1, sizeof(**opened));
	**opened = (struct capture){*config, pcap, .fragments = fragments_create()};
	return 0;
}

void capture_close(struct capture *capture)
{
	if (capture == NULL)
		return;
	pcap_close(capture->pcap);
	fragments_destroy(capture->fragments);
	free(capture->first_cause);
	free(capture);
}

static void note(struct capture *self, const struct captured *payload, bool taken)
{
	struct tally *tally = self->tallies, *end = tally + self->tally_count;
	while (tally < end && (tally->port != payload->port || tally->taken != taken))
		tally++;
	if (tally == self->tallies + MAX_TALLIES) {
		self->untallied++;
		return;
	}
	if (tally == end)
		self->tallies[self->tally_count++] =
			(struct tally){payload->port, taken, .least = SIZE_MAX};
	tally->count++;
	tally->least = MIN(tally->least, payload->size);
	tally->most = MAX(tally->most, payload->size);
}

/* The caller frees the text. */
static char *list_tallies(const struct capture *self, bool taken, size_t *ports)
{
	struct writer writer;
	FILE *out = writer_open(&writer);
	*ports = 0;
	for (const struct tally *tally = self->tallies; tally < self->tallies + self->tally_count;
	     tally++) {
		if (tally->taken != taken)
			continue;
		fprintf(out, "%s%" PRIu64 " of %zu", (*ports)++ > 0 ? ", " : "", tally->count,
			tally->least);
		if (tally->most > tally->least)
			fprintf(out, " to %zu", tally->most);
		fprintf(out, " bytes to port %u", tally->port);
	}
	if (self->untallied > 0)
		fprintf(out, ", and %" PRIu64 " to other ports", self->untallied);
	return writer_close(&writer);
}

static void warn_of(const struct capture *self, uint64_t count, const char *what)
{
	if (count > 0)
		log_warning("%s: skipped %" PRIu64 " datagrams %s", self->config.name, count, what);
}

static int conclude(const struct capture *self, struct error *error)
{
	const char *name = self->config.name;
	warn_of(self, self->truncated,
		"that are truncated; capture whole packets, as with tcpdump -s 0");
	warn_of(self, fragments_incomplete(self->fragments),
		"whose fragments are incomplete; a capture filter on a port keeps only the first");
	warn_of(self, self->malformed, "whose headers have contradictory lengths");
	size_t ports = 0;
	char *taken = list_tallies(self, true, &ports);
	if (ports > 1)
		log_warning("%s: read the payloads of several ports (%s); --port picks one", name,
			    taken);
	char *skipped = list_tallies(self, false, &ports);
	if (self->taken > 0 && self->misfits > 0)
		log_warning("%s: skipped %" PRIu64
			    " payloads that do not fit (%s); in the first, %s",
			    name, self->misfits, skipped, self->first_cause);
	if (self->taken == 0) {
		error_format(error, "%s has no UDP payload", name);
		if (self->config.port != 0)
			error_append(error, " to port %u", self->config.port);
		error_append(error, " that fits, in %" PRIu64 " packets", self->packets);
		if (ports > 0)
			error_append(error, "; it has %s", skipped);
		if (self->first_cause != NULL)
			error_append(error, "; in the first, %s", self->first_cause);
	}
	free(skipped);
	free(taken);
	return self->taken > 0 ? 0 : -EINVAL;
}

static bool take(struct capture *self, struct captured *packet, struct contents *contents)
{
	enum packet_kind kind = packet_unwrap(pcap_datalink(self->pcap), self->fragments, packet);
	bool wanted =
		self->config.port == 0 || packet->port == 0 || packet->port == self->config.port;
	self->truncated += wanted && kind == PACKET_TRUNCATED;
	self->malformed += wanted && kind == PACKET_MALFORMED;
	if (kind != PACKET_UDP)
		return false;
	if (self->config.port != 0 && packet->port != self->config.port) {
		if (self->taken == 0)
			note(self, packet, false);
		return false;
	}
	struct error cause;
	bool fits = framing_read(&self->config.framing, packet->bytes, packet->size, contents,
				 &cause) == 0;
	if (!fits && self->misfits++ == 0)
		self->first_cause = memory_strdup(cause.text);
	if (fits && contents->hides_tags && !self->warned_of_tags) {
		self->warned_of_tags = true;
		log_warning("%s: " FRAMING_GNURADIO_HINT, self->config.name);
	}
	if (fits && contents->count == 0)
		return true;
	note(self, packet, fits);
	self->taken += fits;
	return fits;
}

int capture_next(struct capture *capture, struct captured *payload, struct contents *contents,
		 struct error *error)
{
	struct pcap_pkthdr *header = NULL;
	int rc = 0;
	while ((rc = pcap_next_ex(capture->pcap, &header, &payload->bytes)) == 1) {
		capture->packets++;
		payload->size = header->caplen;
		payload->time =
			(uint64_t)header->ts.tv_sec * NS_PER_S + (uint64_t)header->ts.tv_usec;
		if (take(capture, payload, contents))
			return 1;
	}
	int outcome = conclude(capture, error);
	if (rc == PCAP_ERROR_BREAK)
		return outcome;
	bool is_cut = feof(pcap_file(capture->pcap));
	if (outcome != 0)
		log_error("%s", error->text);
	return error_set(error, is_cut && outcome == 0 ? ENODATA : EINVAL,
			 "%s %s after %" PRIu64 " whole packets: %s", capture->config.name,
			 is_cut ? "is cut short" : "cannot be read", capture->packets,
			 pcap_geterr(capture->pcap));
}
