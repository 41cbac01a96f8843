#!/usr/bin/python3
"""Streams messages of mixed sizes through a daemon while its consumer restarts and reloads change
a parameter. Every record received is checked, every loss must show in the sequence numbers at a
restart and agree with the counters, and memory must stay flat. It keeps to four cores."""

import os
import random
import shutil
import signal
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import zmq

from served import PATIENCE, Served, option_parser, report, require, serve

TRANSFORM = """
#include <stdint.h>

struct in { uint64_t id; double x[9]; };
struct out { uint64_t id; double y, gain; };
struct params { double gain; };

void transform(const struct in *in, struct out *out, const struct params *p)
{
    out->id = in->id;
    out->y = (in->x[0] + in->x[4] * in->x[8]) * p->gain;
    out->gain = p->gain;
}
"""
SETTINGS = "[output]\nsequence = true\n[transform]\nfile = soak.c\n[params]\ngain = {}\n"
RESULT = np.dtype([("id", "<u8"), ("y", "<f8"), ("gain", "<f8")])
HEADER = struct.Struct("<QQQQ")  # The producer, its message's number, the first record, the count.
SEQUENCE = struct.Struct("<5xB10xQQ")  # The kind, and the messages and records before this one.
END = 2
CORES = 4
PRODUCERS = 2
POOL = 500_000
LARGEST = 100_000  # Records: about two batches.
RELOAD_SECONDS, RESTART_SECONDS = 3.0, 7.0
ABSENCES = (1.0, 0, 0.01)  # Seconds.
SHORTEST_JUDGED_SECONDS = 60


class Sampler(threading.Thread):
    def __init__(self, daemon: Served, period: float, on_gpu: bool) -> None:
        super().__init__(daemon=True)
        self.served = daemon
        self.period = period
        self.stop = threading.Event()
        self.series: dict[str, list[float]] = {"rss_mib": [], "descriptors": []}
        if on_gpu and shutil.which("nvidia-smi"):
            self.series["gpu_mib"] = []

    def run(self) -> None:
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        while not self.stop.wait(self.period):
            self.series["rss_mib"].append(round(self.served.memory_mib(), 1))
            self.series["descriptors"].append(
                len(os.listdir(f"/proc/{self.served.process.pid}/fd"))
            )
            if "gpu_mib" in self.series:
                used = subprocess.run(query, capture_output=True, text=True, check=False).stdout
                if used.split() and all(word.isdigit() for word in used.split()):
                    self.series["gpu_mib"].append(sum(map(int, used.split())))

    def peaks(self) -> dict[str, list[float]]:
        """Each series' highest value in each third of the run."""
        return {
            name: [float(third.max()) for third in np.array_split(np.array(values), 3)]
            for name, values in self.series.items()
            if len(values) >= 3
        }


