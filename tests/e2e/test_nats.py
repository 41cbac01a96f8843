"""A nats:// input or output on one server, and what it refuses."""

import json
import signal
import zlib

import numpy as np
import pytest

from harness import kinematics, particles, run, wait_for
from nats_fixtures import (
    MARKET,
    TRADE,
    Client,
    by_run,
    closing_trades,
    group,
    servers_in,
    side,
    trades,
)
from nats_fixtures import nats_fixture as nats_fixture
from udp_fixtures import COPY, UDP, connect, numbered


def stop(daemon):
    daemon.terminate()
    assert daemon.wait() == 0, daemon.log


def fails(daemon, cause, status=2):
    assert daemon.wait() == status, daemon.log
    assert cause in daemon.log


def is_healthy(daemon):
    return daemon.metrics()["healthy"] == 1


def test_each_message_gives_one_on_its_own_partition(serve, nats):
    daemon = serve(*group(nats.urls, 3))
    sent = {k: [particles(count, seed=k) for count in (5, 0, 1000, 1)] for k in range(3)}
    for k, messages in sent.items():
        for records in messages:
            nats.publish(f"in.{k}", records.tobytes())
    for k, messages in sent.items():
        assert nats.wait_for_bytes(f"out.{k}", 1006 * 24) == list(map(kinematics, messages))
    assert daemon.settled(3 * 1006)["messages_in_total"] == 12
    stop(daemon)


@pytest.mark.parametrize("own_streams", [False, True], ids=["made", "the user's"])
@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_windows_go_on_exactly_where_they_were(serve, nats, folder, own_streams, ending):
    if own_streams:
        nats.add_stream("ALL", "in.*", "out.*")
    settings = *group(nats.urls, 2), "state.interval=0s"
    inputs = [trades(9000, seed) for seed in range(2)]
    daemon = serve(*settings, config=MARKET)
    for k, records in enumerate(inputs):
        for part in np.split(records[:4500], 9):
            nats.publish(f"in.{k}", part.tobytes())
        nats.wait_for_bytes(f"out.{k}", 4 * 20 * 64)
    getattr(daemon.process, ending)()
    daemon.wait()
    daemon = serve(*settings, config=MARKET)
    for k, records in enumerate(inputs):
        nats.publish(f"in.{k}", records[4500:].tobytes() + closing_trades(records).tobytes())
        expected = by_run(folder, records, "-c", MARKET)
        assert b"".join(nats.wait_for_bytes(f"out.{k}", len(expected))) == expected
    suppressed = daemon.metrics()['output_records_suppressed_total{output="default"}']
    assert suppressed == {"kill": 2 * 4 * 20, "terminate": 0}[ending]


def test_a_history_is_each_partitions_own(serve, nats, transform_file):
    source = "void sum(const int *in, int *out) { *out = in[-2] + in[-1] + in[0]; }"
    settings = transform_file(source), "transform.steps=sum", "step.sum.history=2"
    numbers = np.random.default_rng(0).integers(1000, size=(2, 2, 50), dtype="i4")
    for half in range(2):
        daemon = serve(*group(nats.urls, 2), *settings)
        for first in range(0, 50, 10):
            for k in range(2):
                nats.publish(f"in.{k}", numbers[k, half, first : first + 10].tobytes())
        daemon.settled(100)
        stop(daemon)
    for k in range(2):
        expected = np.convolve(numbers[k].ravel(), [1, 1, 1])[:100].astype("i4")
        assert b"".join(nats.messages(f"out.{k}")) == expected.tobytes()


def test_a_bad_message_is_passed_over_on_every_replay(start, nats):
    for count in (1, 2):
        daemon = start(*group(nats.urls), "state.interval=0s")
        nats.publish("in.0", b"not a record")
        nats.publish("in.0", particles(count).tobytes())
        daemon.wait_for_metric('messages_rejected_total{reason="partial_record"}', count)
        daemon.wait_for_log(r"12 bytes.*\(partition 0, sequence 1\)")
        nats.wait_for_bytes("out.0", {1: 24, 2: 72}[count])
        daemon.process.kill()
    assert nats.messages("out.0") == [kinematics(particles(1)), kinematics(particles(2))]


