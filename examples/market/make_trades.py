#!/usr/bin/env python3
"""Writes a minute of made-up trades to a .npy file. They are up to 10 ms out of order."""

import argparse

import numpy as np

TRADE = np.dtype([("symbol", "S8"), ("time_ns", "i8"), ("price", "f8"), ("size", "u8")])
PRICES = {"ACME": 120, "GLOBEX": 45, "INITECH": 8}
OPENING_NS = 1_767_623_400 * 10**9
COUNT = 6000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    path = parser.parse_args().path
    random, trades = np.random.default_rng(0), np.zeros(COUNT, TRADE)
    trades["symbol"] = random.choice(list(PRICES), COUNT)
    trades["time_ns"] = OPENING_NS + np.sort(random.integers(59_990 * 10**6, size=COUNT))
    trades["time_ns"] += random.integers(10**7, size=COUNT)
    trades["size"] = random.integers(1, 500, COUNT)
    for symbol, price in PRICES.items():
        own = trades["symbol"] == symbol.encode()
        trades["price"][own] = (price + random.normal(0, 0.02, own.sum()).cumsum()).round(2)
    np.save(path, trades)
    print(f"wrote {COUNT} trades to {path}")


if __name__ == "__main__":
    main()
