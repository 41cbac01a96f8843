#!/usr/bin/env python3
"""Streams trades through two daemons on three NATS servers, kills one, and checks every bar."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from servers import PATIENCE, Servers

SETTINGS = Path(__file__).resolve().with_name("cluster.conf")
PARTITIONS, SYMBOLS, TRADES = 4, 100, 600_000
TRADE = np.dtype([("symbol", "S8"), ("time_ns", "i8"), ("price", "f8"), ("size", "u8")])


def make_trades() -> NDArray[np.void]:
    """A minute of them; and then later ones, which close its last windows."""
    random, trades = np.random.default_rng(0), np.zeros(TRADES + 3 * SYMBOLS, TRADE)
    trades["symbol"] = np.arange(len(trades)) % SYMBOLS
    trades["time_ns"] = 70 * 10**9
    trades["time_ns"][:TRADES] = np.sort(random.integers(60 * 10**9, size=TRADES))
    trades["price"] = random.uniform(90, 110, len(trades)).round(2)
    trades["size"] = random.integers(1, 500, len(trades))
    return trades


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.1)


class Demo:
    def __init__(self, binary: str, folder: Path, servers: Servers) -> None:
        self.binary, self.folder = binary, folder
        ends = (f"--set={end}.connect={url}" for end in ("input", "output") for url in servers.urls)
        self.settings = ["-c", str(SETTINGS), "--set=log.level=error", *ends]

    def command(self, name: str, *words: object, member: int = 0) -> list[str]:
        control = f"--set=control.socket={self.folder}/control{member}"
        return [self.binary, name, *self.settings, control, *map(str, words)]

    def owners(self) -> list[str | None]:
        done = subprocess.run(self.command("status", "--json"), capture_output=True, check=False)
        partitions = json.loads(done.stdout)["group"]["partitions"] if done.returncode == 0 else []
        return [partition["owner"] for partition in partitions]

    def await_owners(self, count: int) -> None:
        wait_for(
            lambda: None not in (owners := self.owners()) and len(set(owners)) == count, "owners"
        )

    def send(self, trades: NDArray[np.void]) -> None:
        trades.tofile(self.folder / "trades.raw")
        subprocess.run(self.command("send", self.folder / "trades.raw"), check=True)

    def check(self, trades: NDArray[np.void], partition: int) -> int:
        """Against `run` on that partition's trades. Returns the number of bars."""
        homes = np.array([zlib.crc32(symbol) % PARTITIONS for symbol in trades["symbol"]])
        own, expected, got = (self.folder / f"{name}.npy" for name in ("own", "expected", "got"))
        np.save(own, trades[homes == partition])
        subprocess.run(self.command("run", own, expected), check=True, stderr=subprocess.DEVNULL)
        count = len(np.load(expected))
        limits = f"--partition={partition}", f"--count={count}", f"--timeout={PATIENCE}"
        subprocess.run(self.command("recv", *limits, got), check=True)
        if np.load(got).tobytes() != np.load(expected).tobytes():
            raise SystemExit(f"partition {partition} has wrong bars")
        return count


def main() -> None:
    trades = make_trades()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sp-")))
        servers = stack.enter_context(Servers(folder))
        print("started three NATS servers:", *servers.urls)
        demo = Demo(sys.argv[1], folder, servers)
        members = []
        for number in range(2):
            members.append(
                stack.enter_context(subprocess.Popen(demo.command("serve", member=number)))
            )
            stack.callback(members[-1].kill)
        demo.await_owners(2)
        print("two daemons share the partitions:", *demo.owners())

        demo.send(trades[: TRADES // 2])
        members[1].kill()
        killed_at = time.monotonic()
        print(f"sent half the trades, and killed process {members[1].pid}")
        demo.send(trades[TRADES // 2 :])
        demo.await_owners(1)
        print(f"the other had taken over after {time.monotonic() - killed_at:.1f} s")

        bars = sum(demo.check(trades[:TRADES], partition) for partition in range(PARTITIONS))
        print(f"all {bars} bars are there, once each and in order")
        members[0].terminate()
        if members[0].wait() != 0:
            raise SystemExit("the last daemon did not stop cleanly")


if __name__ == "__main__":
    main()
