#!/usr/bin/env python3
"""structpipe.run beside the shared-memory client, and that client with a tap and a page open."""

import contextlib
import http.client
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE / "shm"))
from python_client import fill_particles, move_particles, structpipe  # noqa: E402
from served import Served, option_parser, report, require  # noqa: E402

# The steps are fused, so a tap on the first has its calls made again.
SOURCE = """
struct particle { double position[3], velocity[3], acceleration[3]; int id, dt_us; };
struct point { double position[3]; };
void move(const struct particle *in, struct point *out)
{
    double t = in->dt_us * 1e-6;
    for (int k = 0; k < 3; k++)
        out->position[k] = in->position[k] + t * (in->velocity[k] + 0.5 * t * in->acceleration[k]);
}
void keep(const struct point *in, struct point *out) { *out = *in; }
"""
SETTINGS = "[transform]\nfile = steps.c\nsteps = move, keep\n[monitor]\nlisten = 127.0.0.1:0\n"
BLOCK = 100_003


@contextlib.contextmanager
def watching(daemon):
    """A real tap, and the requests that the page makes."""
    page = http.client.HTTPConnection(daemon.find(r"monitor: http://([^/\s]+)"))
    stop, sizes = threading.Event(), []

    def browse():
        while not stop.wait(0.25):
            for path in ["/status"] * (len(sizes) % 4 == 0) + ["/sample/keep"]:
                page.request("GET", path)
                size = len(page.getresponse().read())
            sizes.append(size)

    command = [daemon.binary, "tap", *daemon.arguments, "--from=move"]
    tap = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    browser = threading.Thread(target=browse)
    browser.start()
    try:
        yield
    finally:
        stop.set()
        browser.join()
        tap.terminate()
    require(max(sizes) > 8 and "showed 0" not in tap.communicate()[1], "a watcher saw nothing")


class Bench:
    def __init__(self, options, client):
        described, random = client.describe(), np.random.default_rng(0)
        count = (options.mib << 20) // described.input.itemsize
        block = np.zeros(BLOCK, described.input)
        fill_particles(block, random)
        self.plain = np.resize(block, count)
        self.shared = structpipe.shared_array(count, described.input)
        self.shared[:] = self.plain
        self.shared_out = structpipe.shared_array(count, described.output)
        self.out = np.zeros(count, described.output)
        self.sample = random.integers(count, size=4096)
        self.expected = move_particles(self.plain[self.sample])
        self.options, self.client = options, client

    def rate(self, call):
        """Millions of records a second."""
        spent = []
        while sum(spent) < self.options.seconds:
            start = time.perf_counter()
            results = call()
            spent.append(time.perf_counter() - start)
            require((results["position"][self.sample] == self.expected).all(), "wrong results")
            results["position"][self.sample] = 0
        return len(spent) * len(self.plain) / sum(spent) / 1e6

    def through_daemon(self):
        return self.rate(lambda: self.client.transform(self.shared, out=self.shared_out))

    def in_turns(self, contenders):
        trials = [
            {name: measure() for name, measure in contenders.items()}
            for _ in range(1 + self.options.repeats)
        ][1:]
        first = next(iter(contenders))
        return {
            name: {
                "rate": round(statistics.median(trial[name] for trial in trials), 1),
                "ratio": round(
                    statistics.median(trial[name] / trial[first] for trial in trials), 3
                ),
            }
            for name in contenders
        }


def run(records, backend, out=None):
    settings = {"transform.steps": "move, keep", "engine.backend": backend}
    return structpipe.run(records, source=SOURCE, settings=settings, out=out)


def measure(options, daemon):
    def watched():
        with watching(daemon):
            return bench.through_daemon()

    def second_call_ms(backend):
        start = time.perf_counter()
        run(bench.plain[:1000], backend)
        return round(1e3 * (time.perf_counter() - start), 2)

    with structpipe.Client(daemon.endpoint("input")) as client:
        bench = Bench(options, client)
        backends = dict.fromkeys([options.backend, "cpu", "auto"])
        contenders = {"client": bench.through_daemon, "client_watched": watched}
        for backend in backends:
            contenders[f"run_{backend}"] = lambda b=backend: bench.rate(lambda: run(bench.plain, b))
            contenders[f"run_{backend}_out"] = lambda b=backend: bench.rate(
                lambda: run(bench.plain, b, bench.out)
            )
        results = bench.in_turns(contenders)
    return {**results, "second_call_ms": {backend: second_call_ms(backend) for backend in backends}}


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--mib", type=int, default=1024, help="of records (1024)")
    parser.add_argument("--seconds", type=float, default=1, help="of each trial (1)")
    parser.add_argument("--repeats", type=int, default=5, help="the median counts (5)")
    options = parser.parse_args()
    os.environ.setdefault(
        "STRUCTPIPE_ENGINE", str(options.binary.parent / "daemon/embed/libstructpipe-engine.so")
    )
    with tempfile.TemporaryDirectory(prefix="sp-") as name:
        folder = Path(name)
        (folder / "steps.c").write_text(SOURCE)
        (folder / "settings.conf").write_text(SETTINGS)
        ends = "input.socket=router", f"input.bind=ipc://{folder}/in"
        daemon = Served(options, folder, folder / "settings.conf", ends)
        try:
            report(options, measure(options, daemon), "rates are in millions of records a second")
        finally:
            daemon.process.kill()


if __name__ == "__main__":
    main()
