"""What a stock ZeroMQ program sees: envelopes, order, sizes and socket types."""

import threading
from pathlib import Path

import numpy as np
import pytest
import zmq

from harness import kinematics, particles

ENGINES = {
    "default": [],
    "small batches": ["engine.batch_size=200KiB", "engine.streams=3", "engine.threads=3"],
    "one record a batch": ["engine.batch_size=1"],
    "mapped": ["engine.transfer=mapped", "engine.batch_size=300KiB"],
    "two devices": ["engine.devices=0, 0", "engine.batch_size=300KiB"],
    "staged": ["input.pinned_buffer=0"],
    "a small pinned buffer": ["input.pinned_buffer=2MiB"],
    "delayed": ["engine.max_delay=20ms"],
}


def send_in_background(socket, messages):
    thread = threading.Thread(target=lambda: [socket.send_multipart(m) for m in messages])
    thread.start()
    return thread


@pytest.mark.parametrize("engine", ENGINES)
def test_messages_of_any_size_come_out_whole_and_in_order(serve, engine):
    daemon = serve(*ENGINES[engine])
    counts = [0, 1, 127, 128, 129, 0, 1000, 3]
    if engine != "one record a batch":
        counts += [2559, 2560, 2561, 120_001, *np.random.default_rng(1).integers(0, 5000, 100)]
    sent = [particles(count, seed) for seed, count in enumerate(counts)]
    consumer = daemon.consumer()
    sender = send_in_background(daemon.producer(), [[records] for records in sent])
    for records in sent:
        assert consumer.recv_multipart() == [kinematics(records)]
    sender.join()
    assert daemon.settled(sum(counts))["out"] == sum(counts)


def test_a_flood_of_large_messages_comes_out_to_its_end(serve):
    """Long enough for engine.max_delay = auto to hold batches back, where there is a GPU."""
    daemon = serve()
    distinct = [particles(16_384, seed) for seed in range(7)]
    expected = [kinematics(records) for records in distinct]
    producer, consumer = daemon.producer(), daemon.consumer()
    for i in range(200):
        producer.send(distinct[i % 7], copy=False)
    for i in range(200):
        assert consumer.recv() == expected[i % 7], i


def test_other_frames_come_out_untouched(serve):
    daemon = serve()
    records = particles(5)
    envelope = [b"topic", b"", b'{"id": 7}' * 20, bytes(range(256)) * 400]
    assert daemon.roundtrip([*envelope, records]) == [*envelope, kinematics(records)]
    assert daemon.roundtrip([*envelope, b""]) == [*envelope, b""]


def test_each_connection_keeps_its_order_over_several_endpoints(serve):
    any_port = "tcp://127.0.0.1:*"
    daemon = serve(f"input.bind={any_port}", f"input.bind={any_port}", "input.io_threads=6")
    records = particles(300)
    consumer = daemon.consumer()
    senders = [
        send_in_background(
            daemon.producer(number % 2), [[bytes([number]), record] for record in records[:, None]]
        )
        for number in range(8)
    ]
    received = [b""] * 8
    for _ in range(8 * len(records)):
        (number,), result = consumer.recv_multipart()
        received[number] += result
    for sender in senders:
        sender.join()
    assert received == [kinematics(records)] * 8


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
@pytest.mark.parametrize("sockets", [("pull", "push"), ("sub", "pub")], ids="-".join)
def test_the_daemon_can_connect_instead_of_binding(start, folder, transport, sockets):
    kinds = {"pull": zmq.PUSH, "sub": zmq.XPUB, "push": zmq.PULL, "pub": zmq.SUB}
    with zmq.Context() as context:
        source, sink = (context.socket(kinds[kind]) for kind in sockets)
        for name, socket in ("in", source), ("out", sink):
            socket.linger, socket.rcvtimeo = 0, 60_000
            socket.bind("tcp://127.0.0.1:*" if transport == "tcp" else f"ipc://{folder}/{name}")
        start(
            f"input.socket={sockets[0]}",
            f"input.connect={source.last_endpoint.decode()}",
            f"output.socket={sockets[1]}",
            f"output.connect={sink.last_endpoint.decode()}",
        )
        if sockets[0] == "sub":
            sink.subscribe(b"")
            assert source.recv() == b"\x01"
        source.send(particles(10))
        assert sink.recv() == kinematics(particles(10))
        source.close()
        sink.close()


def test_a_sub_input_takes_only_its_topics(start):
    daemon = start("input.socket=sub", "input.subscribe=a", "input.subscribe=b")
    publisher = daemon.socket(zmq.XPUB, daemon.inputs[0])
    assert {publisher.recv(), publisher.recv()} == {b"\x01a", b"\x01b"}
    for topic in b"a", b"c", b"b":
        publisher.send_multipart([topic, particles(1)])
    consumer = daemon.consumer()
    assert [consumer.recv_multipart()[0] for _ in range(2)] == [b"a", b"b"]


