"""Members of a group share its partitions, and a former owner changes nothing."""

import collections
import contextlib
import json
import signal
import time

import numpy as np
import pytest

from harness import kinematics, particles, wait_for
from nats_fixtures import (
    MARKET,
    by_run,
    closing_trades,
    group,
    owners,
    trades,
)
from nats_fixtures import nats_fixture as nats_fixture
from proxy import Proxy


def wait_for_shares(daemon, *shares):
    def shared():
        counts = collections.Counter(owners(daemon))
        return None not in counts and sorted(counts.values()) == sorted(shares)

    wait_for(shared, f"shares of {shares}")
    return owners(daemon)


def test_partitions_are_shared_evenly_and_handed_over(start, nats):
    settings = group(nats.urls, 8, takeover="10s")
    first = start(*settings)
    wait_for_shares(first, 8)
    second = start(*settings)
    before = wait_for_shares(first, 4, 4)
    third = start(*settings)
    after = wait_for_shares(first, 3, 3, 2)
    assert sum(old != new for old, new in zip(before, after, strict=True)) == 2
    assert first.metrics()["group_members"] == 3
    assert sum(name.startswith("partition_owner") for name in first.metrics()) == 8
    assert "partition 7: " in first.command("status").stdout
    first.terminate()
    assert first.wait() == 0
    wait_for_shares(second, 4, 4)
    assert first.log.count("handed over") == 8
    assert "given up" not in first.log + second.log + third.log


def test_a_member_with_slower_beats_keeps_its_share(start, nats):
    slow = start(*group(nats.urls, 2, takeover="15s"))
    wait_for_shares(slow, 2)
    quick = start(*group(nats.urls, 2, takeover="500ms"))
    wait_for_shares(quick, 1, 1)
    time.sleep(2)  # Longer than from one of its beats to the next.
    assert "has been silent" not in quick.log


def test_the_lag_and_the_age_of_the_checkpoint(start, nats):
    settings = [s for s in group(nats.urls) if s.startswith("input")]
    daemon = start(*settings, "state.interval=100ms", "engine.buffer=1KiB")
    for _ in range(20):
        nats.publish("in.0", particles(1000).tobytes())
    lag, age = (
        f'partition_{name}{{partition="0"}}' for name in ("lag_messages", "checkpoint_age_seconds")
    )
    wait_for(lambda: daemon.metrics().get(lag) == 20 and daemon.metrics()[age] > 0, "a backlog")
    consumer = daemon.consumer()
    assert [consumer.recv() for _ in range(20)] == [kinematics(particles(1000))] * 20
    wait_for(lambda: daemon.metrics()[lag] == daemon.metrics()[age] == 0, "it to catch up")


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ("params.weight=0.5", "parameters"),
        ("transform.math=fast", "code"),
        ("transform.define=uint64_t=uint32_t", "layouts"),
        ("step.bars.lateness=60ms", "settings"),
    ],
)
def test_a_member_that_differs_stands_by_until_the_others_leave(start, nats, folder, change, part):
    old = start(*group(nats.urls, 2), config=MARKET)
    wait_for_shares(old, 2)
    if part == "layouts":
        source = MARKET.with_suffix(".c").read_text().replace("uint64_t size", "int64_t size")
        (folder / "other.c").write_text(source)
        change = f"transform.file={folder}/other.c"
    new = start(*group(nats.urls, 2), change, config=MARKET)
    new.wait_for_log(f"warning: member .* with other {part}")
    assert f"has other {part} than its group" in new.status()["unhealthy"]
    old.wait_for_metric("group_members_differing", 1)
    assert "taken" not in new.log
    old.terminate()
    assert wait_for_shares_of(new) == 2
    assert new.status()["unhealthy"] is None


def wait_for_shares_of(daemon):
    name = daemon.status()["group"]["member"]
    return len(wait_for(lambda: set(owners(daemon)) == {name} and owners(daemon), "all of them"))


def test_a_copy_of_the_code_elsewhere_is_the_same(start, nats, folder):
    (folder / "copy.c").write_text("/* A copy. */\n\n" + MARKET.with_suffix(".c").read_text())
    first = start(*group(nats.urls, 2), config=MARKET)
    start(*group(nats.urls, 2), f"transform.file={folder}/copy.c", config=MARKET)
    wait_for_shares(first, 1, 1)


def test_a_frozen_member_is_replaced_and_gets_a_share_when_it_thaws(start, nats):
    first = start(*group(nats.urls, 2))
    second = start(*group(nats.urls, 2))
    wait_for_shares(first, 1, 1)
    first.process.send_signal(signal.SIGSTOP)
    try:
        assert wait_for_shares_of(second) == 2
    finally:
        first.process.send_signal(signal.SIGCONT)
    first.wait_for_log("given up without a checkpoint")
    wait_for_shares(second, 1, 1)


@pytest.mark.parametrize("own_streams", [False, True], ids=["made", "the user's"])
@pytest.mark.parametrize("source", ["last", "input"])
def test_the_server_refuses_a_former_owners_writes(start, nats, folder, own_streams, source):
    """Only its output is cut off, so its writes are on their way while the next owner's land."""
    if own_streams:
        nats.add_stream("ALL", "in.*", "out.*")
    records = trades(9000, 0)
    expected = by_run(folder, records, "-c", MARKET) if source == "last" else records.tobytes()
    settings = [f"output.from={source}", f"output.file_too.file={folder}/%s-{source}.raw"]
    with contextlib.closing(Proxy(nats.servers.ports)) as proxy:
        through = [s for s in group(proxy.urls) if s.startswith("output")]
        direct = [s for s in group(nats.urls) if s.startswith("input")]
        former = start(*direct, *through, *settings, config=MARKET)
        parts = np.split(records, 18)
        for part in parts[:6]:
            nats.publish("in.0", part.tobytes())
        former.wait_for_metric("records_in_total", 3000)
        wait_for(
            lambda: former.metrics()["unsent_bytes"] == 0 and nats.messages("out.0"), "results"
        )
        proxy.flowing.clear()
        for part in parts[6:12]:
            nats.publish("in.0", part.tobytes())
        former.wait_for_metric("unsent_bytes", 1)
        former.process.kill()
        start(*group(nats.urls), *settings, config=MARKET)
        nats.wait_for_bytes("out.0", len(expected) // 2)
        proxy.flowing.set()
        for part in parts[12:]:
            nats.publish("in.0", part.tobytes())
        if source == "last":
            nats.publish("in.0", closing_trades(records).tobytes())
        assert b"".join(nats.wait_for_bytes("out.0", len(expected))) == expected


def test_a_former_owner_cannot_write_a_checkpoint(start, nats):
    daemon = start(*group(nats.urls), "state.interval=50ms")
    daemon.wait_for_log("taken")
    subject = "structpipe.groups.test.partition.0"
    manifest = json.loads(nats.messages(subject)[-1]) | {"owner": "0" * 16, "epoch": 7}
    nats.publish(subject, json.dumps(manifest).encode())
    nats.publish("in.0", particles(1).tobytes())
    daemon.wait_for_log("given up without a checkpoint, since another member has taken it")
    wait_for(lambda: json.loads(nats.messages(subject)[-1])["epoch"] == 8, "a new claim")
    assert nats.wait_for_bytes("out.0", 24) == [kinematics(particles(1))]
