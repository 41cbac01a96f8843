#!/usr/bin/env python3
"""GNU Radio on both sides of the FM receiver: it makes a station, and takes the sound."""

import argparse
import time

import numpy as np
from gnuradio import analog, blocks, gr, zeromq

RADIO_HZ, SOUND_HZ = 1_920_000, 48_000
STATION_HZ, DEVIATION_HZ, TONE_HZ = 300_000, 75_000, 1000
PATIENCE = 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", default="tcp://127.0.0.1:5555", help="the sink binds this")
    parser.add_argument("--sound", default="tcp://127.0.0.1:5556", help="the source connects")
    parser.add_argument("--seconds", type=float, default=0.5)
    options = parser.parse_args()

    graph = gr.top_block()
    # In place of the first four blocks, connect your radio's source.
    graph.connect(
        analog.sig_source_f(RADIO_HZ, analog.GR_SIN_WAVE, TONE_HZ, 0.5),
        analog.frequency_modulator_fc(2 * np.pi * DEVIATION_HZ / RADIO_HZ),
        blocks.rotator_cc(2 * np.pi * STATION_HZ / RADIO_HZ),
        blocks.head(gr.sizeof_gr_complex, round(options.seconds * RADIO_HZ)),
        zeromq.push_sink(gr.sizeof_gr_complex, 1, options.samples, pass_tags=True),
    )
    sink = blocks.vector_sink_f()
    graph.connect(zeromq.pull_source(gr.sizeof_float, 1, options.sound, pass_tags=True), sink)

    graph.start()
    deadline = time.monotonic() + PATIENCE + options.seconds
    while len(sink.data()) < round(options.seconds * SOUND_HZ) and time.monotonic() < deadline:
        time.sleep(0.05)
    graph.stop()
    graph.wait()
    sound = np.array(sink.data())
    if len(sound) == 0:
        raise SystemExit("no sound came: is structpipe serving with gnuradio.conf?")
    pitch = np.abs(np.fft.rfft(sound)).argmax() * SOUND_HZ / len(sound)
    print(f"heard {len(sound)} samples of a tone of {pitch:.0f} Hz")


if __name__ == "__main__":
    main()
