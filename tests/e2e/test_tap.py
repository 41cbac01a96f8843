"""structpipe tap."""

import json
import re
import signal
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import market_fixtures as market
from harness import PATIENCE, command_line, run, wait_for

SOURCE = """
void twice(const int *in, int *out) { *out = 2 * *in; }
_Bool some(const int *in, int *out) { *out = *in + 1; return *in % 3 == 0; }
void widen(const int *in, double *out) { *out = *in + 0.5; }
"""
STEPS = "transform.steps=twice,some,widen"
NUMBERS = np.arange(30, dtype="i4")


@contextmanager
def streaming(daemon, message_of):
    """Yields the list of replies so far."""
    replies, stop = [], threading.Event()

    def feed():
        while not stop.wait(0.01):
            replies.append(daemon.roundtrip(message_of(len(replies)).tobytes()))

    thread = threading.Thread(target=feed)
    thread.start()
    try:
        yield replies
    finally:
        stop.set()
        thread.join()


def tap(daemon, *args):
    result = daemon.command("tap", "--output-format=json", *args)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def test_every_step_can_be_seen_though_they_are_fused(serve, transform_file):
    daemon = serve(transform_file(SOURCE), STEPS)
    last = 2 * NUMBERS[::3] + 1.5
    with streaming(daemon, lambda _: NUMBERS) as replies:
        for name, expected in {
            "input": NUMBERS,
            "twice": 2 * NUMBERS,
            "some": last - 0.5,
            "widen": last,
            None: last,
        }.items():
            records, log = tap(
                daemon, *([f"--from={name}"] if name else []), f"--count={2 * len(expected)}"
            )
            assert [record["value"] for record in records] == 2 * expected.tolist(), name
            assert f"showed {2 * len(expected)} records" in log
    assert set(replies) == {last.tobytes()}


def test_a_step_between_two_that_remember(serve):
    daemon = serve(config=market.CONFIG)
    with streaming(daemon, lambda k: market.trades(200, 2 * k)) as replies:
        records, _ = tap(daemon, "--from=bars", "--count=6")
    expected = market.bars(
        np.concatenate([market.trades(200, 2 * k) for k in range(len(replies) + 1)])
    )
    found = {(record.pop("symbol").encode(), *record.values()) for record in records}
    assert len(found) == 6
    assert found <= set(expected)


def test_it_counts_what_it_skips(start, transform_file):
    daemon = start(transform_file(SOURCE), "transform.steps=twice")
    size = 100_000
    with streaming(daemon, lambda k: np.arange(k * size, (k + 1) * size, dtype="i4")):
        records, log = tap(daemon, "--from=input", "--count=40000")
    values = [record["value"] for record in records]
    assert values == sorted(set(values))
    assert int(re.search(r"skipped (\d+)", log)[1]) == values[-1] - values[0] + 1 - len(values) > 0


def test_one_that_is_frozen_holds_nothing_up(start, transform_file, folder):
    daemon = start(transform_file(SOURCE), "transform.steps=twice")
    command = command_line("tap", *daemon.arguments, folder / "seen.npy")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        try:
            with streaming(daemon, lambda _: NUMBERS) as replies:
                wait_for(lambda: len(replies) > 50, "records to flow")
            child.send_signal(signal.SIGSTOP)
            many = np.arange(1 << 18, dtype="i4")
            assert all(daemon.roundtrip(many.tobytes()) == (2 * many).tobytes() for _ in range(50))
            child.send_signal(signal.SIGCONT)
            daemon.terminate()
            assert "the daemon has stopped" in child.communicate(timeout=PATIENCE)[1]
            assert child.returncode == daemon.wait() == 0
        finally:
            child.kill()
    assert (np.load(folder / "seen.npy") % 2 == 0).all()


def test_the_two_signals_of_timeout_leave_a_whole_file(start, transform_file, folder):
    daemon = start(transform_file(SOURCE), STEPS)
    command = command_line("tap", *daemon.arguments, folder / "out.csv")
    with streaming(daemon, lambda _: NUMBERS), subprocess.Popen(command) as tapper:
        try:
            status = Path(f"/proc/{tapper.pid}/status")
            wait_for(
                lambda: int(re.search(r"SigCgt:\s*(\w+)", status.read_text())[1], 16) >> 14 & 1,
                "its handler",
            )
            tapper.terminate()
            wait_for(
                lambda: re.search(r"ShdPnd:\s*0+\n", status.read_text()), "the first to be taken"
            )
            tapper.terminate()
            assert tapper.wait(PATIENCE) == 0
        finally:
            tapper.kill()
    assert (folder / "out.csv").read_text().startswith("value\n")


@pytest.mark.parametrize("name", ["twise", "a\x1b[2Jb"])
def test_an_unknown_step(start, transform_file, name):
    result = start(transform_file(SOURCE), STEPS).command("tap", f"--from={name}")
    assert result.returncode == 2
    assert re.fullmatch(
        r"error: tap refused: there is no step '[ -~]*'; there are input, twice, some, widen\n",
        result.stderr,
    )


def test_no_daemon(folder):
    result = run("tap", f"--set=control.socket={folder}/control")
    assert result.returncode != 0
    assert re.fullmatch(r"error: no daemon .*\n", result.stderr)
