"""output.sequence, decoded here from the bytes: a consumer can tell exactly what it missed."""

import struct
from typing import NamedTuple

import pytest

from traffic import CLIP, FLOOD, LARGE, SMALL_QUEUES, STALLED, Traffic, dropped, every_kind

SEQUENCE = "output.sequence=true"
NUMBER, END = 1, 2


class Mark(NamedTuple):
    kind: int
    stream: int
    run: int
    messages: int
    records: int


def decode(frame):
    magic, version, *fields = struct.unpack("<4sBBHQQQ", frame)
    assert (magic, version) == (b"\x89SPP", 1)
    return Mark(*fields)


@every_kind
def test_messages_are_numbered_and_the_end_gives_the_totals(start, kind):
    daemon = start(CLIP, SEQUENCE, f"output.socket={kind}")
    traffic, consumer = Traffic(daemon), daemon.consumer()
    traffic.send(10)
    traffic.wait_until_read()
    daemon.terminate()
    messages = [consumer.recv_multipart() for _ in range(11)]
    run = decode(messages[0][0]).run
    for number, (mark, payload) in enumerate(messages):
        last = number == 10
        assert decode(mark) == (END if last else NUMBER, 0, run, number, number * traffic.kept)
        assert payload == (b"" if last else traffic.result(number))
    assert daemon.wait() == 0


def test_each_run_has_its_own_id(start):
    marks = [decode(start(SEQUENCE).roundtrip([b""])[0]) for _ in range(2)]
    assert marks[0].run != marks[1].run


def test_each_topic_is_a_stream_with_its_own_end(start):
    daemon = start(CLIP, SEQUENCE)
    traffic, consumer = Traffic(daemon), daemon.consumer(topic=b"b")
    for topic in b"abacbcb":
        traffic.send(envelope=[bytes([topic]), b"header"])
    traffic.settled()
    daemon.terminate()
    for count, number in enumerate([1, 4, 6]):
        topic, header, mark, payload = consumer.recv_multipart()
        assert (topic, header, payload) == (b"b", b"header", traffic.result(number))
        assert decode(mark)[3:] == (count, count * traffic.kept)
    topic, end, payload = consumer.recv_multipart()
    assert (topic, payload) == (b"b", b"")
    assert decode(end) == decode(mark)._replace(kind=END, messages=3, records=3 * traffic.kept)
    assert daemon.wait() == 0


@pytest.mark.parametrize("envelope", [[], [b"topic", b"header"]])
def test_a_fixed_payload_frame_keeps_its_place(start, envelope):
    daemon = start(CLIP, SEQUENCE, f"input.payload_frame={len(envelope)}")
    traffic, consumer = Traffic(daemon), daemon.consumer(topic=b"".join(envelope[:1]))
    traffic.send(envelope=envelope)
    *frames, mark = consumer.recv_multipart()
    assert frames == [*envelope, traffic.result(0)]
    assert decode(mark).kind == NUMBER
    daemon.terminate()
    *frames, end = consumer.recv_multipart()
    assert frames == [*envelope[:1], b""] + [b""] * len(envelope[1:])
    assert decode(end) == decode(mark)._replace(kind=END, messages=1, records=traffic.kept)


@every_kind
def test_the_gaps_add_up_to_the_drops(start, kind):
    daemon = start(CLIP, SEQUENCE, f"output.socket={kind}", "output.when_full=drop", *SMALL_QUEUES)
    traffic = Traffic(daemon, LARGE)
    consumer = traffic.consumer(**STALLED)
    traffic.send(FLOOD)
    lost = traffic.settled()["dropped"]
    daemon.terminate()
    expected = missing = 0
    mark = None
    while mark is None or mark.kind != END:
        frame, payload = consumer.recv_multipart()
        mark = decode(frame)
        missing += mark.records - expected
        expected = mark.records + len(payload) // 12
    assert missing == lost > 0
    assert mark.records == FLOOD * traffic.kept
    assert daemon.wait() == 0


def test_a_payload_behind_a_sequence_frame_is_no_topic(start):
    daemon = start(CLIP, SEQUENCE)
    daemon.consumer(topic=b"abcd")
    daemon.producer().send(b"abcd" + bytes(8))
    assert daemon.settled(1)[dropped("unwanted_topic")] == 1


def test_more_topics_than_streams_share_one(start):
    daemon = start(SEQUENCE, "output.queue=10000")
    producer, consumer = daemon.producer(sndhwm=0), daemon.consumer()
    for topic in range(4100):
        producer.send_multipart([b"%d" % topic, b""])
    marks = [decode(consumer.recv_multipart()[1]) for _ in range(4100)]
    assert len({mark.stream for mark in marks[:4095]} - {0}) == 4095
    assert [(mark.stream, mark.messages) for mark in marks[4095:]] == [(0, n) for n in range(5)]
    assert "follows 4095 topics" in daemon.log
