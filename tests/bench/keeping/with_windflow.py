"""WindFlow's GPU operators, through windflow.cu. Where a job can be put in two ways, the faster
counts."""

import numpy as np

from data import BID, SECOND_NS, TRADE, record
from jobs import DAY_US, HERE, PRICES, SLIDE_US, WINDOW_US, columns
from product import call
from targets import attempt

PATIENCE = 20  # Seconds.
FEW_KEYS = 100
NVCC = """nvcc -std=c++17 -O3 -w -arch=native --expt-extended-lambda --expt-relaxed-constexpr
    -DNDEBUG -DFF_BOUNDED_BUFFER -DDEFAULT_BUFFER_CAPACITY=16 -DNO_DEFAULT_MAPPING"""
# The operator of each job without windows, and the records that it changes in place.
MAPS = {"average": ("Map_GPU", TRADE), "q1": ("Map_GPU", BID), "q2": ("Filter_GPU", BID)}
# The time from one window to the next, and the fields of the Sum.
WINDOWS = {
    "bars": (SECOND_NS, "first last open high low close volume"),
    "histogram": (0, "count"),
    "yahoo": (WINDOW_US, "count"),
    "q5": (SLIDE_US, "count"),
    "q7": (WINDOW_US, "price"),
    "q17": (DAY_US, "count low high sum"),
}


def build(sources, program):
    includes = f"-I{sources / 'wf'}", f"-I{sources / 'fastflow'}"
    call([*NVCC.split(), *includes, HERE / "windflow.cu", "-ltbb", "-o", program], patience=None)
    return program


def ways(job):
    if job.name in MAPS:
        return [MAPS[job.name][0]]
    return ["Reduce_GPU", *["Ffat_Windows_GPU"] * (job.keys <= FEW_KEYS or job.name == "q7")]


def read(job, path):
    if job.name in MAPS:
        answer = columns(np.fromfile(path, MAPS[job.name][1]))
        return {**answer, "average": answer["price"]}
    length, fields = WINDOWS[job.name]
    types = PRICES if job.name == "bars" else {}
    answer = columns(np.fromfile(path, record(f"key number {fields}", **types)))
    return {**answer, "window_start": answer["number"] * length}


def measure(job, seconds, program, folder):
    records, results = folder / "windflow-in.bin", folder / "windflow-out.bin"
    job.records.tofile(records)

    def rate(way):
        printed = call([program, job.name, way, records, results, str(seconds)], PATIENCE)
        job.check_peer(read(job, results))
        return {"records_per_second": float(printed.split()[-1])}

    tried = {way: attempt(lambda way=way: rate(way)) for way in ways(job)}
    rates = [result["records_per_second"] for result in tried.values() if "failed" not in result]
    if not rates:
        raise RuntimeError(tried)
    return {"records_per_second": max(rates), "ways": tried}
