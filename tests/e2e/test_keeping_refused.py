"""State and windows that cannot run: each is refused at the start, with its cause."""

import numpy as np
import pytest

from harness import arguments, run
from keeping_fixtures import steps

TIMED = {"time": "time", "window": 10}
REFUSALS = [
    (steps("running", key="seconds"), "seconds is a double, and a key is made of integers"),
    (steps("running", key="kee"), "has no field kee; did you mean key?"),
    (steps("running", key="name,name,name,name,key"), "that is 36 bytes, and the limit is 32"),
    (steps("running", key=","), "bad value ',' for step.running.key: expected the names of fields"),
    (steps("running", max_keys=5), "step.running.max_keys needs a key"),
    (steps("running", key="key", max_keys=0), "step.running.max_keys: expected a whole number"),
    (steps("running", key="key", expire=5), "expire needs a key and time = FIELD"),
    (steps("running", window="all"), "window needs a void function without a State"),
    (steps("tally", key="key"), "step.tally.key needs a State argument or a window"),
    (steps("tally", time="name", window=10), "name is a char[8], and a time is an integer or"),
    (steps("tally", time="seconds", window=1), "fills out->window_start, which cannot hold"),
    (steps("count_narrowly", window="9 records"), "cannot hold its times; make it an int64_t"),
    (steps("tally", window="9records"), "min, h or d), or '1000 records', message or all"),
    (steps("count_floats", time="seconds", window=1, lateness=2**70), "the limit is 2^52 slides"),
    (steps("tally", time="time", window="1s"), "say what time counts, as in time_unit = ns"),
    (steps("tally", time="time", time_unit="25ns", window="30ns"), "that is 1.2 of the time's"),
    (steps("tally", window=10), "write '10 records', or give it a unit"),
    (steps("tally", time="time", window=0), "it must be more than 0"),
    (steps("tally", time="time", window=-5), "expected a length"),
    (steps("tally", **TIMED, slide=3, merge="join"), "step.tally.slide: it must divide the window"),
    (steps("tally", **TIMED, slide=20, merge="join"), "it must divide the window, 10"),
    (steps("tally", **TIMED, slide=5), "so it needs merge = FUNCTION"),
    (steps("tally", **TIMED, merge="joyn"), "defines no function joyn"),
    (steps("tally", **TIMED, merge="add_floats"), "add_floats"),
    (steps("tally", window="1s", lateness="1s"), "lateness needs a window with time = FIELD"),
    (steps("bin", bins=4), "bins needs a window"),
    (steps("bin", bins=4, window="all", key="key"), "make the key one of their dimensions"),
    (steps("bin", bins="8192,8192", window="all"), "16777216"),
    (steps("bin", window="all"), "a histogram needs bins = N"),
    (
        [*steps("tally,per_last", window="all"), "step.per_last.window=message"],
        "has window = message, but comes after another window",
    ),
    (
        [*steps("tally,busy", window="all"), "step.busy.backend=cuda"],
        "step busy has backend = cuda, but comes after a window",
    ),
]


@pytest.mark.parametrize(("overrides", "message"), REFUSALS, ids=[r[1] for r in REFUSALS])
def test_a_bad_step_is_refused(overrides, message):
    done = run("describe", *arguments(overrides))
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (steps("running", key="key"), "running has a state"),
        (steps("tally", window="all"), "tally has a window"),
        (steps("tally", window="20ms"), "tally has a window"),
        (steps("bin", bins="2,2", window="4 records"), "bin has a window"),
    ],
)
def test_a_router_refuses_what_outlives_a_message(start, overrides, cause):
    daemon = start("input.socket=router", *overrides, ready=False)
    assert daemon.wait() == 2
    assert f"step {cause}, which outlives a message" in daemon.log


def test_a_reload_cannot_give_a_histogram_a_weight(serve, transform_file):
    source = "int32_t bin(const int32_t *in%s) { return *in; }"
    settings = "transform.steps=bin", "step.bin.bins=2", "step.bin.window=message"
    daemon = serve(transform_file(source % ""), *settings)
    transform_file(source % ", uint64_t *weight")
    assert "step bin: its weight argument has changed" in daemon.command("reload").stderr
    assert daemon.roundtrip(np.int32([1, 0, 1]).tobytes()) == np.int64([0, 3, 0, 1, 2]).tobytes()


def test_a_reload_cannot_make_the_state_outgrow_the_gpu(start, device, transform_file):
    source = """struct event { int32_t key; };
        struct kept { int32_t count; char room[%d]; };
        void count(const struct event *in, struct kept *kept, int32_t *out)
        { *out = ++kept->count; }"""
    settings = f"engine.backend={device}", "transform.steps=count", "step.count.key=key"
    daemon = start(transform_file(source % 4), *settings)
    assert daemon.roundtrip(bytes(4)) == np.int32(1).tobytes()
    transform_file(source % 2**20)
    assert "step count may need 2.0 TiB" in daemon.command("reload").stderr
    assert daemon.roundtrip(bytes(4)) == np.int32(2).tobytes()


def test_a_histogram_that_cannot_fit_the_gpu_is_not_blamed_on_keys(start, device):
    overrides = steps("bin", bins=2**20, time="time", window=1, lateness=10**6)
    daemon = start(f"engine.backend={device}", *overrides, ready=False)
    assert daemon.wait() != 0
    assert "lower step.bin.lateness" in daemon.log


def test_state_that_cannot_fit_the_gpu_is_refused_until_max_keys_is_lower(start, device):
    overrides = f"engine.backend={device}", *steps("hoards", key="key")
    daemon = start(*overrides, ready=False)
    assert daemon.wait() != 0
    assert "step hoards may need 2.0 TiB for 1048576 keys of 1048576 bytes" in daemon.log
    assert "lower step.hoards.max_keys" in daemon.log
    assert start(*overrides, "step.hoards.max_keys=4").status()["steps"]["hoards"]["on_cpu"] is None
