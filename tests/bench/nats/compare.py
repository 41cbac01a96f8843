#!/usr/bin/env python3
"""A group on three NATS servers: beside a bare relay, with checkpoints, with more members."""

import contextlib
import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent), str(HERE.parents[1] / "e2e")]
from nats_fixtures import Client, Servers, side  # noqa: E402
from served import option_parser, report, require  # noqa: E402

PARTITIONS, KEYS = 8, 100_000
MESSAGE_RECORDS = 8192  # 256 KiB.
ROUNDS = 1000


class Bench:
    """Each trial works off the same backlog, as a new group with an output of its own."""

    def __init__(self, options, folder, servers):
        self.options, self.folder, self.urls = options, folder, servers.urls
        self.client, self.names = Client(servers.ports), itertools.count()
        self.messages = options.mib * 4 // PARTITIONS  # In each partition.
        self.records = np.random.default_rng(0).integers(
            2**63, size=(self.messages * MESSAGE_RECORDS, 4), dtype="u8"
        )
        self.records[:, 0] %= KEYS // PARTITIONS
        self.records.tofile(folder / "in.raw")
        words = (
            self.words("send", "unused", "flip"),
            f"--records={MESSAGE_RECORDS}",
            folder / "in.raw",
        )
        senders = [
            subprocess.Popen([*words[0], f"--partition={k}", *words[1:]]) for k in range(PARTITIONS)
        ]
        require(not any(sender.wait() for sender in senders), "cannot send")

    def words(self, command, name, step, *more):
        settings = side("input", self.urls, "in", partitions=PARTITIONS, replicas=3, group=name)
        settings += side("output", self.urls, name)
        settings += [
            f"transform.file={HERE}/steps.c",
            f"transform.steps={step}",
            "control.enabled=false",
        ]
        settings += [f"engine.backend={self.options.backend}", "log.level=error", *more]
        settings += ["step.total.key=key"] if step == "total" else []
        return [self.options.binary, command, *(f"--set={setting}" for setting in settings)]

    def stored(self, name):
        infos = (self.client.api(f"STREAM.INFO.{name}_{k}") for k in range(PARTITIONS))
        return sum(info.get("state", {}).get("messages", 0) for info in infos)

    def trial(self, commands, step=None, share=1):
        """Messages a second between a tenth and nine tenths of that share; and the memory."""
        name = f"out{next(self.names)}"
        for k in range(PARTITIONS):
            self.client.add_stream(f"{name}_{k}", f"{name}.{k}", num_replicas=3)
        total, marks, memory = self.messages * PARTITIONS * share, [], []
        with contextlib.ExitStack() as stack:
            for command in commands(name):
                process = stack.enter_context(subprocess.Popen(command))
                stack.callback(process.kill)
            for part in (0.1, 0.5, 0.9):
                while (done := self.stored(name)) < part * total:
                    require(process.poll() is None, "a contender has ended")
                    time.sleep(0.05)
                marks.append((time.monotonic(), done))
                status = Path(f"/proc/{process.pid}/status").read_text()
                memory.append(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) // 1024)
        self.check(name, step)
        for k in range(PARTITIONS):
            self.client.api(f"STREAM.DELETE.{name}_{k}")
        return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0]), memory

    def check(self, name, step):
        """The first two messages of the partition that has got furthest."""
        counts = [
            self.client.api(f"STREAM.INFO.{name}_{k}")["state"]["messages"]
            for k in range(PARTITIONS)
        ]
        records = self.records[: 2 * MESSAGE_RECORDS].copy()
        expected = records if step in (None, "flip") else records[:, 1].copy()
        if step == "flip":
            expected[:, 0] = ~records[:, 0]
        for _ in range(ROUNDS if step == "churn" else 0):
            expected = (expected ^ expected >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
        sums = {}
        for i, (key, value) in enumerate(records[:, :2].tolist() if step == "total" else []):
            expected[i] = sums[key] = (sums.get(key, 0) + value) % 2**64
        limits = f"--partition={np.argmax(counts)}", f"--count={len(records)}", "-"
        got = subprocess.check_output([*self.words("recv", name, step or "flip"), *limits])
        require(got == expected.tobytes(), f"wrong results of {step}")

    def member(self, step, *more):
        return lambda: self.trial(lambda name: [self.words("serve", name, step, *more)], step)

    def relay(self):
        program = self.options.binary.parent / "tests/bench/nats/nats-relay"
        return self.trial(lambda name: [[program, self.urls[0], "in", name, str(PARTITIONS)]])

    def members(self, count):
        cores = sorted(os.sched_getaffinity(0))[-count:]
        more = "engine.backend=cpu", "engine.buffer=1MiB"
        return lambda: self.trial(
            lambda name: [
                ["taskset", "-c", str(c), *self.words("serve", name, "churn", *more)] for c in cores
            ],
            "churn",
            min(1, self.options.churn_messages * count / (self.messages * PARTITIONS)),
        )

    def row(self, title, contenders):
        trials = {name: [] for name in contenders}
        for _ in range(self.options.repeats):
            for name, contender in contenders.items():
                trials[name].append(contender())
        rates = {
            name: statistics.median(rate for rate, _ in each) / 4 for name, each in trials.items()
        }
        first = next(iter(rates.values()))
        texts = (f"{name} {rate:.1f} MiB/s ({rate / first:.2f}x)" for name, rate in rates.items())
        memory = list(trials.values())[-1][-1][1]
        print(f"{title}: {', '.join(texts)}; peak MiB {memory}", file=sys.stderr, flush=True)
        return {"mib_per_second": rates, "peak_mib": memory}


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--rows", default="relay,checkpoints,members")
    parser.add_argument("--mib", type=int, default=1024, help="the backlog (1024)")
    parser.add_argument("--interval", default="10s", help="between checkpoints (10s)")
    parser.add_argument("--churn-messages", type=int, default=200, help="for each member (200)")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="sp-") as name, Servers(Path(name)) as servers:
        bench = Bench(options, Path(name), servers)
        rows = {
            "relay": {"relay": bench.relay, "structpipe": bench.member("flip")},
            "checkpoints": {
                "without": bench.member("total", "state.interval=0s"),
                "with": bench.member("total", f"state.interval={options.interval}"),
            },
            "members": {"one": bench.members(1), "four": bench.members(4)},
        }
        report(options, {row: bench.row(row, rows[row]) for row in options.rows.split(",")}, "done")


if __name__ == "__main__":
    main()
