"""state.file: its format, what carries over, and what becomes of it when things go wrong."""

import os
import resource
import signal
import time

import numpy as np
import pytest

import state_format
from harness import run, wait_for
from random_transform import Struct
from state_fixtures import SAMPLE, SAMPLED, TRADES, Market, assert_holds
from state_fixtures import market_fixture as market_fixture
from state_fixtures import state_fixture as state_fixture
from step_fixtures import NUMBERS
from stint import Stint

REST = Market(TRADES).lagged[SAMPLED:].tobytes()
COUNTER = "void count(const uint32_t *in, uint64_t *state, uint64_t *out) { *out = ++*state; }"


def refusal(daemon, status=2):
    assert daemon.wait() == status, daemon.log
    return daemon.log


def test_the_sample_of_version_1_holds_what_a_plain_loop_gives():
    assert_holds(state_format.read(SAMPLE), SAMPLED)


def test_a_daemon_goes_on_from_the_sample(market, state, backend):
    stint = Stint(market(f"engine.backend={backend}"))
    assert stint.send([TRADES[SAMPLED:]]).end() == [REST]
    assert_holds(state_format.read(state), len(TRADES))


def test_the_age_is_that_of_the_file_until_a_save(market, state):
    state.write_bytes(state_format.join(*state_format.split(state.read_bytes())))  # As of 1970.
    now = time.time()
    daemon = market("state.interval=0s")
    assert daemon.metrics()["state_age_seconds"] >= now
    Stint(daemon).end()
    age = market("state.interval=0s").status()["state_file"]["age_seconds"]
    assert age <= time.time() - now


@pytest.mark.parametrize("size", [6, 100, 1023])
def test_any_layout_comes_back(start, transform_file, folder, size):
    rng = np.random.default_rng(size)
    source = f"""#include <complex.h>
        #include <linux/types.h>
        {Struct(rng, "random", size).text};
        struct kept {{
            struct random random;
            union {{ __be32 big; struct {{ signed low : 3; bool flag : 1; }}; }};
            enum {{ LEAST = -1, MOST = 1 }} sign;
            double complex z;
        }};
        void swap(const uint8_t *in, struct kept *state, uint8_t *out, uint64_t n)
        {{ uint8_t *byte = (uint8_t *)state + n % sizeof(*state); *out = *byte; *byte = *in; }}"""
    settings = [transform_file(source), "transform.steps=swap", f"state.file={folder}/state"]
    noise = rng.integers(0, 256, 3000, "u1")
    Stint(start(*settings)).send([noise]).end()
    length = state_format.split((folder / "state").read_bytes())[0]["steps"][0]["store"]["cell"][
        "size"
    ]
    assert "sign=" in run("state", folder / "state").stdout
    assert Stint(start(*settings)).send([noise[:length]]).end() == [noise[-length:].tobytes()]


def test_an_incomplete_record_carries_over_unless_it_cannot_be_completed(
    start, transform_file, folder
):
    source = """struct four { TYPE x[4]; };
        void repeat(const int16_t *in, uint32_t i, TYPE *out) { *out = *in; }
        void sum(const struct four *in, int64_t *out)
        { *out = in->x[0] + in->x[1] + in->x[2] + in->x[3]; }"""
    settings = [transform_file(source), "transform.steps=repeat,sum", f"state.file={folder}/state"]
    narrow, wide = "transform.define=TYPE=int16_t", "transform.define=TYPE=double"
    first = Stint(start(*settings, narrow, "step.repeat.each=3"))
    assert first.send([np.int16([1, 20])]).end() == [np.int64(23).tobytes()]
    whole = start(*settings, narrow, "step.repeat.each=4", ready=False)
    assert "step sum cannot carry over: it has stopped in the middle" in refusal(whole)
    second = Stint(start(*settings, wide, "step.repeat.each=2"))
    assert second.send([np.int16([300])]).end() == [np.int64(640).tobytes()]