class Soak:
    def __init__(self, daemon: Served, folder: Path, seed: int) -> None:
        self.daemon = daemon
        self.folder = folder
        self.rng = random.Random(seed)
        self.pool = np.random.default_rng(seed).uniform(-1e3, 1e3, (POOL, 10))
        self.ids = np.arange(POOL, dtype="<u8")
        self.pool.view("<u8")[:, 0] = self.ids
        self.unscaled = self.pool[:, 1] + self.pool[:, 5] * self.pool[:, 9]

        self.context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        for option, value in ((zmq.LINGER, 0), (zmq.SNDHWM, 8), (zmq.RCVHWM, 32)):
            self.context.setsockopt(option, value)
        self.producers = [self.context.socket(zmq.PUSH) for _ in range(PRODUCERS)]
        for producer in self.producers:
            producer.connect(daemon.endpoint("input"))
        self.consumer = self.subscribe()
        self.may_have_missed = False

        self.sent_messages = [0] * PRODUCERS
        self.next_number = [0] * PRODUCERS
        self.sent = self.received = self.missed = self.restarts = 0
        self.gain = 1
        self.gains_seen = [1.0]

    def subscribe(self) -> "zmq.Socket[bytes]":
        consumer = self.context.socket(zmq.SUB)
        consumer.subscribe(b"soak")
        consumer.connect(self.daemon.endpoint("output"))
        return consumer

    def restart_consumer(self) -> None:
        self.consumer.close()
        # The longest absence fills every queue, so each part of the run reaches the same peak.
        back_at = time.monotonic() + ABSENCES[self.restarts % len(ABSENCES)]
        while time.monotonic() < back_at:
            self.send()
        self.consumer = self.subscribe()
        self.may_have_missed = True
        self.restarts += 1

    def reload(self) -> None:
        self.gain += 1
        (self.folder / "draft").write_text(SETTINGS.format(self.gain))
        (self.folder / "draft").replace(self.folder / "settings.conf")
        self.daemon.process.send_signal(signal.SIGHUP)

    def send(self) -> None:
        for index, producer in enumerate(self.producers):
            if not producer.poll(0, zmq.POLLOUT):
                continue
            count = int(LARGEST ** self.rng.random())
            first = self.rng.randrange(POOL - count)
            header = HEADER.pack(index, self.sent_messages[index], first, count)
            records = self.pool[first : first + count]
            producer.send_multipart([b"soak", header, records.data], copy=False)
            self.sent_messages[index] += 1
            self.sent += count

    def check_records(self, payload: bytes, first: int, count: int) -> None:
        require(len(payload) == count * RESULT.itemsize, "a message of the wrong size")
        results = np.frombuffer(payload, RESULT)
        gain = float(results["gain"][0])
        require(self.gains_seen[-1] <= gain <= self.gain, f"gain {gain} is out of turn")
        if gain > self.gains_seen[-1]:
            self.gains_seen.append(gain)
        part = slice(first, first + count)
        require((results["gain"] == gain).all(), "a message with two versions of the parameters")
        require(np.array_equal(results["id"], self.ids[part]), "a record out of place")
        require(np.array_equal(results["y"], self.unscaled[part] * gain), "a wrong record")

    def receive(self) -> bool:
        """Checks one message. False at the end of the stream."""
        *envelope, mark, payload = self.consumer.recv_multipart()
        kind, _, before = SEQUENCE.unpack(mark)
        gap = before - self.received - self.missed
        require(gap == 0 or (gap > 0 and self.may_have_missed), f"a gap of {gap} records")
        self.missed += gap
        self.may_have_missed = False
        if kind == END:
            return False
        index, number, first, count = HEADER.unpack(envelope[1])
        require(number >= self.next_number[index], "a message repeated or out of order")
        self.next_number[index] = number + 1
        self.check_records(payload, first, count)
        self.received += count
        return True

    def run(self, duration: float) -> None:
        start = heard = reloaded = restarted = time.monotonic()
        while (now := time.monotonic()) < start + duration:
            if now - reloaded > min(RELOAD_SECONDS, duration / 8):
                self.reload()
                reloaded = now
            if now - restarted > min(RESTART_SECONDS, duration / 4):
                self.restart_consumer()
                restarted = now
            self.send()
            for _ in range(2 * PRODUCERS):
                if self.consumer.poll(0):
                    require(self.receive(), "the stream ended early")
                    heard = now
            require(self.daemon.process.poll() is None, "the daemon ended")
            require(now - heard < PATIENCE, "the stream stopped")

    def finish(self) -> None:
        """Drains the daemon, and holds its totals against ours."""
        self.daemon.process.terminate()
        while self.consumer.poll(1000 * PATIENCE) and self.receive():
            pass
        require(self.daemon.process.wait(PATIENCE) == 0, "the drain failed")
        require(self.received + self.missed == self.sent, "loss that the sequence does not show")
        totals = self.daemon.find("^stopped: (.*)")
        require(totals == f"{self.sent} records in, {self.sent} out, 0 filtered, 0 dropped", totals)
        require("reload refused" not in self.daemon.log.read_text(), "a reload was refused")
        require(len(self.gains_seen) > 1, "no reload took effect")
        self.context.destroy()


def main() -> int:
    parser = option_parser(__doc__)
    parser.add_argument("--duration", type=float, default=300, metavar="SECONDS")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])

    files = {"soak.c": TRANSFORM, "settings.conf": SETTINGS.format(1)}
    with serve(options, files) as (daemon, folder):
        status = daemon.status()
        soak = Soak(daemon, folder, options.seed)
        sampler = Sampler(daemon, options.duration / 100, status["backend"] == "cuda")
        sampler.start()
        try:
            soak.run(options.duration)
        finally:
            sampler.stop.set()
            sampler.join()
        stranded = daemon.status()["totals"]["records_stranded"]
        soak.finish()

    # Queues fill and empty, so peaks are compared, with room for one to be a little higher.
    peaks = sampler.peaks()
    growing = [name for name, (*early, last) in peaks.items() if last > 1.1 * max(early) + 8]
    judged = options.duration >= SHORTEST_JUDGED_SECONDS
    result = {
        "backend": status["backend"],
        "backend_detail": status["backend_detail"],
        "seconds": options.duration,
        "messages_sent": sum(soak.sent_messages),
        "records_sent": soak.sent,
        "records_checked": soak.received,
        "records_missed_at_restarts": soak.missed,
        "records_stranded": stranded,
        "consumer_restarts": soak.restarts,
        "reloads": soak.gain - 1,
        "reloads_seen": len(soak.gains_seen) - 1,
        "peaks_by_third": peaks,
        "flat": not growing if judged else None,
        "samples": sampler.series,
    }
    verdict = f"GROWING: {', '.join(growing)}" if growing else "flat"
    lines = [
        f"{status['backend']}: {soak.received:,} records checked in {options.duration:g} s, none "
        f"wrong; {soak.gain - 1} reloads; {soak.missed:,} records missed at {soak.restarts} "
        "consumer restarts, all shown by the sequence",
        *(f"peak {name} by third: {values}" for name, values in peaks.items()),
        verdict if judged else "too short to judge memory",
    ]
    report(options, result, "\n".join(lines))
    return int(judged and bool(growing))


if __name__ == "__main__":
    sys.exit(main())
