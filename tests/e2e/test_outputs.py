"""Several outputs of one daemon: each has its own records, policy and counters."""

import re

import numpy as np
import pytest
import zmq

from harness import kinematics, particles, wait_for
from python_fixtures import ROUTER
from structpipe import Client, shared_array
from traffic import CLIP, FLOOD, LARGE, STALLED, Traffic, every_kind


def named(folder, name, *keys):
    return [f"output.{name}.{key}" for key in (f"bind=ipc://{folder}/{name}", *keys)]


def subscriber(daemon, folder, name, **options):
    return daemon.socket(zmq.SUB, f"ipc://{folder}/{name}", subscribe=b"", **options)


def counts(daemon, output):
    """An output's counters, once they are shown to add up."""
    metrics = daemon.metrics()
    found = {}
    for name, value in metrics.items():
        if match := re.match(rf'output_(\w+?)(_total)?{{output="{output}"', name):
            found[match[1]] = found.get(match[1], 0) + value
    parts = ("records", "records_filtered", "records_dropped", "held_records")
    assert sum(found[part] for part in parts) == metrics["records_in_total"], found
    return found


def test_each_output_gets_every_message_with_its_other_frames(serve, folder):
    daemon = serve(*named(folder, "copy"), *named(folder, "raw", "from=input"))
    results = [daemon.consumer(), subscriber(daemon, folder, "copy")]
    raw = subscriber(daemon, folder, "raw")
    producer = daemon.producer()
    messages = [particles(count, count) for count in (1, 0, 3, 20_000, 2)]
    for records in messages:
        producer.send_multipart([b"topic", records.tobytes()])
    for records in messages:
        assert raw.recv_multipart() == [b"topic", records.tobytes()]
        for consumer in results:
            assert consumer.recv_multipart() == [b"topic", kinematics(records)]
    for name in ("default", "copy", "raw"):
        assert counts(daemon, name)["records"] == 20_006


@every_kind
def test_a_stalled_output_that_drops_holds_no_other_up(serve, folder, kind):
    daemon = serve(CLIP, *named(folder, "slow", f"socket={kind}", "when_full=drop", "queue=2"))
    options = {"subscribe": b""} if kind == "pub" else {}
    socket_kind = zmq.SUB if kind == "pub" else zmq.PULL
    slow = daemon.socket(socket_kind, f"ipc://{folder}/slow", **options, **STALLED)
    traffic = Traffic(daemon, LARGE)
    fast = traffic.consumer()
    traffic.attach(slow)
    for number in range(FLOOD):
        traffic.send()
        assert traffic.receive(fast, 1) == [number]
    assert counts(daemon, "default")["records"] == FLOOD * traffic.kept
    taken = counts(daemon, "slow")
    assert taken["records_dropped"] > 0
    assert taken["records_filtered"] == FLOOD * (traffic.size - traffic.kept)
    numbers = traffic.receive(slow, taken["records"] // traffic.kept)
    assert numbers == sorted(set(numbers))


def test_a_stalled_output_that_blocks_loses_nothing(serve, folder):
    daemon = serve(CLIP, *named(folder, "late"))
    traffic = Traffic(daemon)
    fast = traffic.consumer()
    traffic.send(100)
    assert traffic.receive(fast, 100) == list(range(100))
    waiting = counts(daemon, "late")
    assert (waiting["held_records"], waiting["blocked"]) == (100 * traffic.kept, 1)
    assert daemon.status()["outputs"]["late"]["waiting_for"] == "a consumer"
    assert traffic.receive(subscriber(daemon, folder, "late"), 100) == list(range(100))
    assert counts(daemon, "late")["held_records"] == 0


def test_a_drain_names_the_output_that_nobody_read(start, folder):
    daemon = start(*named(folder, "unread"), "output.drain_timeout=0s")
    daemon.roundtrip(particles(7).tobytes())
    daemon.terminate()
    assert daemon.wait() == 1
    assert "output.unread: gave up draining: 7 records are undelivered" in daemon.log


@every_kind
def test_results_wait_for_as_many_consumers_as_are_asked_for(start, kind):
    daemon = start(CLIP, f"output.socket={kind}", "output.consumers=2")
    traffic = Traffic(daemon)
    first = daemon.consumer()
    traffic.send(10)
    daemon.wait_for_log("waiting for a consumer")
    daemon.wait_for_metric('output_consumers{output="default"}', 1)
    assert counts(daemon, "default")["records"] == 0
    second = daemon.consumer()
    share = 10 if kind == "pub" else 5
    numbers = traffic.receive(first, share) + traffic.receive(second, share)
    assert sorted(numbers) == sorted(list(range(10)) * (share // 5))


@pytest.mark.parametrize("shared", [False, True])
def test_a_router_answers_its_client_and_feeds_the_named_outputs(serve, folder, shared):
    daemon = serve(ROUTER, *named(folder, "copy"), *named(folder, "raw", "from=input"))
    copy, raw = subscriber(daemon, folder, "copy"), subscriber(daemon, folder, "raw")
    records, out = particles(5000), None
    if shared:
        records, out = shared_array(5000, records.dtype), shared_array((5000, 3), np.float64)
        records[...] = particles(5000)
    with Client(daemon.inputs) as client:
        assert client.transform(records, out=out).tobytes() == kinematics(records)
    for consumer, expected in ((copy, kinematics(records)), (raw, records.tobytes())):
        received = b""
        while len(received) < len(expected):
            received += consumer.recv_multipart()[-1]
        assert received == expected
    wait_for(lambda: counts(daemon, "raw")["records"] == 5000, "the counter")
