"""Steps with a State: whose it is, its limits, where it runs, and what faults do to it."""

import numpy as np
import pytest

from harness import wait_for
from keeping_fixtures import PUSH, events, step_status, steps
from keeping_fixtures import transform_fixture as transform_fixture
from traffic import dropped, final_counts


def sums(daemon, **columns):
    return np.frombuffer(daemon.roundtrip(events(**columns).tobytes()), "<i8").tolist()


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (steps("running"), [1, 3, 6, 10]),
        (steps("running", key="key"), [1, 2, 4, 8]),
        (steps("running", key="name"), [1, 3, 3, 7]),
        (steps("running", key="key,name"), [1, 2, 3, 5]),
        (steps("scaled", each=2), [1, 2, 3, 6, 6, 12, 10, 20]),
        (steps("scaled", each=2, key="key"), [1, 2, 2, 4, 4, 8, 8, 16]),
    ],
    ids=["stream", "number", "text", "both", "each", "each-and-key"],
)
def test_whose_state_it_is(transform, overrides, expected):
    records = events(key=[-1, 7, -1, -1], name=["ab", "ab", "abcdefgh", "ab"])
    assert transform(overrides, records)[0] == expected


def test_new_keys_past_max_keys_are_dropped_and_every_call_is_accounted_for(serve, backend):
    daemon = serve(*steps("rises", key="key", max_keys=2))
    first, second = events(key=[5, 6, 7, 5], value=[3, 1, 9, 2]), events(key=[8, 6, 5], value=2)
    assert daemon.roundtrip(first.tobytes()) == first[:2].tobytes()
    assert daemon.roundtrip(second.tobytes()) == second[1].tobytes()

    metrics = daemon.settled(7)
    assert (metrics["out"], metrics["filtered"], metrics[dropped("too_many_keys")]) == (3, 2, 2)
    expected = {"records_in_total": 7, "records_out_total": 3, "records_filtered_total": 2}
    expected |= {"keys": 2, "max_keys": 2}
    status = daemon.status()["steps"]["rises"]
    for name, count in expected.items():
        assert metrics[f'step_{name}{{step="rises"}}'] == count
        assert status[name.removesuffix("_total")] == count
    assert metrics['step_records_dropped_total{step="rises",reason="too_many_keys"}'] == 2
    assert status["records_dropped"] == {"late": 0, "bad_time": 0, "too_many_keys": 2}
    assert status["on_cpu"] == ("no_gpu" if backend == "cpu" else "max_keys")
    text = daemon.command("status").stdout
    assert "  keys      2 in use; max_keys is 2\n  dropped   2 records (too_many_keys)\n" in text
    assert "raise step.rises.max_keys" in daemon.log


def test_a_dropped_record_costs_all_of_its_calls(serve):
    daemon = serve(*steps("scaled", key="key", max_keys=1, each=2, stride=2))
    assert sums(daemon, key=[1, 1, 2, 2, 1]) == [1, 2, 6, 12]
    step = daemon.status()["steps"]["scaled"]
    counts = step["records_in"], step["records_dropped"]["too_many_keys"], step["records_out"]
    assert (*counts, step["records_filtered"]) == (5, 1, (3 - 1) * 2, 0)


def test_a_key_expires_and_makes_room(serve):
    daemon = serve(*steps("running", key="key", time="time", expire=10, max_keys=2))
    assert sums(daemon, time=[0, 0, 9, 9], key=[1, 2, 1, 3]) == [1, 2, 4]
    assert sums(daemon, time=[10, 18, 28], key=[3, 1, 1]) == [1, 6, 3]
    step = daemon.status()["steps"]["running"]
    assert (step["keys"], step["watermark"], step["records_dropped"]["too_many_keys"]) == (1, 28, 1)


def test_a_bad_time_expires_nothing_and_its_record_is_kept(transform):
    records = events(seconds=[1, 1.5, np.nan, 2, 1e12, 2, -50, 2.5], key=[1, 2, 1, 2, 2, 1, 1, 1])
    results, log = transform(steps("running", key="key", time="seconds", expire=5), records)
    assert results == [1, 2, 4, 6, 5, 10, 17, 25]
    assert "8 records in, 8 out, 2 wild times, in" in log


@pytest.mark.parametrize("pinned", [False, True], ids=["auto", "pinned"])
def test_a_hot_key_moves_its_step_to_the_cpu(start, device, pinned):
    overrides = steps("running", key="key", backend="cuda" if pinned else "auto")
    daemon = start(f"engine.backend={device}", *overrides)
    assert sums(daemon, key=range(20_000), value=1) == [1] * 20_000
    assert daemon.status()["steps"]["running"]["on_cpu"] is None
    results = [total for _ in range(6) for total in sums(daemon, key=[3] * 20_000, value=1)]
    assert results == list(range(2, 120_002))
    assert sums(daemon, key=[3, 4], value=1) == [120_002, 2]

    assert daemon.status()["steps"]["running"]["keys"] == 20_000
    said = [
        "step running runs on the CPU for now" in daemon.log,
        'step_on_cpu{step="running",reason="hot_key"}' in daemon.metrics(),
        "  on CPU    for now, so many of its calls share" in daemon.command("status").stdout,
    ]
    assert said == [not pinned] * 3


def test_a_crash_costs_its_message_and_says_what_the_state_may_hold(serve):
    daemon = serve(PUSH, *steps("divides", key="key", backend="cpu"))
    producer, consumer = daemon.producer(), daemon.consumer()
    for key, value in ([1, 2], 60), ([3, 3], [60, 0]), ([1, 2], 30):
        producer.send(events(key=key, value=value))
    assert [np.frombuffer(consumer.recv(), "<i8").tolist() for _ in range(2)] == [[1, 1], [3, 3]]
    assert daemon.settled(6)[dropped("transform_fault")] == 2
    daemon.wait_for_log(r"divides divided by zero .*2 records.; the state may hold a part of them")
    assert step_status(daemon, "divides", 6)["on_cpu"] == "setting"


@pytest.mark.simulated
@pytest.mark.usefixtures("simulator")
@pytest.mark.parametrize(
    "overrides",
    [steps("running", key="key"), steps("tally", window="all")],
    ids=["state", "window"],
)
def test_nothing_is_made_up_after_a_gpu_fault(start, monkeypatch, overrides):
    monkeypatch.setenv("STRUCTPIPE_SIMULATE", "fault=1")
    daemon = start("engine.backend=simulated", PUSH, *overrides)
    producer, consumer = daemon.producer(), daemon.consumer()
    wait_for(lambda: daemon.metrics()['peers{side="output"}'], "the consumer")
    producer.send(events(key=[1, 2]))
    daemon.wait_for_log("what the steps remember was lost with the GPU")
    assert daemon.wait() == 1
    assert final_counts(daemon) == (2, 0, 0, 2)
    assert not consumer.poll(0)
