"""The pipeline in state/, and a plain loop that does the same."""

import collections
import shutil
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).with_name("state")
# What release 0.1.0 saved after the first SAMPLED trades. Never make it again.
SAMPLE = FOLDER / "version-1.state"
SAMPLED = 57

TRADE = np.dtype([("time", "<i8"), ("symbol", "S6"), ("venue", "<i2"), ("price", "<i8")])
TRADES = np.array(
    [
        (n - 12, [b"ZN", b"A,B", b"COPPER"][n * n % 7 % 3], n % 2 * 301 - 1, n * 37 % 101 - 40)
        for n in range(120)
    ],
    TRADE,
)


class Market:
    def __init__(self, trades):
        self.accounts = collections.defaultdict(lambda: (0, 0))
        self.totalled = trades.copy()
        for n, (_, symbol, venue, price) in enumerate(trades.tolist()):
            total, count = self.accounts[symbol, venue]
            self.accounts[symbol, venue] = (total + price, count + 1)
            self.totalled["price"][n] = total + price + count + 1
        self.lagged = self.totalled.copy()
        self.lagged["price"] += np.arange(len(trades))
        self.lagged["price"][2:] -= self.totalled["price"][:-2]

        self.slides = collections.defaultdict(int)
        windows = collections.defaultdict(int)
        for time, symbol, _, price in self.lagged.tolist():
            self.slides[time // 10, symbol] += price
            for start in (time // 10 * 10 - 10, time // 10 * 10):
                windows[start, symbol] += price
        self.bars = [
            (start, total)
            for (start, _), total in sorted(windows.items())
            if start + 20 <= trades["time"][-1]
        ]
        sums = [total for _, total in self.bars]
        groups = [sum(sums[at : at + 4]) for at in range(0, len(sums) - 3, 4)]
        self.counts = [sum(group & 3 == index for group in groups) for index in range(4)]


@pytest.fixture(name="state")
def state_fixture(folder):
    """A copy of the sample."""
    return Path(shutil.copyfile(SAMPLE, folder / "market.state"))


@pytest.fixture(name="market")
def market_fixture(start, folder):
    """Starts the pipeline on the file that the state fixture makes."""

    def start_market(*overrides, ready=True):
        own = [f"state.file={folder}/market.state", f"output.spread.bind=ipc://{folder}/spread"]
        return start(*own, *overrides, config=FOLDER / "market.conf", ready=ready)

    return start_market


def assert_holds(steps, count):
    """That the steps of a state file are as they should be after so many trades."""
    market = Market(TRADES[:count])
    bars = len(market.bars)
    assert {name: step["position"] for name, step in steps.items()} == {
        **dict.fromkeys(["total", "lag", "bars"], count),
        **dict.fromkeys(["group", "spread"], bars // 4),
    }
    accounts = steps["total"]["store"]["open"]
    cells = accounts["cells"][["sum", "count"]][:, 0].tolist()
    assert list(zip(accounts["key"].tolist(), cells, strict=True)) == sorted(
        market.accounts.items()
    )
    assert steps["lag"]["past"]["history"][-2:].tolist() == market.totalled[-2:].tolist()

    store = steps["bars"]["store"]
    latest = count - 13
    assert (store["time"]["latest"], store["time"]["first_open"]) == (latest, latest // 10)
    for name, pane in [("closed", latest // 10 - 1), ("open", latest // 10)]:
        found = {(e["time"], *e["key"].item()): e["cells"]["sum"][0] for e in store[name]}
        assert found == {key: total for key, total in market.slides.items() if key[0] == pane}

    past = steps["group"]["past"]
    held = np.frombuffer(past["incomplete"], store["open"]["cells"].dtype)
    assert held[["window_start", "sum"]].tolist() == market.bars[bars // 4 * 4 :]
    (histogram,) = steps["spread"]["store"]["open"]["cells"][0]
    assert [*histogram["bins"], histogram["outside"]] == market.counts
