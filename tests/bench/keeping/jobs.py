"""What is measured: each query's settings, and NumPy's answer to it.

An answer is a dict of columns. That of a window has window_start and key, and is in their order.
"""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data import BID, BINS, CAMPAIGNS, LATENESS_S, SECOND_NS, SECOND_US, record, symbol_numbers

HERE = Path(__file__).resolve().parent
WEIGHT = 0.125  # Of the newest price in the average.
WINDOW_US = 10 * SECOND_US
SLIDE_US = 2 * SECOND_US
SLIDES = WINDOW_US // SLIDE_US
DAY_US = 86_400 * SECOND_US


def grouped(windows, length, keys, **wanted):
    """Each that is wanted is a ufunc, 0 for the first or -1 for the last; and a column."""
    cells = windows << np.uint64(32) | keys
    order = np.argsort(cells, kind="stable")
    cells = cells[order]
    starts = np.flatnonzero(np.r_[True, cells[1:] != cells[:-1]])
    ends = {0: starts, -1: np.r_[starts[1:], len(cells)] - 1}
    answer = {"window_start": (cells[starts] >> 32) * length, "key": cells[starts] & 0xFFFFFFFF}
    for name, (how, column) in wanted.items():
        answer[name] = (
            column[order[ends[how]]] if how in ends else how.reduceat(column[order], starts)
        )
    return answer


def counted(windows, length, keys):
    return grouped(windows, length, keys, count=(np.add, np.ones(len(keys), np.uint64)))


def bars(trades):
    price = trades["price"]
    return grouped(
        trades["time_ns"] // SECOND_NS,
        SECOND_NS,
        trades["symbol"],
        open=(0, price),
        high=(np.maximum, price),
        low=(np.minimum, price),
        close=(-1, price),
        volume=(np.add, trades["size"]),
    )


def average(trades):
    """Each is own + share * the one before, so doubling sums 256 terms; the rest are negligible."""
    order = np.argsort(trades["symbol"], kind="stable")
    symbol, price = trades["symbol"][order], trades["price"][order]
    share = np.r_[False, symbol[1:] == symbol[:-1]] * (1 - WEIGHT)
    own = price * (1 - share)
    for back in 2 ** np.arange(8):
        own[back:] += share[back:] * own[:-back]
        share[back:] *= share[:-back]
    price[order] = own
    return {"time_ns": trades["time_ns"], "average": price}


def histogram(hits):
    return counted(np.zeros(len(hits), np.uint64), 0, hits["energy"])


