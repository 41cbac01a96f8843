"""The market example's trades, and its bars by a plain loop."""

import numpy as np

from harness import ROOT

CONFIG = ROOT / "examples/market/market.conf"
SOURCE = (ROOT / "examples/market/market.c").read_text()
TRADE = np.dtype([("symbol", "S8"), ("time_ns", "i8"), ("price", "f8"), ("size", "u8")])
BARS = {
    "transform.steps": "bars",
    "step.bars.key": "symbol",
    "step.bars.time": "time_ns",
    "step.bars.time_unit": "ns",
    "step.bars.window": "1s",
}


def trades(count, first_second=0, symbols=("ACME", "GLOBEX")):
    """A hundred a second."""
    random, made = np.random.default_rng(first_second), np.zeros(count, TRADE)
    made["symbol"] = random.choice([symbol.encode() for symbol in symbols], count)
    made["time_ns"] = first_second * 10**9 + np.arange(count) * 10**7
    made["price"] = random.uniform(10, 20, count).round(2)
    made["size"] = random.integers(1, 100, count)
    return made


def bars(made):
    groups = {}
    for symbol, time, price, size in made.tolist():
        groups.setdefault((time - time % 10**9, symbol), []).append((price, size))
    return [
        (symbol, start, prices[0], max(prices), min(prices), prices[-1], sum(sizes))
        for (start, symbol), group in sorted(groups.items())
        for prices, sizes in [zip(*group, strict=True)]
    ]
