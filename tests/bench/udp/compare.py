#!/usr/bin/env python3
"""The most datagrams a second that the daemon takes without loss, beside a bare recvmmsg loop."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1]))
from served import Served, option_parser, report, require

POOL = 2048  # Different datagrams.
UNLIMITED = 1e9
PROFILE_SECONDS = 2.5  # `status` describes a whole second.
ROUNDS = [20_000 * 4**power for power in range(6)]  # Each is tried until the daemon is overloaded.
LOSSES = "datagrams_dropped", "datagrams_lost"
HERE = Path(__file__).resolve().parent


class Bare:
    def __init__(self, options, ports):
        command = [options.load, "receive", str(ports)]
        self.process = subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1)
        self.ports = self.process.stdout.readline().split()

    def delivered(self):
        self.process.stdin.write("\n")
        return int(self.process.stdout.readline())

    def check(self, pool):
        pass


class Daemon(Served):
    """Its results go to a file, straight or as a ZeroMQ message for each datagram."""

    def __init__(self, options, folder, size, ports, by_socket=False):
        folder = Path(tempfile.mkdtemp(dir=folder))
        self.results = folder / "results.raw"
        config = folder / "settings.conf"
        config.write_text(f"[transform]\nfile = {HERE}/digest.c\ndefine = BYTES={size}\n")
        output = f"output.bind=ipc://{folder}/out" if by_socket else f"output.file={self.results}"
        inputs = ["input.bind=udp://127.0.0.1:*"] * ports
        super().__init__(options, folder, config, [*inputs, output, *options.set])
        self.find("^(ready)")
        self.ports = re.findall(r"(?m)^input: udp on \S+:(\d+)", self.log.read_text())
        receiver = [self.binary, "recv", *self.arguments, self.results]
        self.consumer = by_socket and subprocess.Popen(receiver, stderr=subprocess.DEVNULL)

    def delivered(self):
        return self.status()["totals"]["records_out"]

    def cpu_seconds(self):
        """By the name of the threads."""
        seconds = Counter()
        for path in Path(f"/proc/{self.process.pid}/task").glob("*/stat"):
            name, _, fields = path.read_text().partition("(")[2].rpartition(")")
            seconds[name] += sum(map(int, fields.split()[11:13])) / os.sysconf("SC_CLK_TCK")
        return seconds

    def check(self, pool):
        count = self.delivered()
        for process in filter(None, (self.process, self.consumer)):
            process.terminate()
            require(process.wait() == 0, self.log.read_text())
        results = np.fromfile(self.results, "<u4").reshape(-1, 2)
        self.results.unlink()
        sums = pool[:, 4:].sum(axis=1)
        require(len(results) == count and (sums[results[:, 0]] == results[:, 1]).all(), "results")


class Load:
    def __init__(self, options, folder, size):
        self.options, self.size, self.path = options, size, folder / "pool"
        self.pool = np.random.default_rng(0).integers(0, 256, (POOL, size), "u1")
        self.pool[:, :4] = np.arange(POOL, dtype="<u4")[:, None].view("u1")
        self.pool.tofile(self.path)

    def offer(self, contender, rate, seconds):
        """Returns how many were sent and delivered, and the rate of sending."""
        before, threads = contender.delivered(), contender.ports * self.options.senders
        words = "send", self.path, self.size, rate / len(threads), seconds, *threads
        sent, took = subprocess.check_output([self.options.load, *map(str, words)]).split()
        last = None
        while (now := contender.delivered()) != last and now - before < int(sent):
            last = now
            time.sleep(0.04)
        return int(sent), now - before, int(sent) / float(took)

    def most(self, contender):
        """By bisection. Without loss at the senders' own limit, that is the answer."""
        best, low, high = 0, 0, UNLIMITED
        for _ in range(self.options.steps):
            wanted = high if high == UNLIMITED else (low + high) / 2
            sent, delivered, rate = self.offer(contender, wanted, self.options.seconds)
            if delivered == sent:
                best, low = max(best, rate), wanted
                if wanted == UNLIMITED:
                    break
            elif wanted == UNLIMITED:
                low, high = 0.4 * rate * delivered / sent, rate * min(1, 1.2 * delivered / sent)
            else:
                high = wanted
        return best