def test_a_window_of_the_clock_stays_open_and_closes_after_a_restart(start, transform_file, folder):
    source = transform_file("void sum(const int32_t *in, int64_t *out) { *out += *in; }")
    settings = [
        source,
        "transform.steps=sum",
        "step.sum.window=1000d",
        f"state.file={folder}/state",
    ]
    assert Stint(start(*settings)).send([NUMBERS]).end() == []
    description, body = state_format.split((folder / "state").read_bytes())
    description["steps"][0]["store"]["time"]["first_open"] -= 1
    earlier = np.frombuffer(body, "<i8") - [1, 0]
    (folder / "state").write_bytes(state_format.join(description, earlier.tobytes()))
    assert start(*settings).consumer().recv() == NUMBERS.sum(dtype="<i8").tobytes()


def test_replaying_from_the_saved_place_after_a_crash_misses_nothing(market, state):
    crashed = market("state.interval=1ms")
    stint = Stint(crashed).send(np.split(TRADES[SAMPLED:], len(TRADES) - SAMPLED))
    crashed.process.kill()
    before = b"".join(stint.collect())
    position = state_format.read(state)["total"]["position"]
    after = b"".join(Stint(market()).send([TRADES[position:]]).end())
    assert before[: (position - SAMPLED) * TRADES.itemsize] + after == REST


def test_fields_carry_over_by_name(market, state):
    changes = [
        "transform.define=ACCOUNT=float fresh[2]; uint64_t count; int64_t sum;",
        "transform.define=BAR=int64_t sum; uint8_t fresh; int64_t window_start;",
        "step.lag.history=3",
    ]
    assert Stint(market(*changes)).send([TRADES[SAMPLED:]]).end() == [REST]
    steps = state_format.read(state)
    assert_holds(steps, len(TRADES))
    assert not steps["total"]["store"]["open"]["cells"]["fresh"].any()
    assert not steps["bars"]["store"]["closed"]["cells"]["fresh"].any()


def test_a_save_after_a_reload_has_the_new_fields(serve, transform_file, folder):
    source = """struct kept { %s };
    void count(const uint8_t *in, struct kept *state, uint8_t *out) { *out = ++state->n; }"""
    settings = ["transform.steps=count", "output.socket=push", f"state.file={folder}/state"]
    stint = Stint(serve(transform_file(source % "uint8_t n;"), *settings)).send([NUMBERS[:2]])
    transform_file(source % "uint8_t m;int8_t n;")
    refused = stint.daemon.command("reload").stderr
    assert "state.n was a uint8_t" in refused
    assert "add a new one" in refused
    transform_file(source % "double fresh; uint32_t n;")
    assert stint.daemon.command("reload").returncode == 0
    stint.end()
    cells = state_format.read(folder / "state")["count"]["store"]["open"]["cells"]
    assert cells.tolist() == [[(0.0, 8)]]


def test_expire_may_come_and_go(market, state):
    expiring = ["step.total.time=time", "step.total.expire=100"]
    parts = [TRADES[SAMPLED:80]], [TRADES[80:]]
    first = Stint(market(*expiring)).send(parts[0]).end()
    assert state_format.read(state)["total"]["store"]["open"]["time"].max() == TRADES["time"][79]
    assert b"".join(first + Stint(market()).send(parts[1]).end()) == REST


def test_n_goes_on_whether_or_not_steps_are_fused(start, transform_file, folder):
    source = transform_file("""
        void twice(const int32_t *in, uint32_t i, int32_t *out) { *out = *in; }
        void number(const int32_t *in, int32_t *out, uint64_t n) { *out = n; }""")
    settings = [source, "transform.steps=twice,number", "step.twice.each=2", "output.socket=push"]
    results = []
    for where in ("cpu", "auto", "cpu"):
        daemon = start(*settings, f"state.file={folder}/state", f"step.number.backend={where}")
        assert len(daemon.status()["steps"]) == (1 if where == "auto" else 2)
        results += Stint(daemon).send([NUMBERS[:5]]).end()
    assert b"".join(results) == np.arange(30, dtype="<i4").tobytes()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (["step.total.key=symbol"], "venue (int16_t), and is now symbol (char[6])"),
        (["transform.define=VENUE=uint16_t"], "and is now symbol (char[6]), venue (uint16_t)"),
        (["step.total.max_keys=5"], "it has 6 keys, and max_keys is now 5"),
        (["transform.define=ACCOUNT=int16_t sum, count;"], "state.sum was a int32_t"),
        (["transform.define=BAR=int64_t sum;"], "out.window_start is gone"),
        (["step.bars.window=30ms"], "window was 20 with a slide of 10, and is now 30"),
        (["step.bars.time=price"], "field time, and now goes by the integer field price"),
        (
            ["step.bars.time_unit=s", "step.bars.window=20s", "step.bars.slide=10s"],
            "time_unit was 1000000ns, and is now 1000000000ns",
        ),
        (["step.spread.bins=4"], "out.bins changed from uint64_t[3]"),
    ],
)
def test_what_cannot_carry_over_is_refused(market, state, changes, cause):
    log = refusal(market(*changes, ready=False))
    assert cause in log
    assert f"structpipe state {state} --forget STEP" in log
    assert state.read_bytes() == SAMPLE.read_bytes()