def test_a_push_output_shares_results_among_its_endpoints(start, folder):
    daemon = start("output.socket=push", *(f"output.bind=ipc://{folder}/{n}" for n in "ab"))
    consumers = [daemon.consumer(0), daemon.consumer(1)]
    daemon.wait_for_metric('peers{side="output"}', 2)
    producer, poller = daemon.producer(), zmq.Poller()
    for consumer in consumers:
        poller.register(consumer, zmq.POLLIN)
    served = set()
    for number in range(10_000):
        producer.send(particles(2, number))
        [(consumer, _)] = poller.poll(60_000)
        assert consumer.recv() == kinematics(particles(2, number))
        served.add(consumer)
        if len(served) == 2:
            break
    assert served == set(consumers)


def test_a_late_subscriber_misses_nothing_and_the_producer_is_held_back(serve):
    daemon = serve("engine.buffer=1MiB", "input.queue=2")
    producer = daemon.producer(sndhwm=2)
    sent = []
    while producer.poll(1000, zmq.POLLOUT):
        assert len(sent) < 200, "back-pressure never reached the producer"
        sent.append(particles(10_000, len(sent)))
        producer.send(sent[-1])
    daemon.wait_for_log("waiting for a consumer")
    consumer = daemon.consumer()
    for records in sent:
        assert consumer.recv() == kinematics(records)


def test_bad_payloads_are_rejected_whole_and_the_stream_goes_on(serve):
    daemon = serve("input.max_message=8000")
    producer, consumer = daemon.producer(), daemon.consumer()
    for payload in particles(1), b"x" * 81, particles(101), particles(100):
        producer.send(payload)
    assert consumer.recv() == kinematics(particles(1))
    assert consumer.recv() == kinematics(particles(100))
    assert "81 bytes is not a whole number of 80-byte records" in daemon.log
    assert "8080 bytes (80-byte records) is over input.max_message" in daemon.log

    for _ in range(500):
        producer.send(b"x")
    daemon.wait_for_metric('messages_rejected_total{reason="partial_record"}', 501)
    assert daemon.log.count("rejected a message") < 50


def test_coalescing_merges_only_bare_messages(serve):
    daemon = serve("output.coalesce=true")
    records = particles(2000)
    producer = daemon.producer()
    for record in records[:1000]:
        producer.send(record.tobytes())
    producer.send_multipart([b"topic", records[1000:1001]])
    for record in records[1001:]:
        producer.send(record.tobytes())
    daemon.wait_for_metric("records_in_total", 2000)

    consumer, messages = daemon.consumer(), []
    while sum(len(frames[-1]) for frames in messages) < 2000 * 24:
        messages.append(consumer.recv_multipart())
    assert b"".join(frames[-1] for frames in messages) == kinematics(records)
    assert [m for m in messages if len(m) > 1] == [[b"topic", kinematics(records[1000:1001])]]
    assert len(messages) < 100
    assert daemon.settled(2000)["out"] == 2000


@pytest.mark.gpu
@pytest.mark.usefixtures("gpu")
def test_a_hundred_million_records_have_the_same_bits_on_both_back_ends(start):
    daemons = [start(f"engine.backend={name}") for name in ("cuda", "cpu")]
    ends = [(daemon.producer(), daemon.consumer()) for daemon in daemons]
    rng = np.random.default_rng(2)
    counts = [0, 1, 500_000]
    while sum(counts) < 100_000_000:
        counts.append(rng.integers(0, 500_001))
    for seed, count in enumerate(counts):
        records = particles(count, seed)
        for producer, _ in ends:
            producer.send(records, copy=False)
        on_gpu, on_cpu = (consumer.recv() for _, consumer in ends)
        assert len(on_gpu) == 24 * count
        assert on_gpu == on_cpu


def test_a_large_message_is_uploaded_from_where_it_arrived(start, device):
    daemon = start(f"engine.backend={device}")
    if "san.so" in Path(f"/proc/{daemon.process.pid}/maps").read_text():
        pytest.skip("a sanitizer build has no pinned pool")
    for seed in range(30):  # More than the area holds, so it has to be reused.
        assert daemon.roundtrip(particles(50_000, seed)) == kinematics(particles(50_000, seed))
    assert daemon.metrics()['stage_seconds_total{stage="copy_in"}'] == 0


def test_a_sub_input_may_have_thousands_of_topics(start, folder):
    topics = [f"t{number:04}" for number in range(2500)]
    (folder / "conf").write_text("[input]\n" + "".join(f"subscribe = {t}\n" for t in topics))
    daemon = start("input.socket=sub", config=folder / "conf")
    publisher = daemon.socket(zmq.XPUB, daemon.inputs[0])
    assert sorted(publisher.recv()[1:].decode() for _ in topics) == topics
