"""Each kind of window, on a few records whose results are written out."""

import time

import numpy as np
import pytest

from harness import arguments, run
from keeping_fixtures import PUSH, TALLY, events, step_status, steps, tallies
from keeping_fixtures import transform_fixture as transform_fixture
from test_metrics import parse
from test_steps import peak_memory
from traffic import dropped, final_counts

BY_TEN = steps("tally", key="key", time="time", window=10)
# A tally is its start, end, key, count, first value and last value.
CASES = {
    "records": (
        steps("tally", key="key", window="3 records"),
        {"key": [2, -1, 2, 2]},
        [(0, 3, -1, 1, 2, 2), (0, 3, 2, 2, 1, 3), (3, 6, 2, 1, 4, 4)],
    ),
    "all": (steps("tally", window="all"), {"key": [4, 4, 4]}, [(0, 3, 4, 3, 1, 3)]),
    "text-keys": (
        steps("tally", key="name", window="all"),
        {"name": [b"b", b"\xe9", b"ab", b"a"]},
        [(0, 4, 0, 1, value, value) for value in (4, 3, 1, 2)],
    ),
    "negative-times-and-a-gap": (
        BY_TEN,
        {"time": [-11, -10, -1, 0, 35]},
        [(-20, -10, 0, 1, 1, 1), (-10, 0, 0, 2, 2, 3), (0, 10, 0, 1, 4, 4), (30, 40, 0, 1, 5, 5)],
    ),
    "25ns": (
        steps("tally", time="time", time_unit="25ns", window="1us"),
        {"time": [39, 40, 79]},
        [(0, 40, 0, 1, 1, 1), (40, 80, 0, 2, 2, 3)],
    ),
    "float-times": (
        steps("count_floats", time="seconds", time_unit="s", window="250ms"),
        {"seconds": [-0.1, -0.0, 0.2499, 0.25]},
        [(-0.25, 0, 1), (0, 0.25, 2), (0.25, 0.5, 1)],
    ),
    "inexact-floats": (
        steps("count_floats", time="seconds", window=0.1),
        {"seconds": [0.3]},
        [(0.2, 3 * 0.1, 1)],
    ),
    "slide": (
        steps("tally", time="time", window=10, slide=5, merge="join"),
        {"time": [1, 7, 8, 31]},
        [
            *[(-5, 5, 0, 1, 1, 1), (0, 10, 0, 3, 1, 3), (5, 15, 0, 2, 2, 3)],
            *[(25, 35, 0, 1, 4, 4), (30, 40, 0, 1, 4, 4)],
        ],
    ),
    "lateness": (
        steps("tally", time="time", window=10, lateness=5),
        {"time": [1, 14, 9, 15, 9]},
        [(0, 10, 0, 2, 1, 3), (10, 20, 0, 2, 2, 4)],
    ),
    "a-filter-after": (
        steps("tally,busy", key="key", window="all"),
        {"key": [1, 2, 2]},
        [(0, 3, 2, 2, 2, 3)],
    ),
    "histogram": (
        steps("bin", bins="2,2", window="4 records"),
        {"key": [3, -1, 4, 3, 1]},
        [(0, 4, 2, [[0, 0], [0, 2]]), (4, 8, 0, [[0, 1], [0, 0]])],
    ),
    "weights": (
        steps("weigh", bins=2, time="time", window=10),
        {"time": [1, 2, 3, 4], "key": [1, 0, 1, 2], "value": [5, -7, 6, 100]},
        [(0, 10, 1, [-7, 11])],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_window_gives_what_the_manual_says(transform, case):
    overrides, columns, expected = CASES[case]
    assert transform(overrides, events(**columns))[0] == expected


def test_no_records_give_no_window(transform):
    assert transform(CASES["all"][0], events(key=[]))[0] == []


def test_run_says_what_it_dropped_and_why(transform):
    times = [0.5, np.nan, 0.5, 1.5, 0.9, np.inf, 1.5, 1e9, 1.5, -1e300, 2.5, 1.99]
    overrides = steps("count_floats", key="key", max_keys=1, time="seconds", window=1)
    results, log = transform(overrides, events(seconds=times, key=[0, 0, 1] + [0] * 9))
    assert results == [(0, 1, 1), (1, 2, 3), (2, 3, 1), (1e9, 1e9 + 1, 1)]
    reasons = "2 dropped as late, 3 dropped as bad_time, 1 dropped as too_many_keys, 1 wild time"
    assert f"12 records in, 4 out, {reasons}, in " in log
    assert "their windows had closed, with seconds at 2.5; see lateness" in log
    assert "dropped 3 records whose seconds is NaN or out of range" in log


@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize("wild", [10**15, 2**63 - 1, -(2**63)])
def test_one_wild_time_makes_nothing_else_late(transform, place, wild):
    records = np.insert(events(time=[1, 2, 11]), place, events(time=wild, key=9))
    results, log = transform(BY_TEN, records)
    assert results[:2] == [(0, 10, 0, 2, 1, 2), (10, 20, 0, 1, 3, 3)]
    assert results[2:] == [(wild, wild + 10, 9, 1, 1, 1)] * (wild == 10**15)
    assert "as late" not in log


def test_a_filter_before_a_window_counts_at_the_output(serve):
    overrides = steps("rises,tally,busy")
    daemon = serve(*overrides, "step.tally.window=2 records")
    consumer = daemon.consumer()
    daemon.producer().send(events(value=[1, 0, 2, 2, 1, 3]))
    assert tallies(consumer.recv()) == [(0, 2, 0, 2, 1, 2)]
    daemon.wait_for_metric("records_filtered_total", 3)
    daemon.terminate()
    consumer.close()
    assert daemon.wait() == 0
    assert final_counts(daemon) == (6, 1, 4, 0)  # busy turns down the last window.


def test_the_gauges_follow_a_stream_and_sigterm_closes_its_windows(serve):
    overrides = steps("tally,busy", key="key", time="time", window=10, lateness=3)
    daemon = serve(*overrides, "output.topic=bars")
    producer, consumer = daemon.producer(), daemon.consumer(topic=b"bars")
    assert "watermark" not in daemon.status()["steps"]["tally"]
    times, keys = [1, 2, 3, 13, 9, 10**6, 14, 21, 22, 2**62], [1, 1, 2, 1, 1, 1, 2, 1, 1, 1]
    producer.send_multipart([b"trades", events(time=times, key=keys)])
    topic, payload = consumer.recv_multipart()
    assert (topic, tallies(payload)) == (b"bars", [(0, 10, 1, 2, 1, 2)])

    metrics, status = daemon.metrics(), daemon.status()["steps"]
    expected = {"records_in_total": 10, "records_out_total": 2, "records_filtered_total": 0}
    expected |= {"keys": 4, "open_windows": 3, "watermark": 19, "wild_times_total": 1}
    for name, count in expected.items():
        assert metrics[f'step_{name}{{step="tally"}}'] == count, name
        assert status["tally"][name.removesuffix("_total")] == count
    assert status["tally"]["records_dropped"] == {"late": 1, "bad_time": 1, "too_many_keys": 0}
    assert metrics[dropped("late")] == metrics[dropped("bad_time")] == 1
    after = [status["busy"][key] for key in ("records_in", "records_filtered", "on_cpu")]
    assert after == [2, 1, "after_window"]
    assert parse(daemon.get("/metrics"))["structpipe_step_watermark"] == "gauge"
    assert (
        "  windows   3 open\n  watermark 19\n  wild      1 times\n"
        "  dropped   1 records (late), 1 records (bad_time)\n"
    ) in daemon.command("status").stdout

    daemon.terminate()
    assert tallies(consumer.recv_multipart()[1]) == [(20, 30, 1, 2, 8, 9)]
    consumer.close()
    assert daemon.wait() == 0
    assert final_counts(daemon) == (10, 2, 4, 2)


def test_idle_closes_windows_which_then_stay_closed(serve):
    daemon = serve(*BY_TEN, "step.tally.idle=20ms")
    assert tallies(daemon.roundtrip(events(time=[1, 2]).tobytes())) == [(0, 10, 0, 2, 1, 2)]
    step = daemon.status()["steps"]["tally"]
    assert (step["watermark"], step["open_windows"], step["keys"]) == (10, 0, 0)
    assert tallies(daemon.roundtrip(events(time=[3, 10]).tobytes())) == [(10, 20, 0, 1, 2, 2)]
    assert daemon.metrics()[dropped("late")] == 1


def test_idle_makes_late_what_a_sliding_window_that_left_would_have_had(serve):
    daemon = serve(*BY_TEN, "step.tally.slide=5", "step.tally.merge=join", "step.tally.idle=20ms")
    first = daemon.roundtrip(events(time=[1, 2]).tobytes())
    assert tallies(first) == [(-5, 5, 0, 2, 1, 2), (0, 10, 0, 2, 1, 2)]
    second = daemon.roundtrip(events(time=[9, 10]).tobytes())
    assert tallies(second) == [(5, 15, 0, 1, 2, 2), (10, 20, 0, 1, 2, 2)]


def test_idle_lets_a_window_of_records_leave_in_parts(serve):
    daemon = serve(*steps("tally", window="3 records", idle="20ms"))
    assert tallies(daemon.roundtrip(events(value=[1, 2]).tobytes())) == [(0, 3, 0, 2, 1, 2)]
    assert tallies(daemon.roundtrip(events(value=[3]).tobytes())) == [(0, 3, 0, 1, 3, 3)]


def test_large_windows_of_few_records_are_not_all_in_memory_at_once(start):
    """The 1000 together take 500 MiB."""
    daemon = start("engine.threads=1", *steps("bin,ends", bins="BINS", window="2 records"))
    before = peak_memory(daemon)
    assert daemon.roundtrip(events(key=range(2000)).tobytes()) == np.uint64([2] * 1000).tobytes()
    assert peak_memory(daemon) - before < 500 << 20


def test_the_clock_closes_a_window_with_no_further_record(serve):
    daemon = serve(*steps("tally", window="20ms"))
    before = time.time_ns()
    ((start, end, *rest),) = tallies(daemon.roundtrip(events(key=[1, 1]).tobytes()))
    assert (start % 20_000_000, end - start, rest) == (0, 20_000_000, [1, 2, 1, 2])
    assert before < end <= time.time_ns()


@pytest.mark.parametrize("socket", ["pull", "router"])
def test_a_window_of_a_message_keeps_its_frames_whatever_the_batches(serve, socket):
    overrides = steps("tally", key="key", window="message")
    daemon = serve(*overrides, f"input.socket={socket}", "engine.batch_size=4KiB")
    producer = daemon.producer()
    consumer = producer if daemon.is_router else daemon.consumer()
    messages = {
        b"small": (events(key=[2, 1, 2]), [(0, 3, 1, 1, 2, 2), (0, 3, 2, 2, 1, 3)]),
        b"empty": (events(key=[]), []),
        b"large": (events(key=[7] * 1000), [(3, 1003, 7, 1000, 1, 1000)]),
    }
    for name, (records, _) in messages.items():
        producer.send_multipart([name, b"more", records.tobytes()])
    for name, (_, expected) in messages.items():
        *frames, payload = consumer.recv_multipart()
        assert frames == [name, b"more", *[b"OK"] * daemon.is_router]
        assert tallies(payload) == expected


def test_results_of_over_16_mib_leave_in_several_messages(serve):
    daemon = serve(PUSH, *steps("tally", key="key", time="time", window=10))
    keys = np.arange(600_000)
    consumer = daemon.consumer()
    daemon.producer().send(np.append(events(key=keys[::-1]), events(time=10)))
    parts = [np.frombuffer(consumer.recv(), TALLY) for _ in range(2)]
    assert parts[0].nbytes == 16 << 20
    np.testing.assert_array_equal(np.concatenate(parts)["key"], keys)


@pytest.mark.parametrize("names", ["tally", "tally,busy"])
@pytest.mark.parametrize("together", [True, False])
def test_large_windows_stay_whole_while_they_wait_for_a_consumer(serve, names, together):
    """A GPU lends its first few out of pinned memory, and copies the rest."""
    daemon = serve(PUSH, *steps(names, key="key", time="time", window=10))
    keys = [np.arange(9000 + 3000 * window) for window in range(7)]
    messages = [events(key=np.tile(own, 2), time=10 * at) for at, own in enumerate(keys)]
    producer = daemon.producer()
    for message in [np.concatenate(messages)] if together else messages:
        producer.send(message)
    producer.send(events(time=1000))
    step_status(daemon, "tally", 2 * sum(map(len, keys)) + 1)
    expected = [
        (10 * at, 10 * at + 10, key, 2, key + 1, key + 1 + len(own))
        for at, own in enumerate(keys)
        for key in own.tolist()
    ]
    consumer, found = daemon.consumer(), []
    while len(found) < len(expected):
        found += tallies(consumer.recv())
    assert found == expected


def test_a_key_that_a_crash_kept_from_its_call_gives_no_result(start):
    daemon = start(PUSH, "engine.threads=1", *steps("shares", key="key", window="5 records"))
    producer, consumer = daemon.producer(), daemon.consumer()
    producer.send(events(key=[8], value=[3]))
    producer.send(events(key=[7, 6], value=[0, 1]))
    producer.send(events(key=[9, 6], value=[2, 4]))
    assert np.frombuffer(consumer.recv(), "i4").tolist() == [15, 20, 30]


def test_a_crash_after_a_window_costs_its_results_and_no_later_ones(serve):
    daemon = serve(PUSH, *steps("tally,per_last", window="2 records"))
    producer, consumer = daemon.producer(), daemon.consumer()
    producer.send(events(value=[1, 0]))
    daemon.wait_for_log("step per_last divided by zero")
    producer.send(events(value=[1, 20]))
    assert consumer.recv() == np.int32(3).tobytes()
    assert step_status(daemon, "tally", 4)["records_out"] == 2


def test_the_windows_of_messages_gather_in_a_longer_window(serve):
    overrides = steps("tally,longest", key="key", window="message")
    daemon = serve(PUSH, *overrides, "step.longest.window=3 records", "engine.batch_size=4KiB")
    producer, consumer = daemon.producer(), daemon.consumer()
    producer.send(events(key=[1] * 500 + [2] * 7))
    producer.send(events(key=[1, 4, 4, 4, 5, 6, 6]))
    found = b""
    while len(found) < 8:
        found += consumer.recv()
    assert found == np.int32([500, 3]).tobytes()


def test_a_crash_in_the_last_window_fails_a_run(folder, backend):
    events(value=[0]).tofile(folder / "in.raw")
    settings = arguments(
        [f"engine.backend={backend}", *steps("tally,per_last", window="2 records")]
    )
    done = run("run", *settings, folder / "in.raw", folder / "out.npy")
    assert (done.returncode, (folder / "out.npy").exists()) == (1, False)
    assert "step per_last divided by zero" in done.stderr
