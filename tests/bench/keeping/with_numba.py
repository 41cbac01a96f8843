"""A Numba loop on one core, from memory to memory. Keys and windows are indices: nothing is hashed,
and no window closes before the end."""

import numba
import numpy as np

from data import BID, BINS, CAMPAIGNS, SECOND_NS, record
from jobs import BAR, DAY_US, SLIDE_US, WEIGHT, WINDOW_US, columns, filled, slid

SUMMARY = record("count low high sum")


@numba.njit
def add_bars(trades, bars):
    for trade in trades:
        bar = bars[trade["time_ns"] // np.uint64(SECOND_NS), trade["symbol"]]
        price = trade["price"]
        if bar["volume"] == 0:
            bar["open"] = bar["high"] = bar["low"] = price
        bar["high"] = max(bar["high"], price)
        bar["low"] = min(bar["low"], price)
        bar["close"] = price
        bar["volume"] += trade["size"]


@numba.njit
def smooth(trades, averages, ticks):
    for i, trade in enumerate(trades):
        known = averages[trade["symbol"]]
        known = known + WEIGHT * (trade["price"] - known) if known != 0 else trade["price"]
        averages[trade["symbol"]] = known
        ticks[i]["time_ns"] = trade["time_ns"]
        ticks[i]["average"] = known


@numba.njit
def add_hits(hits, counts):
    for hit in hits:
        counts[hit["energy"]] += 1


@numba.njit
def add_views(events, counts):
    for event in events:
        window = event["time_us"] // np.uint64(WINDOW_US)
        counts[window, CAMPAIGNS[event["ad"]]] += event["event_type"] == 0


@numba.njit
def convert(bids, results):
    for i, bid in enumerate(bids):
        results[i] = bid
        results[i]["price"] = bid["price"] * np.uint64(908) // np.uint64(1000)


@numba.njit
def select(bids, results):
    count = 0
    for bid in bids:
        if bid["auction"] % np.uint64(123) == 0:
            results[count]["auction"] = bid["auction"]
            results[count]["price"] = bid["price"]
            count += 1
    return count


@numba.njit
def add_bids(bids, counts):
    for bid in bids:
        counts[bid["time_us"] // np.uint64(SLIDE_US), bid["auction"]] += 1


@numba.njit
def raise_prices(bids, highest):
    for bid in bids:
        window = bid["time_us"] // np.uint64(WINDOW_US)
        highest[window] = max(highest[window], bid["price"])


@numba.njit
def add_summaries(bids, summaries):
    for bid in bids:
        summary = summaries[bid["time_us"] // np.uint64(DAY_US), bid["auction"]]
        price = bid["price"]
        summary["low"] = min(summary["low"], price) if summary["count"] else price
        summary["high"] = max(summary["high"], price)
        summary["sum"] += price
        summary["count"] += np.uint64(1)


def windows(job, length, loop, dtype=np.int64, time="time_us"):
    """Returns work that gives a row for each window."""
    shape = int(job.records[time].max()) // length + 1, job.keys

    def work():
        table = np.zeros(shape, dtype)
        loop(job.records, table)
        return table

    return work


def tally(counts, length, name="count"):
    return filled(np.flatnonzero(counts), length, counts.shape[1], **{name: counts.ravel()})


def summaries(table, length, used):
    cells = np.flatnonzero(table[used])
    found = filled(cells, length, table.shape[1], rows=table.ravel())
    return columns(found.pop("rows")) | found


def bars(job):
    work = windows(job, SECOND_NS, add_bars, BAR, "time_ns")
    return work, lambda table: summaries(table, SECOND_NS, "volume")


def average(job):
    ticks = np.zeros(len(job.records), job.query.result)
    return lambda: smooth(job.records, np.zeros(job.keys), ticks), lambda _: columns(ticks)


def histogram(job):
    def work():
        counts = np.zeros(BINS, np.int64)
        add_hits(job.records, counts)
        return counts

    return work, lambda counts: tally(counts[None], 0)


def yahoo(job):
    return windows(job, WINDOW_US, add_views), lambda counts: tally(counts, WINDOW_US)


def q1(job):
    results = np.zeros(len(job.records), BID)
    return lambda: convert(job.records, results), lambda _: columns(results)


def q2(job):
    results = np.zeros(len(job.records), job.query.result)
    return lambda: select(job.records, results), lambda count: columns(results[:count])


def q5(job):
    work = windows(job, SLIDE_US, add_bids)
    return lambda: slid(work()), lambda counts: tally(counts, SLIDE_US)


def q7(job):
    work = windows(job, WINDOW_US, lambda bids, table: raise_prices(bids, table[:, 0]), np.uint64)
    return work, lambda table: tally(table[:, :1], WINDOW_US, "price")


def q17(job):
    work = windows(job, DAY_US, add_summaries, SUMMARY)
    return work, lambda table: summaries(table, DAY_US, "count")


# Each returns the work to time, and what makes an answer of its result.
QUERIES = {
    query.__name__: query for query in (bars, average, histogram, yahoo, q1, q2, q5, q7, q17)
}


def measure(job, seconds):
    work, read = QUERIES[job.name](job)
    rate, result = job.best_rate(work, seconds)
    job.check_peer(read(result))
    return {"records_per_second": rate}
