"""Producer and Consumer, and CURVE for all three roles."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zmq

from harness import PARTICLE, PATIENCE, kinematics, particles, run, wait_for
from python_fixtures import ROUTER, kill, pause, resume
from structpipe import Client, Consumer, Curve, LayoutError, LossError, Producer, UnansweredError

RESULT = np.dtype([("position", "<f8", (3,))])
SEQUENCE = "output.sequence=true"
BOTH_TRANSPORTS = pytest.mark.parametrize(
    "bind", [[], ["input.bind=tcp://127.0.0.1:*"]], ids=["ipc", "tcp"]
)


def consume(daemon, dtype=RESULT, **options):
    kind, endpoint = daemon.outputs[0]
    socket = {"pub": "sub", "push": "pull"}[kind]
    return Consumer(endpoint, dtype, **{"socket": socket, "timeout": PATIENCE, **options})


@pytest.mark.parametrize(
    ("sockets", "position"), [("push pull pub", None), ("pub sub push", None), ("push pull pub", 1)]
)
def test_a_stream_arrives_whole_and_ends(serve, sockets, position):
    ours, into, out_of = sockets.split()
    settings = [f"input.socket={into}", f"output.socket={out_of}", SEQUENCE]
    daemon = serve(*settings, f"input.payload_frame={position or 'last'}")
    records = particles(60_000)
    options = {"socket": ours, "fingerprint": True, "payload_frame": position}
    with consume(daemon, payload_frame=position) as consumer:
        with Producer(daemon.inputs, PARTICLE, **options) as producer:
            producer.send(records[:1], topic="a")
            producer.send(records[1:][list(reversed(PARTICLE.names))], topic="a")
        first = consumer.receive()
        daemon.terminate()
        arrays = [first.records, *consumer]
    assert first.frames == (b"a",)
    assert len(arrays) == 6
    assert np.concatenate(arrays).tobytes() == kinematics(records)
    assert (consumer.missing_records, consumer.earlier_records) == (0, 0)


def test_topics_frames_and_binding(start, folder):
    into, out_of = f"ipc://{folder}/in", f"ipc://{folder}/out"
    with Consumer(out_of, RESULT, bind=True, topics="b", timeout=PATIENCE) as consumer:
        start(f"input.connect={into}", f"output.connect={out_of}")
        with Producer(into, PARTICLE, bind=True) as producer:
            producer.send(particles(1), topic="a")
            producer.send(particles(2), topic="b", frames=[b"header"])
        message = consumer.receive()
    assert (message.frames, len(message.records)) == ((b"b", b"header"), 2)


def test_a_message_without_a_payload_has_no_records(start):
    daemon = start(SEQUENCE, "input.payload_frame=1")
    with consume(daemon, "f8", payload_frame=1) as consumer:
        daemon.producer().send(b"heartbeat")
        message = consumer.receive()
    assert (message.frames, len(message.records)) == ((b"heartbeat",), 0)


def test_fingerprints_catch_other_offsets(start):
    daemon = start()
    swapped = np.dtype(list(reversed(PARTICLE.descr)))
    with Producer(daemon.inputs, swapped, fingerprint=True) as producer:
        producer.send(particles(4))
    daemon.wait_for_log("rejected a message.*fingerprint")
    with Producer(daemon.inputs, PARTICLE, fingerprint=True) as producer:
        producer.send(particles(4))
    with consume(daemon, "f4,f4,f8,f8") as consumer, pytest.raises(LayoutError, match="fingerp"):
        consumer.receive()


def test_a_gap_is_reported_and_reading_goes_on(start, transform_file):
    source = "void transform(const int *in, int *out) { assert(*in >= 0); *out = *in; }"
    daemon = start(transform_file(source), SEQUENCE)
    with consume(daemon, "i4") as consumer:
        with Producer(daemon.inputs, "i4") as producer:
            for values in ([1], [-1, 2, 3], [4], [-1]):
                producer.send(values)
        assert next(consumer).tolist() == [1]
        with pytest.raises(LossError, match="3 records in 1 messages are missing"):
            next(consumer)
        assert next(consumer).tolist() == [4]
        daemon.terminate()
        with pytest.raises(LossError, match="1 records"):
            next(consumer)
        assert list(consumer) == []
        assert consumer.missing_records == 4


def test_a_crash_is_reported_at_both_ends(start, folder):
    settings = SEQUENCE, f"input.bind=ipc://{folder}/in", f"output.bind=ipc://{folder}/out"
    daemon = start(*settings)
    with consume(daemon) as consumer:
        producer = Producer(daemon.inputs, PARTICLE)
        producer.send(particles(1))
        next(consumer)
        pause(daemon)
        producer.send(particles(1))
        kill(daemon)
        start(*settings)
        producer.send(particles(2))
        with pytest.raises(LossError, match="restarted"):
            next(consumer)
        assert len(next(consumer)) == 2
        with pytest.raises(LossError, match="may be lost"):
            producer.close()


def let_it_look(producer):
    """What the producer does by itself a few times a second."""
    outlet = producer._outlet
    wait_for(
        lambda: producer._worker.run(lambda _: outlet.idle() or not outlet._busy), "an empty queue"
    )


@BOTH_TRANSPORTS
def test_a_restart_during_a_pause_is_no_loss(start, bind):
    daemon = start(*bind)
    with Producer(daemon.inputs, PARTICLE) as producer:
        for _ in range(2):
            with consume(daemon) as consumer:
                producer.send(particles(3))
                assert len(next(consumer)) == 3
            let_it_look(producer)
            daemon.terminate()
            daemon.wait()
            daemon = start(f"input.bind={daemon.inputs[0]}")


@BOTH_TRANSPORTS
def test_close_says_when_a_daemon_died_with_records_unread(start, bind):
    daemon = start(*bind)
    producer = Producer(daemon.inputs, PARTICLE)
    producer.send(particles(1))
    daemon.wait_for_metric("records_in_total", 1)
    pause(daemon)
    producer.send(particles(1))
    let_it_look(producer)
    kill(daemon)
    with pytest.raises(LossError, match="may be lost"):
        producer.close()


@BOTH_TRANSPORTS
def test_close_waits_for_a_daemon_that_is_full(start, bind):
    daemon = start("input.queue=1", "engine.buffer=1KiB", "output.socket=push", SEQUENCE, *bind)
    records = particles(40_000)
    producer = Producer(daemon.inputs, PARTICLE, message_size=100_000)
    producer.send(records)
    with ThreadPoolExecutor() as pool:
        closing = pool.submit(producer.close)
        daemon.wait_for_log("waiting for a consumer")
        assert not closing.done()
        with consume(daemon) as consumer:
            arrays = [next(consumer) for _ in range(32)]
        closing.result(PATIENCE)
    assert np.concatenate(arrays).tobytes() == kinematics(records)


def test_close_says_what_it_could_not_deliver(start):
    daemon = start()
    producer = Producer(daemon.inputs, PARTICLE, timeout=1)
    producer.send(particles(1))
    pause(daemon)
    producer.send(particles(1))
    with pytest.raises(LossError, match="undelivered"):
        producer.close()
    resume(daemon)


def test_time_outs_without_a_daemon(folder):
    absent = f"ipc://{folder}/absent"
    for socket in ("push", "pub"):
        producer = Producer(absent, PARTICLE, socket=socket, timeout=0.1)
        with producer, pytest.raises(UnansweredError, match="cannot be reached"):
            producer.send(particles(1))
    with Consumer(absent, RESULT, timeout=0.1) as consumer, pytest.raises(TimeoutError):
        consumer.receive()


@pytest.mark.skipif(not zmq.has("curve"), reason="this libzmq has no CURVE")
def test_curve(start, folder):
    for name in ("server", "client"):
        assert run("keygen", folder / name).returncode == 0

    def keys(side):
        return f"{side}.secret_key={folder}/server.key", f"{side}.allowed_keys={folder}/client.pub"

    ours = Curve(folder / "server.pub", folder / "client.key")
    stranger = Curve((folder / "server.pub").read_bytes().strip())
    records = particles(100)

    router = start(ROUTER, *keys("input"))
    with Client(router.inputs, curve=ours) as client:
        assert client.transform(records).tobytes() == kinematics(records)
    for curve in (stranger, None):
        client = Client(router.inputs, curve=curve, timeout=1)
        with client, pytest.raises(UnansweredError, match="CURVE key"):
            client.describe()

    daemon = start(*keys("input"), *keys("output"))
    with Producer(daemon.inputs, PARTICLE, curve=ours) as producer:
        producer.send(records)
    with consume(daemon, curve=ours) as consumer:
        assert next(consumer).tobytes() == kinematics(records)

    (folder / "bad.pub").write_text("not a key\n")
    with pytest.raises(ValueError, match=r"bad\.pub must hold one key"):
        Curve(folder / "bad.pub")


def test_a_consumer_may_have_thousands_of_topics(folder):
    topics = [b"t%04d" % number for number in range(2500)]
    with zmq.Context() as context, context.socket(zmq.XPUB) as publisher:
        publisher.rcvtimeo = PATIENCE * 1000
        publisher.bind(f"ipc://{folder}/out")
        with Consumer(f"ipc://{folder}/out", RESULT, topics=topics):
            assert sorted(publisher.recv()[1:] for _ in topics) == topics
