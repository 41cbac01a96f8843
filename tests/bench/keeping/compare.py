#!/usr/bin/env python3
"""Measures state, windows and histograms beside the PCIe link, DuckDB, Numba, CuPy and WindFlow.

Every contender's results are checked against NumPy's. The status is 1 if anything failed or missed
its target. docs/performance.md has the method.
"""

import functools
import importlib
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
import with_windflow
from data import EVENT, SECOND_NS, STREAMS, TRADING_S, Stream, trades
from jobs import Job
from product import Product, stage
from targets import Report, Skipped, add_choice, at_least, at_most, attempt, make_parser, needs

PEERS = {"on_cpu": ["duckdb", "numba"], "on_gpu": ["cupy", "windflow"]}
AHEAD = {"link": 0.8, "duckdb": 1, "numba": 1, "cupy": 1, "windflow": 1}
# Each row's query and stream, and the least that its rate should be against the link and the peers.
GPU_ROWS = {
    "bars": ("bars", "even", {"link": 0.8, "duckdb": 10}),
    "bars_million": ("bars", "million", {"link": 0.8}),
    "bars_zipf": ("bars", "zipf", {"link": 0.8}),
    "bars_one": ("bars", "one", {"link": 0.8}),
    "average": ("average", "even", {"link": 0.8}),
    "average_zipf": ("average", "zipf", {"numba": 0.5}),
    "average_one": ("average", "one", {"numba": 0.5}),
    "histogram": ("histogram", "spread", {"link": 0.9}),
    "histogram_one": ("histogram", "peak", {"link": 0.9}),
    "yahoo": ("yahoo", "events", AHEAD),
    **{query: (query, "bids", AHEAD) for query in ("q1", "q2", "q5", "q7", "q17")},
}
CPU_ROWS = {
    "cpu_bars": ("bars", "even", {"duckdb": 2}),
    "cpu_average": ("average", "even", {"numba": 0.5}),
    "memory_stream": ("bars", "even", {}),
    "memory_keys": ("average", "even", {}),
}
ROWS = GPU_ROWS | CPU_ROWS
# A hot key makes the moving average slow on a GPU, so it gets only this many records.
AVERAGE_RECORDS = 4 << 20
WARM_UP_RECORDS = 10_000


def against(rate, other, name, target):
    return at_least(target, rate / other, name) if target else {"ratio": rate / other, "of": name}


class Streams(Product):
    """Rows with the same stream share its file."""

    def __init__(self, options, folder):
        super().__init__(options, folder, self.make_job)
        self.count, self.streams = options.records, {}

    def source(self, row):
        query, stream, _ = ROWS[row]
        return stream, min(self.count, AVERAGE_RECORDS) if query == "average" else self.count

    def path(self, source):
        return self.folder / "{}-{}.bin".format(*source)

    def generate(self, source):
        self.streams[source] = STREAMS[source[0]](source[1])
        self.streams[source].with_names().tofile(self.path(source))

    def make_job(self, row):
        return Job(ROWS[row][0], self.streams[self.source(row)])

    def input(self, row):
        return self.path(self.source(row))