def test_large_results_are_split_between_records(start, nats, transform_file):
    source = """struct wide { int v[250]; };
        void transform(const int *in, struct wide *out) { out->v[0] = out->v[249] = *in; }"""
    start(*group(nats.urls), transform_file(source))
    nats.publish("in.0", np.arange(20_000, dtype="i4").tobytes())
    bodies = nats.wait_for_bytes("out.0", 20_000_000)
    assert all(len(body) % 1000 == 0 and len(body) <= 2**20 for body in bodies)
    wide = np.frombuffer(b"".join(bodies), "i4").reshape(-1, 250)
    assert (wide[:, [0, 249]] == np.arange(20_000)[:, None]).all()


def test_a_large_checkpoint_is_in_pieces_and_old_ones_go(start, nats, folder):
    records = trades(30_000, 0, symbols=10**7)
    records["time_ns"] = 0
    for part in np.split(records, 3):
        daemon = start(*group(nats.urls), config=MARKET)
        nats.publish("in.0", part.tobytes())
        daemon.wait_for_metric("records_in_total", len(part))
        stop(daemon)
    pieces = nats.subjects("structpipe.groups.test.piece.>")
    assert len(pieces) > 2
    assert len({name.split(".")[-2] for name in pieces}) == 1
    (folder / "state").write_bytes(b"".join(nats.messages(name)[0] for name in sorted(pieces)))
    assert f"{len(set(records['symbol']))} accumulators" in run("state", folder / "state").stdout


def test_a_key_spreads_records_by_the_documented_hash(start, nats, transform_file):
    output = side("output", nats.urls, "out", key="value", partitions=5)
    daemon = start(UDP, transform_file(COPY), *output)
    with connect(daemon) as sender:
        for first in range(0, 1000, 50):
            sender.send(numbered(first, 50))
    daemon.settled(1000)
    stop(daemon)
    records = np.frombuffer(numbered(0, 1000), "u4").reshape(-1, 2)
    homes = np.array([zlib.crc32(int(v).to_bytes(8, "little")) % 5 for v in records[:, 1]])
    for k in range(5):
        assert b"".join(nats.messages(f"out.{k}")) == records[homes == k].tobytes()


def test_a_file_output_goes_on_after_a_handover(start, nats, folder):
    for seed in range(2):
        daemon = start(
            *side("input", nats.urls, "in"), f"output.file={folder}/{seed}.raw", "output.bind="
        )
        nats.publish("in.0", particles(10, seed).tobytes())
        daemon.settled(10)
        stop(daemon)
        assert (folder / f"{seed}.raw").read_bytes() == kinematics(particles(10, seed))


def test_no_checkpoint_passes_results_that_a_socket_has_not_taken(start, nats):
    settings = *side("input", nats.urls, "in"), "input.takeover=1s", "output.drain_timeout=1s"
    daemon = start(*settings, "state.interval=10ms")
    nats.publish("in.0", particles(3).tobytes())
    daemon.wait_for_metric("records_in_total", 3)
    daemon.terminate()
    daemon.wait()
    assert start(*settings).consumer().recv() == kinematics(particles(3))


def test_send_and_recv(start, nats, folder):
    records = trades(5000, 0)
    np.save(folder / "trades.npy", records)
    daemon = start(
        *group(nats.urls, 3),
        "output.from=input",
        "output.bars.file=" + f"{folder}/bars.raw",
        config=MARKET,
    )
    assert daemon.command("send", folder / "trades.npy", "--records=700").returncode == 0
    homes = np.array([zlib.crc32(symbol) % 3 for symbol in records["symbol"]])
    result = daemon.command(
        "recv", "--partition=1", f"--count={(homes == 1).sum()}", folder / "1.raw"
    )
    assert result.returncode == 0, result.stderr
    assert (folder / "1.raw").read_bytes() == records[homes == 1].tobytes()
    assert daemon.command("recv", "--count=5000", folder / "all.raw").returncode == 0
    assert (np.sort(np.fromfile(folder / "all.raw", TRADE)) == np.sort(records)).all()
    assert (
        "received 0 " in daemon.command("recv", "--new", "--timeout=0.1", folder / "0.raw").stderr
    )