def test_a_step_that_has_gone_is_refused_until_it_is_forgotten(start, state):
    log = refusal(start(f"state.file={state}", ready=False))
    assert "step total cannot carry over: it is not among the steps" in log
    names = state_format.read(state)
    assert run("state", state, *(f"--forget={name}" for name in names)).returncode == 0
    assert "no step remembers anything" in start(f"state.file={state}").log


def test_steps_with_other_pasts_cannot_come_to_share_an_input(start, transform_file, folder):
    source = transform_file("void sum(const int32_t *in, int32_t *out) { *out = in[0] + in[-1]; }")
    settings = [source, "transform.steps=sum,again", "step.again.function=sum"]
    settings += ["step.sum.history=1", "step.again.history=1", f"state.file={folder}/state"]
    Stint(start(*settings, "output.socket=push")).send([np.arange(1, 4, dtype="<i4")]).end()
    apart = ["step.again.from=input", "output.sum.from=sum", f"output.sum.file={folder}/sums"]
    assert "shares its input with step sum" in refusal(start(*settings, *apart, ready=False))


def tampered(change):
    def make(data):
        description, body = state_format.split(data)
        return state_format.join(description, change(description["steps"], body) or body)

    return make


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"\0", "too long"),
        (lambda data: data[:-40] + b"!" + data[-39:], "checksum does not match"),
        (lambda data: data[:8] + b"\2" + data[9:], "version 2, from a newer structpipe"),
        (lambda data: b"[state]\n" * 20, "not a state file"),
        (tampered(lambda steps, body: steps[0]["store"].update(open=2**40)), "step 1 is not valid"),
        (tampered(lambda steps, body: body[:24] * 2 + body[48:]), "step 1 is not valid"),
        (
            tampered(lambda steps, body: steps[1]["past"]["in"].update(size=9)),
            "step 2 is not valid",
        ),
        (tampered(lambda steps, body: body + b"\0"), "belong to no step"),
    ],
)
def test_a_bad_file_stops_the_start_and_is_left_alone(market, state, spoil, cause):
    spoilt = spoil(state.read_bytes())
    state.write_bytes(spoilt)
    log = refusal(market(ready=False))
    assert cause in log
    assert "move the file away" in log
    assert cause in run("state", state).stderr
    assert state.read_bytes() == spoilt


def test_check_says_whether_it_opens_beside_a_daemon_that_has_it(market, state):
    daemon = market("state.interval=0s")
    assert f"state      {state} opens" in daemon.command("check").stdout
    refused = daemon.command("check", "--set=step.total.max_keys=5")
    assert (refused.returncode, "max_keys is now 5" in refused.stderr) == (2, True)
    assert state.read_bytes() == SAMPLE.read_bytes()


def test_only_one_process_may_write_it_by_whatever_name(market, state, folder):
    (folder / "link").symlink_to(state)
    state.chmod(0o600)
    first = market(f"state.file={folder}/link")
    assert "in use by another structpipe" in refusal(market(ready=False), 1)
    assert "in use by another structpipe" in run("state", state, "--forget=lag").stderr
    Stint(first).send([TRADES[SAMPLED:]]).end()
    assert_holds(state_format.read(state), len(TRADES))
    assert state.stat().st_mode & 0o777 == 0o600


def test_a_place_that_cannot_be_written_is_found_at_the_start(market, state, folder):
    assert "cannot write in" in refusal(market(f"state.file={state}/below", ready=False), 1)
    os.mkfifo(folder / "fifo")
    assert "not a regular file" in refusal(market(f"state.file={folder}/fifo", ready=False))


