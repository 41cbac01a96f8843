"""What describe, check, bench, tune, send, recv and the clients make of state and windows."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from c_fixtures import ROUTER
from c_fixtures import drive_fixture as drive_fixture
from c_fixtures import launch_fixture as launch_fixture
from harness import PATIENCE, arguments, run
from keeping_fixtures import EVENT, TALLY, events, step_status, steps
from structpipe import Client, Consumer, shared_array

CPU = "engine.backend=cpu"
SLIDING = {"time": "time", "time_unit": "ms", "window": "1s", "slide": "250ms", "merge": "join"}
TREE = [
    *steps("rises,weigh,tally,busy", key="key,name", time="seconds", expire=2.5, max_keys=1024),
    *(f"step.tally.{key}={value}" for key, value in SLIDING.items()),
    *("step.tally.from=rises", "step.tally.key=key", "step.tally.idle=2s"),
    *("step.weigh.bins=4,8", "step.weigh.window=1min", "output.grid.from=weigh"),
]
DESCRIPTION = """
  step                  takes         gives             form                            runs on
  input                               struct event
  rises                 struct event  struct event      filter, state, by key and name  GPU or CPU
  |- weigh              struct event  struct histogram  histogram                       GPU
  |  |=> [output.grid]
  tally                 struct event  struct tally      window, by key                  GPU or CPU
  busy                  struct tally  struct tally      filter                          CPU, after a window
  |=> [output]

step rises keeps int32_t for each key: 4 B a key, and 4 KiB at max_keys
  key        key,name
  max_keys   1024
  expire     2.5 in seconds
  max_jump   2500 in seconds

step weigh keeps int64_t[4][8] in each window: 280 B
  time       the daemon's clock
  window     1min

step tally keeps struct tally for each key in each window: 32 B a key, and 32 MiB at max_keys
  key        key
  max_keys   1048576
  window     1000 in time (1s)
  slide      250 in time (250ms)
  max_jump   1000000 in time
  idle       2s
  merge      join
