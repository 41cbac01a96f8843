#!/usr/bin/env python3
"""Measures pipelines of steps beside the PCIe link, CuPy, a plain C loop and GNU Radio.

Every contender's results are checked against NumPy's. The status is 1 if a row failed or missed its
target. docs/performance.md has the method.
"""

import contextlib
import importlib.util
import json
import os
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1]))
import cpu_peers
from jobs import HERE, JOBS
from product import PATIENCE, Product, stage
from targets import Report, at_least, at_most, make_parser, needs

# The jobs that each row needs.
GPU_ROWS = {
    "fir": ["fir"],
    "spectrometer": ["spectrometer"],
    "lidar": ["lidar"],
    "filter": ["filter"],
    "maps": ["one_map", "five_maps"],
    "cupy": ["fir"],
}
CPU_ROWS = ["cpu_lidar", "cpu_fir", "scale"]
CPU_COPIES = {"lidar": 40, "fir": 16}  # Of a job's sample, for a fraction of a second's work.
CPU_REPEATS = 5
SCALE_COPIES = 30, 300  # Even the first is more than engine.buffer.


class GpuRows:
    """All compiling and checking happens at once and first, so that nothing disturbs the timing."""

    def __init__(self, product, names, seconds, cleanup):
        self.product, self.seconds, self.reports, self.peer = product, seconds, {}, None
        if "cupy" in names and importlib.util.find_spec("cupy") is not None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.peer = subprocess.Popen([sys.executable, HERE / "cupy_fir.py"], **pipes)
            cleanup.callback(self.peer.kill)
        jobs = {job for name in names for job in GPU_ROWS[name]}
        with ThreadPoolExecutor() as pool:
            self.checks = {job: pool.submit(product.check, job, "gpu") for job in jobs}
        if self.peer is not None:
            self.peer.stdout.readline()

    def bench(self, job):
        self.checks[job].result()
        if job not in self.reports:
            self.reports[job] = self.product.bench(job, "gpu", self.seconds)
        return self.reports[job]

    def beside_the_link(self, job, target):
        report = self.bench(job)
        rate, link = stage(report, "engine_pinned"), stage(report, "pcie_both_ways")
        ratios = [at_least(target, rate / link, "the link")]
        return {"records_per_second": rate, "ratios": ratios, "bench": report}

    def fir(self):
        return self.beside_the_link("fir", 0.8)

    def spectrometer(self):
        return self.beside_the_link("spectrometer", 0.8)

    def lidar(self):
        return self.beside_the_link("lidar", 0.8)

    def filter(self):
        return self.beside_the_link("filter", 0.95)

    def maps(self):
        reports = [self.bench(job) for job in GPU_ROWS["maps"]]
        one, five = (stage(report, "engine_pinned") for report in reports)
        ratios = [at_most(1.1, one / five, "the time of one map")]
        return {"records_per_second": five, "ratios": ratios, "bench": reports}

    def cupy(self):
        needs("cupy", "install it with pip")
        printed, _ = self.peer.communicate(f"{self.seconds}\n", PATIENCE)
        if self.peer.returncode != 0:
            raise RuntimeError(f"cupy_fir.py ended with status {self.peer.returncode}")
        ways = json.loads(printed)
        rates = {way: rate for way, rate in ways.items() if isinstance(rate, float)}
        for way in ways.keys() - rates.keys():
            print(f"CuPy's {way} failed: {ways[way]}", file=sys.stderr)
        if not rates:
            raise RuntimeError("none of CuPy's ways worked")
        best, rate = max(rates, key=rates.get), stage(self.bench("fir"), "engine_pinned")
        ratios = [at_least(2, rate / rates[best], f"CuPy's {best}")]
        return {"records_per_second": rate, "ratios": ratios, "cupy": ways}


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def least_cpu_seconds(*contenders):
    """They take turns."""
    times = [[] for _ in contenders]
    for _ in range(CPU_REPEATS):
        for own, contender in zip(times, contenders, strict=True):
            start = cpu_seconds()
            contender()
            own.append(cpu_seconds() - start)
    return [min(own) for own in times]


class CpuRows:
    def __init__(self, product):
        self.product = product

    def beside(self, job, peer, name, target):
        product = self.product
        product.check(job, "one_core")
        product.job(job).check(peer(product.input(job), wanted=True))
        path = product.input(job, CPU_COPIES[job])
        start_up, ours, theirs = least_cpu_seconds(
            lambda: product.discard(job, "one_core", os.devnull),
            lambda: product.discard(job, "one_core", path),
            lambda: peer(path, wanted=False),
        )
        records = CPU_COPIES[job] * len(product.job(job).records)
        return {
            "records_per_second": records / (ours - start_up),
            "peer_records_per_second": records / theirs,
            "ratios": [at_most(target, (ours - start_up) / theirs, f"the time of {name}")],
        }

    def cpu_lidar(self):
        peer = cpu_peers.plain_lidar(self.product, self.product.folder)
        return self.beside("lidar", peer, "a plain C loop", 1.5)

    def cpu_fir(self):
        needs("gnuradio", "install Debian's gnuradio, and run this with /usr/bin/python3")
        return self.beside("fir", cpu_peers.gnuradio_fir(), "GNU Radio", 1)

    def scale(self):
        product, job = self.product, "spectrometer"
        product.check(job, "one_core")
        streams = [[product.job(job).records.tobytes()] * copies for copies in SCALE_COPIES]
        runs = [[product.stream(job, "one_core", parts) for parts in streams] for _ in range(3)]
        seconds, peaks = np.median(runs, axis=0).T.tolist()
        return {
            "records_per_second": SCALE_COPIES[1] * len(product.job(job).records) / seconds[1],
            "seconds": seconds,
            "peak_mib": peaks,
            "ratios": [
                at_most(10, seconds[1] / seconds[0], "the time of a tenth"),
                at_most(1.1, peaks[1] / peaks[0], "its memory"),
            ],
        }


def main():
    options = make_parser(__doc__, GPU_ROWS, CPU_ROWS).parse_args()
    report = Report(options)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
        product = Product(options, Path(folder), lambda name: JOBS[name]())
        on_gpu = [name for name in options.rows if name in GPU_ROWS]
        gpu, cpu = GpuRows(product, on_gpu, options.seconds, cleanup), CpuRows(product)
        for name in options.rows:
            report.add(name, getattr(gpu if name in GPU_ROWS else cpu, name))
    return report.status()


if __name__ == "__main__":
    sys.exit(main())
