"""`structpipe state`, on the stored sample."""

import csv
import io

import numpy as np
import pytest

import state_format
from harness import run
from state_fixtures import SAMPLE, SAMPLED, TRADES, Market
from state_fixtures import state_fixture as state_fixture

MARKET = Market(TRADES[:SAMPLED])


def table(*options):
    return list(csv.reader(io.StringIO(run("state", SAMPLE, "-", *options).stdout)))


def test_it_prints_every_step():
    text = run("state", SAMPLE).stdout
    total, count = MARKET.accounts[b"ZN", -1]
    assert f'key={{symbol="ZN" venue=-1}} state={{sum={total} count={count}}}' in text
    assert f"step lag, after {SAMPLED} records\n  a history of 2 records\n" in text
    assert f"the time has reached {TRADES['time'][SAMPLED - 1]}\n" in text
    assert f"{len(MARKET.bars) % 4 * 16} of the 64 bytes" in text
    assert run("state", SAMPLE, "--step=lag").stdout.count("step ") == 1


def test_it_writes_states_and_windows_as_csv():
    accounts = sorted(MARKET.accounts.items())
    assert table("--step=total") == [
        ["key.symbol", "key.venue", "state.sum", "state.count"],
        *([symbol.decode(), *map(str, (venue, *cell))] for (symbol, venue), cell in accounts),
    ]
    slides = [item for item in sorted(MARKET.slides.items()) if item[0][0] >= 3]
    assert table("--step=bars") == [
        ["start", "key.symbol", "out.window_start", "out.sum"],
        *([str(10 * pane), symbol.decode(), "0", str(total)] for (pane, symbol), total in slides),
    ]


def test_it_writes_a_history_for_numpy(folder):
    assert run("state", SAMPLE, folder / "history.npy", "--history").returncode == 0
    assert np.load(folder / "history.npy").tolist() == MARKET.totalled[-2:].tolist()


def test_forgetting_a_step_keeps_the_others(state):
    description, body = state_format.split(state.read_bytes())
    size = state_format.read(state)["total"]["store"]["open"].nbytes
    assert run("state", state, "--forget=total").returncode == 0
    assert state_format.split(state.read_bytes()) == (
        {"steps": description["steps"][1:]},
        body[size:],
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-"], "choose a step with --step; the file's steps are: total, lag, bars"),
        (["-", "--step=lag"], "try --history"),
        (["--forget=total", "--forget=totals"], "totals: there is no such step"),
        (["market.state", "--step=total"], "the same file"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(state, words, cause):
    result = run("state", state, *words, cwd=state.parent)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert state.read_bytes() == SAMPLE.read_bytes()