"""  # noqa: E501


@pytest.fixture
def check(folder):
    def check(overrides, records):
        records.tofile(folder / "in.raw")
        return run("check", *arguments([CPU, *overrides]), "--input", folder / "in.raw")

    return check


def test_describe_says_what_each_step_keeps_and_where():
    text = run("describe", *arguments([*TREE, "engine.backend=cuda"])).stdout
    assert DESCRIPTION in text
    assert "\nstate of rises: int32_t, 4 bytes\n" in text


def test_describe_as_json():
    found = json.loads(run("describe", "--json", *arguments(TREE)).stdout)
    keys = "key", "max_keys", "time", "expire", "max_jump", "window", "merge", "bins"
    kept = {step["name"]: {k: step[k] for k in keys if k in step} for step in found["steps"]}
    minute = 60 * 10**9
    assert kept == {
        "rises": {
            "key": ["key", "name"],
            "max_keys": 1024,
            "time": "seconds",
            "expire": 2.5,
            "max_jump": 2500,
        },
        "weigh": {
            "window": {"by": "clock", "length": minute, "slide": minute}
            | {"lateness": 0, "idle_seconds": None},
            "bins": [4, 8],
        },
        "tally": {
            "key": ["key"],
            "max_keys": 2**20,
            "time": "time",
            "max_jump": 10**6,
            "window": {"by": "time", "length": 1000, "slide": 250}
            | {"lateness": 0, "idle_seconds": 2},
            "merge": "join",
        },
        "busy": {},
    }
    assert found["steps"][0]["state"]["dtype"] == "<i4"
    assert (found["form"], found["most_results"]) == ("steps", 0)


def test_check_runs_a_sample_to_its_last_window(check, backend):
    records = events(time=[0, 100, 200, 300, 100], key=1)
    done = check([*TREE, "output.grid.file=grid.npy", f"engine.backend={backend}"], records)
    assert (done.returncode, done.stderr) == (0, "")
    assert "not tried  step" not in done.stdout
    assert "merge      step tally: join agrees with one accumulator in 2 tries" in done.stdout
    for results in "4 results from busy\n", "1 results from weigh\n":
        assert f"give {results}" in done.stdout
        assert (f"the same bits in all {results}" in done.stdout) == (backend != "cpu")
    assert "with 1 dropped as late\n" in done.stdout


@pytest.mark.parametrize(
    ("overrides", "field", "place"),
    [
        (steps("collects", key="key"), "key", "its State"),
        (steps("gathers", time="time", window=1), "time", "*out"),
    ],
    ids=["state", "window"],
)
def test_check_follows_each_key_and_window_until_it_overflows(check, overrides, field, place):
    done = check(overrides, events(**{field: [1, 1, 1, 2, 2, 2]}))
    assert (done.returncode, done.stderr) == (0, "")
    done = check(overrides, events(**{field: [1, 1, 2, 2, 2, 2]}))
    assert done.returncode == 2
    assert "on its record 6 step " in done.stderr
    assert f"reaches past the end of {place}" in done.stderr


def test_check_tries_the_steps_after_a_window():
    done = run("check", *arguments([CPU, *steps("tally,peeks", window="all")]))
    assert done.returncode == 2
    assert "step peeks reaches past the end of *in" in done.stderr


def test_check_tells_a_wrong_merge_from_rounding(check):
    done = check(steps("tally", window="all", merge="join_forgetfully"), events(key=[1] * 9))
    assert "record 4 step tally has out.count = 4, but join_forgetfully gives 2" in done.stderr
    wave = events(seconds=np.sin(np.arange(5000) * np.pi / 50))
    done = check(steps("add_seconds", window="all", merge="add_floats"), wave)
    assert (done.returncode, done.stderr) == (0, "")
    assert "add_floats agrees" in done.stdout


@pytest.mark.parametrize(
    "overrides",
    [steps("tally", key="key", **SLIDING), steps("tally", key="key", window="message")],
    ids=["time", "message"],
)
def test_bench_and_tune_take_windows(folder, overrides):
    events(time=range(4000), key=np.arange(4000) % 7).tofile(folder / "in.raw")
    options = (
        *arguments([CPU, *overrides]),
        "--json",
        "--seconds=0.02",
        "--input",
        folder / "in.raw",
    )
    done = run("bench", *options)
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    report = json.loads(done.stdout)
    assert report["stages"]["end_to_end"]["records_per_second"] > 0
    assert ("latency_seconds" in report) == ("step.tally.window=message" in overrides)
    done = run("tune", *options, "--time=1ms")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["records_per_second"] > 0


def test_bench_warns_when_its_records_are_dropped():
    settings = arguments([CPU, *steps("tally", key="key", time="time", window=10)])
    done = run("bench", *settings, "--no-sockets", "--seconds=0.01")
    assert "% of these records as late, which flatters its rate" in done.stderr


def test_send_and_recv_with_a_topic_and_a_sequence(start, folder):
    overrides = steps("tally", key="key", time="time", window=10)
    daemon = start(*overrides, "output.topic=bars", "output.sequence=true")
    events(time=[1, 2, 11, 25], key=3).tofile(folder / "in.raw")
    with ThreadPoolExecutor() as pool:
        receiving = pool.submit(daemon.command, "recv", "--topic=bars", folder / "out.npy")
        assert daemon.command("send", folder / "in.raw", "--records=1").returncode == 0
        daemon.wait_for_metric("records_out_total", 2)
        step_status(daemon, "tally", 4)
        daemon.terminate()
        assert receiving.result().returncode == 0, receiving.result().stderr
    expected = [(0, 10, 3, 2, 1, 2), (10, 20, 3, 1, 3, 3), (20, 30, 3, 1, 4, 4)]
    assert np.load(folder / "out.npy").tolist() == expected


def test_a_python_consumer_reads_windows_to_the_end_of_the_stream(start):
    overrides = steps("tally", key="key", time="time", window=10)
    daemon = start(*overrides, "output.topic=bars", "output.sequence=true")
    daemon.producer().send(events(time=[1, 11]))
    with Consumer(daemon.outputs[0][1], TALLY, topics="bars", timeout=PATIENCE) as consumer:
        first = consumer.receive()
        assert (first.frames, first.records.tolist()) == ((b"bars",), [(0, 10, 0, 1, 1, 1)])
        daemon.terminate()
        assert [records.tolist() for records in consumer] == [[(10, 20, 0, 1, 2, 2)]]


def test_every_client_gets_the_windows_of_its_messages(start, drive, folder):
    overrides = ROUTER, *steps("add_seconds", key="key", window="message")
    daemon = start(*overrides)
    records = events(key=[5, 2, 5], seconds=[1, 2, 4])
    expected = np.float32([2, 5])
    with Client(daemon.inputs, timeout=PATIENCE) as client:
        np.testing.assert_array_equal(client.transform(records), expected)
        shared = shared_array(3, EVENT)
        shared[:] = records
        results = client.transform(shared, out=shared_array(3, "<f4"))
        np.testing.assert_array_equal(results, expected)
    drive("client", connect=daemon.inputs, records=records, results=expected).reports()
    records.tofile(folder / "in.raw")
    assert daemon.command("send", folder / "in.raw", text=False).stdout == expected.tobytes()