@contextlib.contextmanager
def ending(contenders):
    try:
        yield contenders
    finally:
        for contender in contenders.values():
            for process in filter(None, (contender.process, getattr(contender, "consumer", None))):
                process.kill()
                process.wait()


def profile(load, daemon, rate):
    """Where datagrams are lost at that rate, and what is busy."""
    before, cpu = daemon.status()["totals"], daemon.cpu_seconds()
    sent = load.offer(daemon, rate, PROFILE_SECONDS)[0]
    after, cpu = daemon.status(), daemon.cpu_seconds() - cpu
    return {
        "sent": sent,
        **{name: after["totals"][name] - before[name] for name in LOSSES},
        "cores": {name: round(seconds / PROFILE_SECONDS, 2) for name, seconds in cpu.items()},
        "bottleneck": after["bottleneck"],
    }


def compare(options, folder, size, ports):
    load = Load(options, folder, size)
    with ending({"bare": Bare(options, ports)}) as contenders:
        contenders["structpipe"] = Daemon(options, folder, size, ports)
        if ports == 1:
            contenders["a message each"] = Daemon(options, folder, size, ports, by_socket=True)
        rates = {name: [] for name in contenders}
        for _ in range(options.repeats):
            for name, contender in contenders.items():
                rates[name].append(load.most(contender))
        medians = {name: statistics.median(values) for name, values in rates.items()}
        at_bare_rate = profile(load, contenders["structpipe"], medians["bare"])
        for contender in contenders.values():
            contender.check(load.pool)
    ratios = (
        f"{n} {r / 1e3:.0f} k/s ({r / max(medians['bare'], 1):.2f}x)" for n, r in medians.items()
    )
    print(f"{size} bytes, {ports} ports: {', '.join(ratios)}", file=sys.stderr, flush=True)
    return {"bytes": size, "ports": ports, "datagrams_per_second": rates, "profile": at_bare_rate}


def overload(options, folder):
    load = Load(options, folder, 1206)
    with ending({"structpipe": Daemon(options, folder, 1206, 1)}) as contenders:
        daemon, sent, memory = contenders["structpipe"], 0, []
        for rounds in ROUNDS:
            subprocess.check_call([daemon.binary, "set", *daemon.arguments, f"rounds={rounds}"])
            sent += load.offer(daemon, UNLIMITED, options.seconds)[0]
            if daemon.status()["totals"]["datagrams_dropped"] > 0:
                break
        for _ in range(4):
            sent += load.offer(daemon, UNLIMITED, options.seconds)[0]
            memory.append(round(daemon.memory_mib()))
        while (status := daemon.status())["queues"]["held_messages"] > 0:
            time.sleep(0.1)
        daemon.check(load.pool)
    counts = {name: status["totals"][name] for name in ("records_out", *LOSSES)}
    require(sum(counts.values()) == sent, f"sent {sent}, but {counts}")
    require(counts["datagrams_dropped"] > 0, "the daemon was not overloaded")
    return {"sent": sent, **counts, "memory_mib": memory}


def numbers(text):
    return [int(word) for word in text.split(",") if word]


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--sizes", type=numbers, default=[1206, 8192])
    parser.add_argument("--ports", type=numbers, default=[1])
    parser.add_argument("--senders", type=int, default=1, help="threads for each port (1)")
    parser.add_argument("--seconds", type=float, default=0.5, help="of each trial (0.5)")
    parser.add_argument("--steps", type=int, default=6, help="of the bisection (6)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    options.load = options.binary.parent / "tests/bench/udp/udp-load"
    with tempfile.TemporaryDirectory(prefix="sp-") as name:
        rows = [compare(options, Path(name), s, p) for s in options.sizes for p in options.ports]
        overloaded = overload(options, Path(name))
    report(options, {"rows": rows, "overload": overloaded}, f"overload: {json.dumps(overloaded)}")


if __name__ == "__main__":
    main()
