/* Numbers the output's messages, a stream for each topic. */
#pragma once

#include "io/zmq/parcel.h"

struct sequencer;

/* payload_frame is input.payload_frame. Without by_topic there is one stream. */
struct sequencer *sequencer_create(int payload_frame, bool by_topic);
void sequencer_destroy(struct sequencer *sequencer);

/* Adds the frame with its stream's next number, which is valid until the next call. */
void sequencer_number(struct sequencer *sequencer, struct parcel *parcel);

/* Uses that number up, for a message that was sent or lost. */
void sequencer_advance(struct sequencer *sequencer, size_t records);

/* The message that ends the first stream not yet noted as ended, lacking only an empty buffer, and
 * valid until the next call. False if there is none. */
bool sequencer_make_end(struct sequencer *sequencer, struct parcel *parcel);
void sequencer_note_ended(struct sequencer *sequencer);
