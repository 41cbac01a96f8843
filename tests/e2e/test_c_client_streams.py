"""libstructpipe's producer and consumer."""

import socket

import pytest
import zmq

from c_fixtures import FINGERPRINTS, curve_for, other_offsets, own_frame
from c_fixtures import drive_fixture as drive_fixture
from c_fixtures import launch_fixture as launch_fixture
from c_fixtures import stock_fixture as stock_fixture
from harness import kinematics, particles, wait_for

RECORDS = particles(20_000)
INPUT = {"records": RECORDS, "record_size": 80}
NEVER = -1


def receive_bytes(receiver, size):
    payloads = []
    while size > 0:
        payloads.append(receiver.recv())
        size -= len(payloads[-1])
    return payloads


def test_single_records_are_packed(drive, stock):
    receiver, connect = stock(zmq.PULL)
    drive("producer", connect=connect, message_size=240_050, max_delay_ms=NEVER, **INPUT).output()
    payloads = receive_bytes(receiver, RECORDS.nbytes)
    assert [len(payload) for payload in payloads] == [240_000] * 6 + [160_000]
    assert b"".join(payloads) == RECORDS.tobytes()


def test_a_lone_record_leaves_without_another_call(drive, stock):
    receiver, connect = stock(zmq.PULL)
    producer = drive("producer", connect=connect, records=b"12345", record_size=5)
    assert receiver.recv_multipart() == [b"12345"]
    producer.output()


def test_messages_spread_over_the_endpoints_that_are_there(drive, stock, folder):
    (first, connect), (second, more) = stock(zmq.PULL, rcvhwm=1), stock(zmq.PULL, rcvhwm=1)
    connect += [*more, f"ipc://{folder}/absent"]
    records = particles(400_000)
    settings = {"records": records, "record_size": 80, "job": 10_000, "lend": True, "queue": 1}
    producer = drive("producer", connect=connect, **settings)
    payloads = [first.recv(), second.recv()]
    while len(payloads) < 40:
        payloads += [ready.recv() for ready in zmq.select([first, second], [], [], 60)[0]]
    producer.output()
    assert sorted(payloads) == sorted(part.tobytes() for part in records.reshape(40, -1))


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_close_delivers_the_tail_to_a_slow_receiver(drive, stock, folder, transport):
    endpoint = "tcp://127.0.0.1:*" if transport == "tcp" else f"ipc://{folder}/slow"
    receiver, connect = stock(zmq.PULL, endpoint, rcvhwm=1)
    producer = drive("producer", connect=connect, message_size=8000, queue=1000, **INPUT)
    assert producer.line() == {"records": len(RECORDS)}
    producer.process.stdin.close()
    assert b"".join(receive_bytes(receiver, RECORDS.nbytes)) == RECORDS.tobytes()
    # The receiver sees the end of the connection only when it looks.
    wait_for(lambda: receiver.poll(1) or producer.process.poll() is not None, "the producer")
    assert producer.process.poll() == 0


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_close_says_when_the_tail_was_not_delivered(drive, stock, folder, transport):
    endpoint = "tcp://127.0.0.1:*" if transport == "tcp" else f"ipc://{folder}/stalled"
    receiver, connect = stock(zmq.PULL, endpoint, rcvhwm=1)
    settings = {"connect": connect, "message_size": 8000, "queue": 1000, **INPUT}
    producer = drive("producer", timeout_ms=300, **settings)
    assert receiver.poll(60_000)
    assert "undelivered" in producer.failure()


def test_close_says_when_a_receiver_died_with_records_unread(start, drive):
    overrides = "engine.buffer=64KiB", "input.queue=1"
    daemon = start("input.bind=tcp://127.0.0.1:*", *overrides)
    producer = drive("producer", connect=daemon.inputs, message_size=8000, queue=1000, **INPUT)
    producer.line()
    daemon.wait_for_metric("records_in_total", 1)
    daemon.process.kill()
    daemon.wait()
    successor = start(f"input.bind={daemon.inputs[0]}")
    assert producer.failure().startswith("ECONNRESET: records may be lost")
    assert successor.metrics()["records_in_total"] < len(RECORDS)


def test_no_receiver(drive, folder):
    settings = {"connect": [f"ipc://{folder}/none"], "timeout_ms": 100, **INPUT}
    for more in {}, {"publish": True}, {"queue": 1, "job": 100, "lend": True}:
        errors = drive("producer", **settings, **more).failure()
        assert errors.startswith("ETIMEDOUT")
        assert "no receiver is connected" in errors


def test_a_bind_replaces_only_a_dead_socket(drive, stock, folder):
    (folder / "file").write_text("precious")
    _, live = stock(zmq.PULL, f"ipc://{folder}/live")
    for bind in [f"ipc://{folder}/file"], live:
        assert drive("producer", bind=bind, **INPUT).failure().startswith("EADDRINUSE")
    assert (folder / "file").read_text() == "precious"
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(f"{folder}/dead")
    drive("producer", bind=[f"ipc://{folder}/dead"], records=b"", record_size=1).output()


