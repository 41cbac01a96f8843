"""Every record is delivered, or counted with a reason, whatever the peers do."""

import contextlib
import random
import signal
import socket
import time

import pytest
import zmq

import zmtp
from harness import PATIENCE
from traffic import (
    CLIP,
    FLOOD,
    LARGE,
    SMALL_QUEUES,
    STALLED,
    TCP,
    TRANSPORTS,
    Traffic,
    assert_asleep,
    dropped,
    every_kind,
    every_policy,
    every_transport,
    final_counts,
    rejected,
    wait_for_peers,
)


@pytest.fixture
def open_daemon(start, kind, when_full, transport):
    mode = (f"output.socket={kind}", f"output.when_full={when_full}", *TRANSPORTS[transport])
    return lambda *overrides: start(CLIP, *mode, *overrides)


@every_kind
@every_policy
@every_transport
class TestEveryMode:
    def test_no_consumer(self, open_daemon, when_full):
        daemon = open_daemon()
        traffic = Traffic(daemon)
        traffic.send(100)
        if when_full == "drop":
            assert traffic.settled()[dropped("no_consumer")] == 100 * traffic.kept
            assert "there is no consumer" in daemon.log
            return
        traffic.wait_until_read()
        daemon.wait_for_metric("output_waiting", 1)
        assert_asleep(daemon)
        assert daemon.metrics()["records_out_total"] == 0
        assert traffic.receive(daemon.consumer(), 100) == list(range(100))
        assert traffic.settled()["dropped"] == 0

    def test_stalled_consumer(self, open_daemon, when_full):
        daemon = open_daemon(*SMALL_QUEUES)
        traffic = Traffic(daemon, LARGE)
        consumer = traffic.consumer(**STALLED)
        traffic.send(FLOOD)
        traffic.wait_until_read()
        assert_asleep(daemon)
        if when_full == "block":
            daemon.wait_for_metric("output_waiting", 1)
            assert traffic.receive(consumer, FLOOD) == list(range(FLOOD))
            assert traffic.settled()["dropped"] == 0
            return
        counts = traffic.settled()
        assert counts["dropped"] == counts[dropped("consumer_full")] > 0
        daemon.terminate()
        numbers = traffic.receive_until_exit(consumer)
        assert numbers == sorted(set(numbers))
        assert len(numbers) * traffic.kept == counts["out"]

    def test_consumer_that_leaves_a_queue_behind(self, open_daemon, when_full):
        # A queue so long that the kernel's buffers cannot take it over in the meantime.
        daemon = open_daemon("output.queue=100", "output.buffer=6MiB")
        traffic = Traffic(daemon, LARGE)
        consumer = traffic.consumer(**STALLED)
        while daemon.metrics()["unsent_bytes"] < 4 * 2**20:
            traffic.send(FLOOD)
            traffic.wait_until_read()
            daemon.wait_for_metric("records_filtered_total", traffic.sent * LARGE // 4)
            assert_asleep(daemon)
        consumer.close()
        wait_for_peers(daemon, "output", 0)
        metrics = daemon.metrics()
        assert 0 < metrics["records_stranded_total"] <= metrics["records_out_total"]
        assert "a consumer left with" in daemon.log
        if when_full == "block":
            assert_asleep(daemon)
            first = int(daemon.metrics()["records_out_total"]) // traffic.kept
            rest = list(range(first, traffic.sent))
            assert traffic.receive(daemon.consumer(), len(rest)) == rest
        assert (traffic.settled()["dropped"] == 0) == (when_full == "block")

    def test_consumer_that_reconnects(self, open_daemon, when_full):
        daemon = open_daemon()
        traffic = Traffic(daemon)
        consumer = traffic.consumer()
        traffic.send(10)
        assert traffic.receive(consumer, 10) == list(range(10))
        consumer.close()
        wait_for_peers(daemon, "output", 0)
        assert_asleep(daemon)
        traffic.send(10)
        missed = 10 if when_full == "drop" else 0
        if missed:
            traffic.settled()
        consumer = traffic.consumer()
        traffic.send(10)
        assert traffic.receive(consumer, 20 - missed) == list(range(10 + missed, 30))
        counts = traffic.settled()
        assert counts["dropped"] == counts[dropped("no_consumer")] == missed * traffic.kept

    def test_bad_messages_and_reloads_among_good_ones(self, open_daemon):
        daemon = open_daemon("input.max_message=1KiB")
        traffic = Traffic(daemon)
        consumer = traffic.consumer()
        for _ in range(20):
            traffic.send(5)
            traffic.producer.send(bytes(13))
            traffic.producer.send(bytes(1200))
            daemon.process.send_signal(signal.SIGHUP)
        while daemon.metrics()['reloads_total{result="ok"}'] == 0:
            traffic.send()
            time.sleep(0.01)
        traffic.send()
        assert traffic.receive(consumer, traffic.sent) == list(range(traffic.sent))
        counts = traffic.settled()
        assert counts["dropped"] == 0
        assert counts[rejected("partial_record")] == counts[rejected("too_large")] == 20
        assert counts["messages_in_total"] - 40 >= counts["messages_out_total"] >= traffic.sent

    @pytest.mark.parametrize("seed", range(2))
    def test_sigterm_at_a_random_moment(self, open_daemon, when_full, seed, request):
        rng = random.Random(f"{request.node.name} {seed}")
        daemon = open_daemon(*SMALL_QUEUES, f"engine.buffer={rng.choice([64, 4096])}KiB")
        traffic = Traffic(daemon, rng.choice([4, 256, LARGE]), sndhwm=0)
        consumer = traffic.consumer(rcvhwm=rng.choice([1, 1000]))
        before = rng.randrange(1, 200)
        traffic.send(before)
        time.sleep(rng.uniform(0, 0.005))
        daemon.terminate()
        traffic.send(rng.randrange(50))
        numbers = traffic.receive_until_exit(consumer, pause=rng.choice([0, 0.001]))

        assert daemon.wait() == 0, daemon.log
        read, out, filtered, lost = final_counts(daemon)
        assert before * traffic.size <= read == out + filtered + lost
        assert len(numbers) * traffic.kept == out
        assert numbers == sorted(set(numbers))
        if when_full == "block":
            assert numbers == list(range(read // traffic.size))

    def test_5000_short_connections(self, open_daemon):
        daemon = open_daemon()
        traffic = Traffic(daemon)
        consumer = traffic.consumer()
        numbers = []
        for _ in range(100):
            for _ in range(50):
                with daemon.context.socket(zmq.PUSH) as producer:
                    producer.linger = PATIENCE * 1000
                    producer.connect(daemon.inputs[0])
                    traffic.send(socket=producer)
            numbers += traffic.receive(consumer, 50)
        assert sorted(numbers) == list(range(5000))
        assert traffic.settled()["dropped"] == 0
        wait_for_peers(daemon, "input", 1)


@every_kind
def test_back_pressure_reaches_the_producer_and_the_log(serve, kind):
    daemon = serve(CLIP, f"output.socket={kind}", "engine.buffer=1MiB", "input.queue=2")
    traffic = Traffic(daemon, LARGE, sndhwm=2, sndtimeo=300)
    with contextlib.suppress(zmq.Again):
        traffic.send(1000)
    assert traffic.sent < 100
    daemon.wait_for_log("warning: waiting for a consumer")
    assert_asleep(daemon)
    assert traffic.receive(daemon.consumer(), traffic.sent) == list(range(traffic.sent))
    assert traffic.settled()["dropped"] == 0


def test_the_slowest_subscriber_sets_the_pace(start):
    daemon = start(CLIP, *SMALL_QUEUES)
    traffic = Traffic(daemon, LARGE)
    slow, fast = traffic.consumer(**STALLED), traffic.consumer()
    traffic.send(FLOOD)
    daemon.wait_for_log("waiting for a slow consumer")
    assert daemon.metrics()["held_records"] > 0
    assert traffic.receive(slow, FLOOD) == traffic.receive(fast, FLOOD) == list(range(FLOOD))


def test_a_stalled_subscriber_costs_the_others_nothing_when_dropping(start):
    daemon = start(CLIP, "output.when_full=drop", "output.queue=16")
    traffic = Traffic(daemon, LARGE)
    traffic.consumer(**STALLED)
    fast = traffic.consumer()
    for number in range(FLOOD):
        traffic.send()
        assert traffic.receive(fast, 1) == [number]
    traffic.settled()


@every_policy
def test_subscribers_that_come_and_go_give_another_no_duplicate_and_no_gap(start, when_full):
    daemon = start(CLIP, f"output.when_full={when_full}")
    traffic = Traffic(daemon)
    steady = traffic.consumer()
    for _ in range(200):
        visitor = daemon.consumer()
        while not visitor.closed:
            numbers = list(range(traffic.sent, traffic.sent + 8))
            if visitor.poll(0):
                visitor.close()
            traffic.send(8)
            assert traffic.receive(steady, 8) == numbers
    traffic.settled()


@every_policy
def test_a_topic_that_nobody_wants_is_dropped_and_counted(start, when_full):
    daemon = start(CLIP, f"output.when_full={when_full}")
    traffic = Traffic(daemon)
    consumer = traffic.attach(daemon.consumer(topic=b"wanted"), [b"wanted"])
    for _ in range(10):
        traffic.send(envelope=[b"other"])
        traffic.send(envelope=[b"wanted.too"])
    assert traffic.receive(consumer, 10) == list(range(1, 20, 2))
    counts = traffic.settled()
    assert counts["dropped"] == counts[dropped("unwanted_topic")] == 10 * traffic.kept


def test_a_port_probe_strands_nothing(start):
    daemon = start(CLIP, *TCP, *SMALL_QUEUES)
    traffic = Traffic(daemon, LARGE)
    consumer = traffic.consumer(**STALLED)
    traffic.send(FLOOD)
    daemon.wait_for_metric("output_waiting", 1)
    with socket.create_connection(("127.0.0.1", int(daemon.outputs[0][1].rsplit(":")[-1]))):
        wait_for_peers(daemon, "output", 2)
    wait_for_peers(daemon, "output", 1)
    assert traffic.receive(consumer, FLOOD) == list(range(FLOOD))
    assert traffic.settled()["records_stranded_total"] == 0


def test_a_sub_input_is_accounted_for(start):
    daemon = start(CLIP, "input.socket=sub", "input.subscribe=scan", "output.socket=push")
    traffic = Traffic(daemon)
    traffic.producer.close()
    traffic.producer = daemon.socket(zmq.XPUB, daemon.inputs[0])
    assert traffic.producer.recv() == b"\x01scan"
    traffic.producer.send_multipart([b"other", bytes(12)])
    traffic.send(50, [b"scan"])
    assert traffic.receive(daemon.consumer(), 50) == list(range(50))
    assert traffic.settled()["dropped"] == 0


@pytest.mark.parametrize("when_full", ["block", "drop"])
def test_tiny_results_are_counted_in_the_queue_of_a_consumer_that_leaves(start, when_full):
    """With block a second consumer takes a share of them, and with drop the last are dropped."""
    daemon = start(
        "output.socket=push",
        f"output.when_full={when_full}",
        "output.queue=20",
        "engine.max_delay=50ms",  # So that they leave in one burst.
    )
    producer, stalled = daemon.producer(), daemon.consumer(**STALLED)
    wait_for_peers(daemon, "output", 1)
    large, tiny = 100_000, 30
    for _ in range(4):
        producer.send(bytes(80 * large))
    daemon.settled(4 * large)
    reader = daemon.consumer() if when_full == "block" else None
    wait_for_peers(daemon, "output", 2 if reader else 1)
    for _ in range(tiny):
        producer.send(bytes(80))
    queued = daemon.settled(4 * large + tiny)["out"] - 4 * large
    if reader:
        queued -= len([reader.recv() for _ in range(tiny // 2)])
    stalled.close()
    daemon.wait_for_log("a consumer left with")
    assert daemon.metrics()["records_stranded_total"] % large == queued > 0


def test_tiny_results_that_are_held_outlast_the_only_subscriber(start):
    daemon = start(CLIP, "output.buffer=1KiB")
    traffic = Traffic(daemon, 1, sndhwm=0)
    for _ in range(5):
        with zmtp.connect(daemon.outputs[0][1], b"SUB") as stalled:
            stalled.sendall(zmtp.command(b"SUBSCRIBE", b""))
            # Far more than the kernel takes, so that the tiny ones wait behind it.
            traffic.producer.send(bytes(12 * 400_000))
            daemon.wait_for_metric("unsent_bytes", 12 * 400_000)
            before = daemon.metrics()
            traffic.send(300)
            daemon.wait_for_metric("held_records", 300)
        wait_for_peers(daemon, "output", 0)
        assert_asleep(daemon)
        assert daemon.metrics()["records_out_total"] == before["records_out_total"]
        consumer = daemon.consumer()
        assert traffic.receive(consumer, 300) == list(range(traffic.sent - 300, traffic.sent))
        consumer.close()
        wait_for_peers(daemon, "output", 0)
        assert_asleep(daemon)


def test_a_subscription_of_a_megabyte_is_matched_to_its_last_byte(start):
    """Matching that is not linear in the length would outlast any patience."""
    daemon = start(CLIP)
    topic = bytes(range(256)) * 4000
    traffic = Traffic(daemon)
    # A SUB socket of libzmq's overflows its stack when it closes with such a topic.
    with zmtp.connect(daemon.outputs[0][1], b"SUB") as consumer:
        consumer.sendall(zmtp.command(b"SUBSCRIBE", topic))
        traffic.send(1, [topic[:-1] + b"x"])
        traffic.send(1, [topic + b"x"])
        assert zmtp.read_frame(consumer) == topic + b"x"
        assert zmtp.read_frame(consumer) == traffic.result(1)
    assert traffic.settled()[dropped("unwanted_topic")] == traffic.kept