def test_a_server_that_is_away_is_waited_for(start, folder):
    servers = servers_in(folder)
    try:
        member = start(*group(servers.urls))
        feeder = start(
            "output.from=input",
            *side("output", servers.urls, "in"),
            f"output.x.file={folder}/x.raw",
        )
        client, producer = Client(servers.ports), feeder.producer()
        for count in (1, 2):
            for daemon in (member, feeder):
                wait_for(lambda d=daemon: not is_healthy(d), "it to be unhealthy")
                assert "no NATS server answers" in daemon.status()["unhealthy"]
            producer.send(particles(count).tobytes())
            servers.start(0)
            bodies = client.wait_for_bytes("out.0", {1: 24, 2: 72}[count])
            wait_for(lambda: is_healthy(member) and is_healthy(feeder), "them to recover")
            servers.processes[0].terminate()
            servers.processes[0].wait()
        assert bodies == [kinematics(particles(1)), kinematics(particles(2))]
        client.close()
        stop(member)
    finally:
        servers.close()


def run_once(start, nats, partitions=1):
    daemon = start(*group(nats.urls, partitions), config=MARKET)
    nats.publish("in.0", trades(3000, 0).tobytes())
    daemon.wait_for_metric("records_in_total", 3000)
    stop(daemon)


@pytest.mark.parametrize("own_stream", [False, True])
def test_discarded_input_stops_it(start, nats, own_stream):
    if own_stream:
        nats.add_stream("IN", "in.*")
    run_once(start, nats)
    for _ in range(3):
        nats.publish("in.0", b"")
    nats.api(f"STREAM.PURGE.{nats.stream_of('in.0')}", keep=1)
    fails(start(*group(nats.urls), config=MARKET, ready=False), "discarded its messages 2 to 3")


def test_an_idle_partition_keeps_up_with_retention(start, nats):
    nats.add_stream("IN", "in.*")
    daemon = start(*group(nats.urls, 2), "state.interval=50ms")
    daemon.wait_for_log("partition 1: taken")
    for _ in range(5):
        nats.publish("in.0", b"")

    def cursor():
        return json.loads(nats.messages("structpipe.groups.test.partition.1")[-1])["input"][0]

    wait_for(lambda: cursor() == 5, "the cursor to move")
    stop(daemon)
    nats.api("STREAM.PURGE.IN")
    start(*group(nats.urls, 2))
    nats.publish("in.1", particles(1).tobytes())
    assert nats.wait_for_bytes("out.1", 24) == [kinematics(particles(1))]


def test_a_stream_made_anew_stops_it(start, nats):
    run_once(start, nats)
    nats.api("STREAM.DELETE.in_0")
    nats.add_stream("in_0", "in.0")
    for _ in range(3):
        nats.publish("in.0", b"")
    fails(start(*group(nats.urls), config=MARKET, ready=False), "made anew")


@pytest.mark.parametrize("own_streams", [False, True])
def test_another_number_of_partitions_stops_it(start, nats, own_streams):
    if own_streams:
        nats.add_stream("ALL", "in.*", "out.*")
    run_once(start, nats, 2)
    fails(start(*group(nats.urls, 3), config=MARKET, ready=False), "in 2 partitions")


@pytest.mark.parametrize("damage", ["manifest", "piece", "no piece"])
def test_a_corrupt_checkpoint_stops_it(start, nats, damage):
    run_once(start, nats)
    (piece,) = nats.subjects("structpipe.groups.test.piece.>")
    if damage == "manifest":
        nats.publish("structpipe.groups.test.partition.0", b'{"version": 1}')
    elif damage == "piece":
        body = bytearray(nats.messages(piece)[0])
        body[-100] ^= 1
        nats.publish(piece, bytes(body))
    else:
        nats.api(f"STREAM.PURGE.{nats.stream_of(piece)}", filter=piece)
    fails(start(*group(nats.urls), config=MARKET, ready=False), "corrupt")


def test_a_lost_checkpoint_stops_it_and_a_new_group_starts_afresh(start, nats):
    run_once(start, nats)
    results = b"".join(nats.messages("out.0"))
    nats.api("STREAM.DELETE.structpipe_groups_test")
    fails(start(*group(nats.urls), config=MARKET, ready=False), "partition.0 is missing")
    start(*group(nats.urls, group="other"), config=MARKET)
    assert b"".join(nats.wait_for_bytes("out.0", 2 * len(results))) == 2 * results


