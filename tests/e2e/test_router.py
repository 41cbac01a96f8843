"""The router input: replies with a status frame, and clients that cannot hurt each other."""

import json

import numpy as np
import pytest
import zmq

from harness import kinematics, particles
from traffic import (
    CLIP,
    FLOOD,
    LARGE,
    STALLED,
    TRANSPORTS,
    Traffic,
    assert_asleep,
    dropped,
    every_transport,
    rejected,
    wait_for_peers,
)

ROUTER = "input.socket=router"
RECORDS = particles(5)
REQUEST, ANSWER = RECORDS.tobytes(), kinematics(RECORDS)


def ask(client, *frames):
    client.send_multipart(frames)
    return client.recv_multipart()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        pytest.param(zmq.REQ, {}, id="req"),
        pytest.param(zmq.REQ, {"req_correlate": 1}, id="correlated"),
        pytest.param(zmq.DEALER, {}, id="dealer"),
        pytest.param(zmq.DEALER, {"routing_id": b"n" * 255}, id="named"),
    ],
)
def test_replies(serve, kind, options):
    daemon = serve(ROUTER)
    client = daemon.socket(kind, daemon.inputs[0], **options)
    assert ask(client, REQUEST) == [b"OK", ANSWER]
    assert ask(client, b"") == [b"OK", b""]
    assert ask(client, b"id", b"", b"{}", REQUEST) == [b"id", b"", b"{}", b"OK", ANSWER]

    tag, status, payload = ask(client, b"id", REQUEST[:-1])
    assert (tag, payload) == (b"id", b"")
    assert status.startswith(b"ERROR: ")
    assert b"399 bytes" in status
    assert ask(client, REQUEST) == [b"OK", ANSWER]
    counts = daemon.settled(15)
    assert (counts["out"], counts[rejected("partial_record")]) == (15, 1)


def test_routing_frames_do_not_count_for_payload_frame(start):
    daemon = start(ROUTER, "input.payload_frame=1")
    req, dealer = daemon.socket(zmq.REQ, daemon.inputs[0]), daemon.producer()
    reply = [b"head", b"OK", ANSWER, b"tail"]
    assert ask(req, b"head", REQUEST, b"tail") == reply
    assert ask(dealer, b"head", REQUEST, b"tail") == reply
    assert ask(dealer, b"", b"head", REQUEST, b"tail") == [b"", *reply]
    assert ask(req, b"too short") == [b"too short", b"OK"]


def test_a_request_may_come_through_a_proxy(start, folder):
    daemon = start(ROUTER, "input.payload_frame=0")
    front, back = daemon.socket(zmq.ROUTER), daemon.producer()
    front.bind(f"ipc://{folder}/front")
    client = daemon.socket(zmq.REQ, f"ipc://{folder}/front")
    client.send(REQUEST)
    front.send_multipart(ask(back, *front.recv_multipart()))
    assert client.recv_multipart() == [b"OK", ANSWER]


def test_each_client_gets_its_own_replies_in_order_errors_included(serve):
    daemon = serve(ROUTER)
    clients = [daemon.producer() for _ in range(8)]
    requests = [particles(1 + 97 * seed % 3000, seed) for seed in range(160)]
    for number, records in enumerate(requests):
        extra = b"!" if number % 7 == 0 else b""
        clients[number % 8].send_multipart([b"%d" % number, records.tobytes() + extra])
    for number, records in enumerate(requests):
        tag, status, payload = clients[number % 8].recv_multipart()
        expected = (b"ERROR", b"") if number % 7 == 0 else (b"OK", kinematics(records))
        assert (int(tag), status[:5], payload) == (number, *expected)


