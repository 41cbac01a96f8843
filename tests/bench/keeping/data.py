"""The made-up streams. A key is a number from 0, which the peers may use as an index."""

import functools
from dataclasses import dataclass

import numpy as np

SECOND_US, SECOND_NS = 10**6, 10**9
START_S = 20  # No window starts before 0.
TRADING_S = 4
BIDDING_S = 40
LATENESS_S = 4
KEYS = 10_000
BINS = 65_536
CAMPAIGNS = np.arange(1000, dtype=np.uint32) * 37 % 100  # By ad.


def record(names, **types):
    """A field is a uint64_t unless its type is given."""
    return np.dtype([(name, types.get(name, "u8")) for name in names.split()], align=True)


TRADE = record("symbol time_ns price size", price="f8")
HIT = record("time_ns x y pixel energy", x="f8", y="f8", pixel="u4", energy="u4")
EVENT = record("user page ad ad_type event_type ip time_us", ad_type="u4", event_type="u4", ip="u4")
BID = record("auction bidder price time_us")


@dataclass
class Stream:
    records: np.ndarray
    keys: int

    def with_names(self):
        """The records that structpipe gets: a symbol is text, its number in eight digits."""
        if self.records.dtype != TRADE:
            return self.records
        digits = np.arange(self.keys)[:, None] // 10 ** np.arange(7, -1, -1) % 10
        names = (digits + ord("0")).astype(np.uint8).view(np.uint64).ravel()
        records = self.records.view(np.uint64).copy().view(TRADE)
        records["symbol"] = names[records["symbol"]]
        return records


def symbol_numbers(names):
    digits = np.ascontiguousarray(names).view(np.uint8).reshape(-1, 8) - ord("0")
    return (digits @ 10 ** np.arange(7, -1, -1)).astype(np.uint64)


def times(count, seconds, second):
    return np.linspace(START_S * second, (START_S + seconds) * second, count, False).astype("u8")


def trades(count, keys, zipf=False):
    """With Zipf's law the kth symbol trades 1/k as often as the first."""
    random, records = np.random.default_rng(0), np.zeros(count, TRADE)
    if zipf:
        shares = 1 / np.arange(1, keys + 1)
        records["symbol"] = random.choice(keys, count, p=shares / shares.sum())
    else:
        records["symbol"] = random.integers(keys, size=count)
    records["time_ns"] = times(count, TRADING_S, SECOND_NS)
    records["price"] = random.uniform(50, 150, count)
    records["size"] = random.integers(1, 1000, count)
    return Stream(records, keys)


def hits(count, bins):
    records = np.zeros(count, HIT)
    records["energy"] = np.random.default_rng(0).integers(BINS - bins, BINS, count)
    return Stream(records, BINS)


def events(count):
    random, records = np.random.default_rng(0), np.zeros(count, EVENT)
    records["ad"] = random.integers(len(CAMPAIGNS), size=count)
    records["event_type"] = random.integers(3, size=count)
    records["time_us"] = times(count, BIDDING_S, SECOND_US)
    return Stream(records, int(CAMPAIGNS.max()) + 1)


def bids(count):
    """Half are for one auction. They are out of order, by less than the lateness."""
    random, records = np.random.default_rng(0), np.zeros(count, BID)
    records["auction"] = np.where(random.random(count) < 0.5, 7, random.integers(KEYS, size=count))
    records["bidder"] = random.integers(10**6, size=count)
    records["price"] = random.integers(1, 10**10, count)
    delays = random.integers(LATENESS_S * SECOND_US, size=count, dtype=np.uint64)
    records["time_us"] = times(count, BIDDING_S, SECOND_US) - delays
    return Stream(records, KEYS)


STREAMS = {
    "even": functools.partial(trades, keys=KEYS),
    "million": functools.partial(trades, keys=10**6),
    "zipf": functools.partial(trades, keys=KEYS, zipf=True),
    "one": functools.partial(trades, keys=1),
    "spread": functools.partial(hits, bins=BINS),
    "peak": functools.partial(hits, bins=1),
    "events": events,
    "bids": bids,
}