def test_a_stranger_in_the_output_stops_it(start, nats):
    daemon = start(*group(nats.urls))
    nats.publish("in.0", particles(1).tobytes())
    nats.wait_for_bytes("out.0", 24)
    nats.publish("out.0", bytes(24))
    nats.publish("in.0", particles(1).tobytes())
    fails(daemon, "something else has written to out.0")


def test_a_stranger_that_displaces_results_stops_it(start, nats):
    """A backlog goes out as one run, whose second message is accepted after the stranger's."""
    daemon = start(*group(nats.urls))
    nats.publish("in.0", particles(1).tobytes())
    nats.wait_for_bytes("out.0", 24)
    daemon.process.send_signal(signal.SIGSTOP)
    nats.publish("out.0", bytes(24))
    for _ in range(50):
        nats.publish("in.0", particles(1).tobytes())
    daemon.process.send_signal(signal.SIGCONT)
    fails(daemon, "something else has written to out.0")


def test_checkpoints_that_are_purged_under_a_member_stop_it(start, nats):
    settings = [s for s in group(nats.urls) if s.startswith("input")]
    daemon = start(*settings, "state.interval=50ms")
    daemon.wait_for_log("taken")
    nats.api("STREAM.PURGE.structpipe_groups_test")
    nats.publish("in.0", particles(1).tobytes())
    assert daemon.consumer().recv() == kinematics(particles(1))
    fails(daemon, "partition.0 is missing")


def test_a_crash_stops_it_and_mended_code_goes_on(start, nats, transform_file):
    source = "void transform(const int *in, int *out) { *out = %s; }"
    daemon = start(*group(nats.urls), transform_file(source % "100 / *in"))
    for number in (5, 0, 4):
        nats.publish("in.0", np.int32(number).tobytes())
        nats.wait_for_bytes("out.0", 4)
    fails(daemon, "partition 0, message 2: the transform", status=1)
    start(*group(nats.urls), transform_file(source % "*in ? 100 / *in : -1"))
    assert b"".join(nats.wait_for_bytes("out.0", 12)) == np.int32([20, -1, 25]).tobytes()


def test_a_work_queue_is_refused(start, nats):
    nats.add_stream("IN", "in.*", retention="workqueue")
    fails(start(*group(nats.urls), ready=False), "its retention is not 'limits'")


def test_set_and_reload_are_refused(start, nats):
    daemon = start(*group(nats.urls), config=MARKET)
    for command in (["set", "weight=0.5"], ["reload"]):
        result = daemon.command(*command)
        assert result.returncode == 2
        assert "a replay could not repeat" in result.stderr


URLS = ["nats://127.0.0.1:1"]


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ([f"input.connect={URLS[0]}"], "needs input.subject"),
        ([f"input.bind={URLS[0]}"], "input.bind does not go with"),
        (side("input", URLS, "a.*"), "cannot be input.subject"),
        (side("input", URLS, "a", group="a.b"), "cannot be input.group"),
        (side("input", URLS, "a", user="u"), "input.user and input.password_file go together"),
        (side("input", ["nats://h:1,h:2"], "a"), "repeat the key"),
        (["input.subject=a"], "input.subject does not go with"),
        ([*group(URLS), "state.file=s"], "checkpoints are in JetStream"),
        ([*group(URLS), "output.subject=in"], "is the input's own"),
        ([*group(URLS, 2), "output.partitions=3"], "no other partitions"),
        ([*group(URLS), "output.when_full=drop"], "needs when_full = block"),
        ([*group(URLS), "step.bars.idle=1s"], "has idle, which a replay could not repeat"),
        (side("output", URLS, "a", partitions=2), "output.partitions needs output.key"),
        (side("output", URLS, "a", key="bar.symbol"), "output.key needs output.partitions"),
        (side("output", URLS, "a", key="average", partitions=2), "average is no integer"),
    ],
)
def test_bad_settings_name_the_cause(overrides, cause):
    result = run(
        "check", "-c", MARKET, "--set=engine.backend=cpu", *(f"--set={o}" for o in overrides)
    )
    if "without NATS" in result.stderr:
        pytest.skip("needs a build with libnats")
    assert result.returncode == 2
    assert cause in result.stderr