def test_a_full_disk_keeps_the_file_and_fails_the_exit(start, transform_file, folder):
    path = folder / "kept/state"
    source = COUNTER.replace("uint32_t *in", "struct key *in")
    settings = [transform_file(f"struct key {{ uint32_t id; }}; {source}"), "output.socket=push"]
    settings += ["transform.steps=count", "step.count.key=id", "state.interval=10ms"]
    stint = Stint(start(*settings, f"state.file={path}"))
    daemon = stint.daemon

    def limit(size):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def saved():
        return path.exists() and state_format.read(path).get("count", {}).get("position")

    stint.send([np.arange(10, dtype="<u4")])
    wait_for(lambda: saved() == 10, "a save")
    limit(50_000)
    stint.send([np.arange(5000, dtype="<u4")])
    daemon.wait_for_log("the state is not saved.*File too large")
    assert saved() == 10
    daemon.wait_for_metric('state_saves_total{result="failed"}', 1)
    assert "not saved cannot write" in daemon.command("status").stdout
    limit(resource.RLIM_INFINITY)
    daemon.wait_for_log("saving the state works again")
    limit(50_000)
    wait_for(lambda: daemon.log.count("is not saved") == 2, "another failure")
    assert len(stint.send([np.arange(1, dtype="<u4")]).end(status=1)) == 3
    assert "exiting with the state unsaved" in daemon.log
    assert saved() == 5010
    assert sorted(os.listdir(path.parent)) == ["state", "state.lock"]


def test_a_save_waits_for_the_results_before_it_but_the_last_does_not(market, state):
    daemon = market("state.interval=10ms", "output.drain_timeout=0s")
    daemon.producer().send(TRADES[SAMPLED:].tobytes())
    daemon.wait_for_log("waiting for a consumer")
    assert_holds(state_format.read(state), SAMPLED)
    daemon.terminate()
    assert daemon.wait() == 1
    assert_holds(state_format.read(state), len(TRADES))


@pytest.mark.simulated
@pytest.mark.usefixtures("simulator")
def test_a_gpu_fault_leaves_the_file_as_it_was(market, state, monkeypatch):
    monkeypatch.setenv("STRUCTPIPE_SIMULATE", "fault=1")
    daemon = market("engine.backend=simulated", "state.interval=0s")
    daemon.producer().send(TRADES[SAMPLED:].tobytes())
    assert "the state is not saved" in refusal(daemon, 1)
    assert state.read_bytes() == SAMPLE.read_bytes()


def test_fifty_kills_during_saves_leave_a_file_that_opens(start, transform_file, folder):
    path, draft = folder / "state", folder / "state.new"
    source = transform_file(COUNTER.replace("uint64_t *state", "uint32_t i, uint64_t *state"))
    settings = [source, "transform.steps=count", "step.count.each=50000", "output.when_full=drop"]
    position = kills = 0
    while kills < 50:
        draft.unlink(missing_ok=True)
        daemon = start(*settings, f"state.file={path}", "state.interval=1ms")
        daemon.producer().send(bytes(4))
        daemon.wait_for_metric("messages_in_total", 1)
        wait_for(path.exists, "a save")
        wait_for(lambda: freeze_with(daemon.process, draft), "a save under way")  # noqa: B023
        daemon.process.kill()
        daemon.wait()
        kills += draft.exists()
        step = state_format.read(path).get("count")
        if step is not None:
            assert position <= step["position"] <= position + 1
            position = step["position"]
            assert (step["store"]["open"]["cells"] == position).all()
    assert position > 0


def freeze_with(process, path):
    """Stops the process, and leaves it so if the file is there."""
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    if not path.exists():
        process.send_signal(signal.SIGCONT)
        return False
    return True


def test_run_ignores_it(state, folder):
    TRADES.tofile(folder / "in.raw")
    config = SAMPLE.with_name("market.conf")
    unused = [f"--set=output.spread.bind=ipc://{folder}/spread", f"--set=state.file={state}"]
    assert run("run", "-c", config, *unused, folder / "in.raw", folder / "out.raw").returncode == 0
    assert (folder / "out.raw").read_bytes() == Market(TRADES).lagged.tobytes()
    assert state.read_bytes() == SAMPLE.read_bytes()