@every_transport
def test_a_client_that_stops_reading_is_capped_and_stalls_nobody(start, transport):
    daemon = start(CLIP, ROUTER, "input.client_buffer=1MiB", *TRANSPORTS[transport][:1])
    traffic = Traffic(daemon, LARGE, **STALLED)
    other = daemon.producer()
    for _ in range(FLOOD):
        traffic.send()
        traffic.send(socket=other)
        assert traffic.receive(other, 1) == [traffic.sent - 1]
    counts = traffic.settled()
    assert counts["dropped"] == counts[dropped("client_stalled")] > 0
    assert counts["unsent_bytes"] < 2**20 + 4 * 12 * LARGE
    assert_asleep(daemon)

    numbers = traffic.receive(traffic.producer, int(counts["out"]) // traffic.kept - FLOOD)
    assert numbers == sorted(set(numbers))
    traffic.send()
    assert traffic.receive(traffic.producer, 1) == [traffic.sent - 1]


def test_replies_to_a_client_that_has_gone_are_counted(start):
    daemon = start(CLIP, ROUTER, "engine.max_delay=60s", "engine.batch_size=384")
    traffic = Traffic(daemon)
    traffic.send(3)
    traffic.wait_until_read()
    traffic.producer.close()
    wait_for_peers(daemon, "input", 0)
    traffic.send(socket=daemon.producer())  # It fills the batch that the others wait in.
    counts = traffic.settled()
    assert counts["dropped"] == counts[dropped("client_gone")] == 3 * traffic.kept


def test_a_client_that_reconnects_under_its_name_is_served(start):
    daemon = start(ROUTER)
    for _ in range(2):
        assert ask(daemon.producer(routing_id=b"sensor"), REQUEST) == [b"OK", ANSWER]


def test_a_client_does_not_inherit_the_backlog_of_its_name(start):
    daemon = start(CLIP, ROUTER, "input.client_buffer=1MiB")
    traffic = Traffic(daemon, LARGE, routing_id=b"sensor", **STALLED)
    traffic.send(FLOOD)
    lost = traffic.settled()[dropped("client_stalled")]
    assert lost > 0
    successor = daemon.producer(routing_id=b"sensor")
    traffic.send(socket=successor)
    assert traffic.settled()["dropped"] == lost
    assert traffic.receive(successor, 1) == [FLOOD]


@pytest.mark.parametrize(("count", "kept"), [(4000, 1), (100_000, 1), (100_000, 6000)])
def test_what_a_filter_leaves_out_does_not_count_against_the_client(start, count, kept):
    requests = 40
    room = requests * (2 * 12 * kept + 1024)
    daemon = start(CLIP, ROUTER, f"input.client_buffer={room}", "engine.max_delay=200ms")
    points = np.full((count, 3), np.nan, "<f4")
    points[-kept:] = np.arange(3 * kept).reshape(kept, 3)
    client = daemon.producer(**STALLED)
    for _ in range(requests):
        client.send(points)
    assert daemon.settled(requests * count)["dropped"] == 0
    for _ in range(requests):
        assert client.recv_multipart() == [b"OK", points[-kept:].tobytes()]


def test_layout_replies_follow_reloads(start, folder, transform_file):
    source = "struct %s { int a; }; void transform(const struct %s *i, int *o) { *o = i->a; }"
    daemon = start(ROUTER, transform_file(source % ("first", "first")))
    client = daemon.producer()
    request = b"\x89SPP\1\4\0\0"
    for name in ("first", "second", "third"):
        transform_file(source % (name, name))
        for _ in range(2):
            assert daemon.command("reload").returncode == 0
        for _ in range(20):
            client.send_multipart([request, request])
        for _ in range(20):
            assert json.loads(client.recv_multipart()[-1])["input"]["type"] == f"struct {name}"


def test_endless_frames_and_patches_cost_only_their_own_request(start):
    daemon = start(CLIP, ROUTER)
    client = daemon.producer()
    point = bytes(12)
    assert b"more than 64 frames" in ask(client, *[b""] * 20_000, point)[-2]
    assert ask(client, point) == [b"OK", point]
    assert b"patches are too many" in ask(client, b"\x89SPP\1\6\0\0" + bytes(2 << 20), point)[-2]
    assert daemon.settled(1)["messages_in_total"] == 3