class Rows:
    """All generating, compiling and checking happens at once and first, so that nothing disturbs
    the timing."""

    def __init__(self, options, folder):
        self.options, self.folder, self.rates = options, folder, {}
        product = self.product = Streams(options, folder)
        with ThreadPoolExecutor(len(ROWS) + len(options.peers)) as pool:
            self.peers = {peer: pool.submit(self.prepare, peer) for peer in options.peers}
            list(pool.map(product.generate, {product.source(row) for row in options.rows}))
            self.checks = {
                row: pool.submit(product.check, row, "gpu" if row in GPU_ROWS else "all_cores")
                for row in options.rows
            }

    def peers_of(self, row):
        return [peer for peer in self.options.peers if row in GPU_ROWS or peer in ROWS[row][2]]

    def prepare(self, peer):
        """Returns what measures a job with it."""
        rows = [row for row in self.options.rows if peer in self.peers_of(row)]
        if peer == "windflow":
            return self.prepare_windflow() if rows else None
        needs(peer, "install it with pip")
        measure = importlib.import_module(f"with_{peer}").measure
        for query, stream in {ROWS[row][0]: ROWS[row][1] for row in rows}.items():
            job = Job(query, STREAMS[stream](WARM_UP_RECORDS))
            attempt(functools.partial(measure, job, 0))  # A failure shows again in its row.
        return measure

    def prepare_windflow(self):
        program = self.options.windflow
        if program is None:
            raise Skipped("--windflow was not given")
        if program.is_dir():
            program = with_windflow.build(program, self.folder / "windflow")
        return functools.partial(
            with_windflow.measure, program=program.resolve(), folder=self.folder
        )

    def ours(self, row):
        self.checks[row].result()
        result = self.on_gpu(row) if row in GPU_ROWS else getattr(self, row)(row)
        self.rates[row] = result.get("records_per_second")
        return result

    def theirs(self, row, peer):
        result = self.peers[peer].result()(self.product.job(row), self.options.seconds)
        ratios = []
        if row in self.rates:
            rates = self.rates[row], result["records_per_second"]
            ratios.append(against(*rates, "for structpipe", ROWS[row][2].get(peer)))
        return {**result, "ratios": ratios}

    def on_gpu(self, row):
        report = self.product.bench(row, "gpu", self.options.seconds)
        if report["difference"] is None or report["difference"] > 1e-12:
            raise AssertionError(
                f"the timed results and the CPU's differ by {report['difference']}"
            )
        rate, link = stage(report, "engine_pinned"), stage(report, "pcie_both_ways")
        ratios = [against(rate, link, "the link", ROWS[row][2].get("link"))]
        return {"records_per_second": rate, "ratios": ratios, "bench": report}

    def cpu_bars(self, row):
        """The whole command, with its start-up, from a cached file."""
        run = functools.partial(self.product.discard, row, "all_cores", self.product.input(row))
        rate, _ = self.product.job(row).best_rate(run, self.options.seconds)
        return {"records_per_second": rate, "ratios": []}

    def cpu_average(self, row):
        report = self.product.bench(row, "one_core", self.options.seconds)
        return {"records_per_second": stage(report, "cpu"), "ratios": [], "bench": report}

    def peaks(self, row, streams, target, of):
        peaks = [self.product.stream(row, "all_cores", parts)[1] for parts in streams]
        return {"peak_mib": peaks, "ratios": [at_most(target, peaks[1] / peaks[0], of)]}

    def memory_stream(self, row):
        job = self.product.job(row)

        def copies(count):
            records = Stream(job.records, job.keys).with_names()
            for _ in range(count):
                yield records.view("u1")
                records["time_ns"] += TRADING_S * SECOND_NS

        return self.peaks(row, map(copies, (1, 10)), 1.1, "the memory for a tenth of the stream")

    def memory_keys(self, row):
        streams = (
            [trades(AVERAGE_RECORDS, keys).with_names().view("u1")] for keys in (10**5, 10**6)
        )
        return self.peaks(row, streams, 10, "the memory for a tenth of the keys")


def parse_options():
    parser = make_parser(__doc__, GPU_ROWS, CPU_ROWS)
    add_choice(parser, "--peers", PEERS)
    parser.add_argument("--records", type=int, default=16 << 20, help="in a stream (16,777,216)")
    parser.add_argument(
        "--windflow",
        type=Path,
        metavar="PATH",
        help="WindFlow's folder, with FastFlow's in it as fastflow; or windflow.cu, compiled",
    )
    options = parser.parse_args()
    if not 1 <= options.records <= (1 << 30) // EVENT.itemsize:
        parser.error("--records: structpipe bench takes from one record to 1 GiB of them")
    return options


def main():
    options = parse_options()
    report = Report(options)
    with tempfile.TemporaryDirectory() as folder:
        rows = Rows(options, Path(folder))
        for row in options.rows:
            report.add(row, functools.partial(rows.ours, row))
            for peer in rows.peers_of(row):
                report.add(f"{row}/{peer}", functools.partial(rows.theirs, row, peer))
    return report.status()


if __name__ == "__main__":
    sys.exit(main())
