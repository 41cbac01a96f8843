#!/usr/bin/python3
"""Eight producers send 1 MiB messages to a daemon with default settings and no consumer, until it
takes no more. Its memory must level off under 768 MiB. Then a consumer comes, and every message
must arrive with no new input."""

import contextlib
import struct
import sys
import time

import numpy as np
import zmq

from served import PATIENCE, Served, option_parser, report, require, serve

PRODUCERS = 8
RECORDS = 2**20 // 80
LIMIT_MIB = 768
LEVEL_SECONDS = 2
VARIANTS = 5
TAG = struct.Struct("<II")  # The producer, and the number of its message.


def example(seed: int) -> tuple[bytes, bytes]:
    """A payload for the default transform, and its result."""
    rng = np.random.default_rng(seed)
    records = rng.uniform(-1e3, 1e3, (RECORDS, 10))
    microseconds = records.view("<i4")[:, 19]
    microseconds[:] = rng.integers(0, 10**6, RECORDS)
    t = (microseconds * 1e-6)[:, None]
    moved = records[:, 0:3] + t * (records[:, 3:6] + 0.5 * t * records[:, 6:9])
    return records.tobytes(), moved.tobytes()


def fill(
    daemon: Served, producers: list["zmq.Socket[bytes]"], payloads: list[bytes]
) -> tuple[list[int], list[float]]:
    """Returns how many messages each producer sent, and the daemon's memory along the way."""
    sent = [0] * PRODUCERS
    samples = []
    last_sent = time.monotonic()
    while time.monotonic() - last_sent < LEVEL_SECONDS:
        for index, producer in enumerate(producers):
            frames = [TAG.pack(index, sent[index]), payloads[(index + sent[index]) % VARIANTS]]
            with contextlib.suppress(zmq.Again):
                producer.send_multipart(frames, zmq.DONTWAIT, copy=False)
                sent[index] += 1
                last_sent = time.monotonic()
        samples.append(daemon.memory_mib())
        require(sum(sent) < 4 * LIMIT_MIB, "the daemon never stopped taking messages")
        time.sleep(0.005)
    return sent, samples


def collect(consumer: "zmq.Socket[bytes]", total: int, results: list[bytes]) -> None:
    expected = [0] * PRODUCERS
    for count in range(total):
        require(consumer.poll(1000 * PATIENCE), f"only {count} of {total} messages arrived")
        tag, payload = consumer.recv_multipart()
        index, number = TAG.unpack(tag)
        require(number == expected[index], f"producer {index}'s message {number} is out of order")
        require(payload == results[(index + number) % VARIANTS], "a wrong record")
        expected[index] += 1


def main() -> int:
    options = option_parser(__doc__).parse_args()
    examples = [example(seed) for seed in range(VARIANTS)]
    context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
    context.setsockopt(zmq.LINGER, 0)
    with serve(options, {}) as (daemon, _):
        idle = daemon.memory_mib()
        producers = [context.socket(zmq.PUSH) for _ in range(PRODUCERS)]
        for producer in producers:
            producer.setsockopt(zmq.SNDHWM, 2)
            producer.connect(daemon.endpoint("input"))
        sent, samples = fill(daemon, producers, [payload for payload, _ in examples])

        consumer = context.socket(zmq.SUB)
        consumer.subscribe(b"")
        consumer.connect(daemon.endpoint("output"))
        collect(consumer, sum(sent), [result for _, result in examples])
        status = daemon.status()
        totals = status["totals"]
        require(totals["records_in"] == totals["records_out"] == sum(sent) * RECORDS, str(totals))
        peak = max(daemon.memory_mib("VmHWM"), *samples)
    context.destroy()

    result = {
        "backend": status["backend"],
        "backend_detail": status["backend_detail"],
        "messages": sum(sent),
        "idle_mib": round(idle, 1),
        "level_mib": round(samples[-1], 1),
        "peak_mib": round(peak, 1),
        "limit_mib": LIMIT_MIB,
        "samples_mib": [round(sample) for sample in samples[::10]],
    }
    summary = (
        f"{status['backend']}: {idle:.0f} MiB idle, level at {samples[-1]:.0f} MiB, peak "
        f"{peak:.0f} MiB ({'under' if peak < LIMIT_MIB else 'OVER'} {LIMIT_MIB}); "
        f"all {sum(sent)} messages arrived"
    )
    report(options, result, summary)
    return int(peak >= LIMIT_MIB)


if __name__ == "__main__":
    sys.exit(main())