def yahoo(events):
    views = events["event_type"] == 0
    return counted(events["time_us"][views] // WINDOW_US, WINDOW_US, CAMPAIGNS[events["ad"][views]])


def q1(bids):
    return {**columns(bids), "price": bids["price"] * 908 // 1000}


def q2(bids):
    kept = bids["auction"] % 123 == 0
    return {"auction": bids["auction"][kept], "price": bids["price"][kept]}


def q5(bids):
    slides = counted(bids["time_us"] // SLIDE_US, 1, bids["auction"])
    windows = np.concatenate([slides["window_start"] - back for back in range(SLIDES)])
    keys, counts = np.tile(slides["key"], SLIDES), np.tile(slides["count"], SLIDES)
    return grouped(windows, SLIDE_US, keys, count=(np.add, counts))


def q7(bids):
    windows = bids["time_us"] // WINDOW_US
    return grouped(windows, WINDOW_US, np.uint64(0), price=(np.maximum, bids["price"]))


def q17(bids):
    price = bids["price"]
    return grouped(
        bids["time_us"] // DAY_US,
        DAY_US,
        bids["auction"],
        count=(np.add, np.ones_like(price)),
        low=(np.minimum, price),
        high=(np.maximum, price),
        sum=(np.add, price),
    )


def columns(records):
    return {name: records[name] for name in records.dtype.names}


def filled(cells, length, keys, **values):
    """The answer from arrays that have an element for each window and key, given those in use."""
    answer = {name: value[cells] for name, value in values.items()}
    return {"window_start": cells // keys * length, "key": cells % keys, **answer}


def slid(counts):
    """From a row for each slide to a row for the window that starts with it."""
    sums = counts.copy()
    for ahead in range(1, SLIDES):
        sums[:-ahead] += counts[ahead:]
    return sums


def read_bars(records):
    return {**columns(records), "key": symbol_numbers(records["key"])}


def read_histogram(records):
    (counts,) = records["bins"]
    return filled(np.flatnonzero(counts), 0, BINS, count=counts)


def read_q7(records):
    return {**columns(records), "key": np.zeros(len(records), np.uint64)}


@dataclass
class Query:
    answer: Callable
    file: str
    steps: dict  # The settings of each.
    result: np.dtype
    read: Callable = columns
    params: tuple = ()


def over_bids(name, **settings):
    timing = {"time": "time_us", "time_unit": "us", "lateness": f"{LATENESS_S}s"}
    return {name: {**timing, "merge": f"merge_{name}", **settings}}


PRICES = dict.fromkeys(["open", "high", "low", "close"], "f8")
BAR = record("key window_start open high low close volume", **PRICES)
TALLY = record("window_start key count")
SPECTRUM = record("window_start window_end outside bins", bins=("u8", BINS))
BARS = {
    "key": "symbol",
    "time": "time_ns",
    "time_unit": "ns",
    "window": "1s",
    "merge": "merge_bars",
}
VIEWS = {"key": "campaign", "time": "time_us", "time_unit": "us", "window": "10s"}
QUERIES = {
    "bars": Query(bars, "trades.c", {"bars": BARS}, BAR, read_bars),
    "average": Query(
        average, "trades.c", {"smooth": {"key": "symbol"}}, record("time_ns average", average="f8")
    ),
    "histogram": Query(
        histogram, "hits.c", {"spectrum": {"bins": BINS, "window": "all"}}, SPECTRUM, read_histogram
    ),
    "yahoo": Query(
        yahoo,
        "yahoo.c",
        {"views": {}, "count": {**VIEWS, "merge": "merge_counts"}},
        TALLY,
        params=(f"campaign={','.join(map(str, CAMPAIGNS))}",),
    ),
    "q1": Query(q1, "nexmark.c", {"q1": {}}, BID),
    "q2": Query(q2, "nexmark.c", {"q2": {}}, record("auction price")),
    "q5": Query(q5, "nexmark.c", over_bids("q5", key="auction", window="10s", slide="2s"), TALLY),
    "q7": Query(
        q7, "nexmark.c", over_bids("q7", window="10s"), record("window_start price"), read_q7
    ),
    "q17": Query(
        q17,
        "nexmark.c",
        over_bids("q17", key="auction", window="24h"),
        record("window_start key count low high sum"),
    ),
}


class Job:
    """A query on a stream."""

    def __init__(self, name, stream):
        self.name, self.query = name, QUERIES[name]
        self.records, self.keys = stream.records, stream.keys
        steps = self.query.steps
        settings = [
            f"transform.file={HERE / self.query.file}",
            f"transform.steps={','.join(steps)}",
            *(f"step.{step}.{key}={value}" for step in steps for key, value in steps[step].items()),
            *(f"params.{param}" for param in self.query.params),
        ]
        self.settings = [f"--set={setting}" for setting in settings]
        self.expected = functools.cache(lambda: self.query.answer(self.records))

    def compare(self, answer):
        for name, expected in self.expected().items():
            if name == "average":
                np.testing.assert_allclose(answer[name], expected, rtol=1e-12)
            elif not np.array_equal(answer[name], expected):
                raise AssertionError(f"{name} is {answer[name]}, but NumPy's is {expected}")

    def check(self, results):
        """Takes structpipe's bytes."""
        self.compare(self.query.read(np.frombuffer(results, self.query.result)))

    def check_peer(self, answer):
        """A peer may give the results of windows in any order."""
        if "window_start" in answer:
            # No key is as large as a window is long.
            order = np.argsort(answer["window_start"] + answer["key"], kind="stable")
            answer = {name: column[order] for name, column in answer.items()}
        self.compare(answer)

    def best_rate(self, work, seconds):
        """Returns it with the last result. The work is done at least twice."""
        times = []
        while len(times) < 2 or sum(times) < seconds:
            start = time.perf_counter()
            result = work()
            times.append(time.perf_counter() - start)
        return len(self.records) / min(times), result