def test_other_offsets_are_rejected_and_others_go_on(serve, drive):
    daemon = serve()
    consumer = daemon.consumer()
    wrong = {"records": particles(10, seed=1), "record_size": 80, "fingerprint": other_offsets()}
    drive("producer", connect=daemon.inputs, **wrong).output()
    daemon.wait_for_log("fingerprint")
    right = {"fingerprint": FINGERPRINTS["particle"], "job": len(RECORDS), "lend": True, **INPUT}
    drive("producer", connect=daemon.inputs, **right).output()
    fingerprint = own_frame(3, "Q", int(FINGERPRINTS["point"], 16))
    assert consumer.recv_multipart() == [fingerprint, kinematics(RECORDS)]


@pytest.mark.parametrize("payload_frame", [None, 1, 4])
def test_topics_from_a_publisher_to_a_subscriber(serve, drive, folder, payload_frame):
    position = {} if payload_frame is None else {"payload_frame": payload_frame}
    feed = f"ipc://{folder}/feed"
    daemon = serve(
        "input.socket=sub",
        f"input.connect={feed}",
        "output.sequence=true",
        f"input.payload_frame={payload_frame or 'last'}",
    )
    consumer = drive(
        "consumer",
        connect=[daemon.outputs[0][1]],
        topics=["lidar"],
        record_size=24,
        fingerprint=FINGERPRINTS["point"],
        results=folder / "results",
        **position,
    )
    for topic in "radar", "lidar":
        settings = {"frames": [topic, "header"], "fingerprint": FINGERPRINTS["particle"], **INPUT}
        drive("producer", bind=[feed], publish=True, job=999, **settings, **position).output()
    daemon.settled(2 * len(RECORDS))
    daemon.terminate()
    *messages, end, totals = consumer.reports()
    assert {(m["topic"], m["payload_frame"]) for m in messages} == {("lidar", payload_frame or 4)}
    assert end["end"]
    assert totals == {"records": len(RECORDS), "missing": 0, "unfinished": 0}
    assert (folder / "results").read_bytes() == kinematics(RECORDS)


def test_curve_with_a_consumer_that_binds(start, drive, folder):
    (input_overrides, input_keys), (overrides, keys) = (
        curve_for(side, folder) for side in ("input", "output")
    )
    sink = f"ipc://{folder}/sink"
    overrides += ["output.socket=push", f"output.connect={sink}", "output.sequence=true"]
    daemon = start("input.bind=tcp://127.0.0.1:*", *input_overrides, *overrides)
    results = folder / "results"
    consumer = drive("consumer", bind=[sink], pull=True, record_size=24, results=results, **keys)
    drive("producer", connect=daemon.inputs, **input_keys, **INPUT).output()
    daemon.settled(len(RECORDS))
    daemon.terminate()
    consumer.output()
    assert results.read_bytes() == kinematics(RECORDS)


def test_the_consumer_reports_loss_and_bad_messages(drive, stock, folder):
    sender, connect = stock(zmq.PUSH, sndtimeo=60_000)
    settings = {"pull": True, "record_size": 2, "fingerprint": "7", "results": folder / "results"}
    consumer = drive("consumer", connect=connect, **settings)
    for message in [
        [own_frame(1, "3Q", 1, 0, 0), b"aabb"],
        [own_frame(1, "3Q", 1, 3, 9), b"cc"],
        [b"odd"],
        [own_frame(3, "Q", 8), b"xx"],
        [own_frame(1, "3Q", 99, 5, 5), own_frame(1, "3Q", 2, 0, 0), b"dd"],
        [own_frame(2, "3Q", 2, 2, 4), b""],
    ]:
        sender.send_multipart(message)
    first, gap, odd, foreign, restart, end, totals = consumer.reports()
    assert [m["missing"] for m in (first, gap, restart, end)] == [0, 7, 0, 3]
    assert "3 bytes is not a whole number of 2-byte records" in odd["error"]
    assert "fingerprint 0000000000000008, not 0000000000000007" in foreign["error"]
    assert restart["cut_short"]
    assert totals == {"records": 4, "missing": 10, "unfinished": 1}
    assert (folder / "results").read_bytes() == b"aabbccdd"


def test_the_consumer_follows_several_daemons(drive, stock, folder):
    # Both runs share one connection, so that their order is known.
    sender, connect = stock(zmq.PUSH, sndtimeo=60_000)
    connect.append(f"ipc://{folder}/absent")
    consumer = drive("consumer", connect=connect, pull=True, record_size=1, results=folder / "out")
    for kind, run, number in (1, 1, 0), (1, 2, 0), (1, 1, 2), (1, 1, 1), (2, 1, 3), (2, 2, 1):
        sender.send_multipart([own_frame(kind, "3Q", run, number, number), b"x" * (2 - kind)])
    *messages, totals = consumer.reports()
    assert [m["missing"] for m in messages] == [0, 0, 1, 0, 0, 0]
    assert totals == {"records": 4, "missing": 0, "unfinished": 0}


def test_the_consumer_times_out(drive, folder):
    settings = {"record_size": 1, "results": folder / "out", "timeout_ms": 50}
    errors = drive("consumer", connect=[f"ipc://{folder}/none"], **settings).failure()
    assert errors == "ETIMEDOUT: no message came in 50 ms\n"
