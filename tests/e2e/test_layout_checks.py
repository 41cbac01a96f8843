"""send, recv and chained daemons compare layouts through the handshake, with no new frame."""

import socket
import struct

import numpy as np
import pytest

from c_fixtures import fnv1a
from harness import PATIENCE, run
from traffic import TCP, rejected

PUSH = "output.socket=push"
MISMATCHES = rejected("layout_mismatch")
BYTES = np.arange(96, dtype="u1").tobytes()
SAMPLE = "float acceleration[3]; int32_t id;"
RETYPED = "int32_t acceleration[3]; int32_t id;"
RENAMED = "float ax, ay, az; int32_t number;"
COMPLAINT = "acceleration is int32[3] at byte 0 here, but float32[3] at byte 0 there"


@pytest.fixture
def copier(folder):
    """Writes a transform that copies a struct of these members, and returns its override."""

    def write(members, name="copy.c"):
        (folder / name).write_text(
            f"#include <stdint.h>\nstruct record {{ {members} }};\n"
            "void transform(const struct record *in, struct record *out) { *out = *in; }\n"
        )
        return f"transform.file={folder / name}"

    return write


@pytest.fixture
def raw(folder):
    (folder / "in.raw").write_bytes(BYTES)
    return folder / "in.raw"


@pytest.fixture
def chain(start, copier):
    def build(written, read, first=(), second=()):
        head = start(copier(written, "head.c"), PUSH, *first)
        return head, start(copier(read), f"input.connect={head.outputs[0][1]}", *second)

    return build


@pytest.mark.parametrize(
    ("written", "read", "warns"),
    [
        (SAMPLE, RENAMED, False),
        (SAMPLE, "struct { float a[3]; int32_t n; } pair[2];", False),
        ("float x, y, z;", "float x;", False),
        (SAMPLE, "uint32_t words[4];", True),
    ],
)
def test_a_chain_may_rename_and_regroup(chain, written, read, warns):
    head, tail = chain(written, read)
    producer, consumer = head.producer(), tail.consumer()
    for _ in range(2):
        producer.send(BYTES)
        assert consumer.recv_multipart() == [BYTES]
    tail.terminate()
    assert tail.wait() == 0
    assert tail.log.count("may be misread") == warns


def test_senders_that_fit_do_not_vouch_for_a_later_one(start, copier):
    tail = start(copier("float y, x;"))
    consumer = tail.consumer()
    for _ in range(40):
        with tail.producer() as producer:
            producer.send(BYTES)
            assert consumer.recv() == BYTES
    head = start(copier("float x, y;", "head.c"), PUSH, f"output.connect={tail.inputs[0]}")
    producer = head.producer()
    for _ in range(3):
        producer.send(BYTES)
    tail.wait_for_metric(MISMATCHES, 3)


@pytest.mark.parametrize("transport", [(), TCP], ids=["ipc", "tcp"])
def test_a_chain_rejects_swapped_fields_and_serves_others(chain, folder, transport):
    bind = f"input.bind=ipc://{folder}/direct"
    head, tail = chain("float x, y;", "float y, x;", transport, [bind])
    assert head.command("reload").returncode == 0
    consumer = tail.consumer()
    head.producer().send(BYTES)
    tail.wait_for_log("y is float32 at byte 0 here, but float32 at byte 4 there")
    tail.producer().send(BYTES[:8])
    assert consumer.recv_multipart() == [BYTES[:8]]
    assert tail.metrics()[MISMATCHES] == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["output.check_layout=false"], []),
        ([], ["input.check_layout=false"]),
        (["input.payload_frame=0"], []),
    ],
    ids=["unannounced", "unchecked", "another frame"],
)
def test_a_chain_that_is_not_compared(chain, first, second):
    head, tail = chain(SAMPLE, RETYPED, first, second)
    head.producer().send_multipart([BYTES, BYTES])
    assert tail.consumer().recv_multipart() == [BYTES, BYTES]


def test_a_chain_follows_a_restart_with_another_layout(chain, start, copier):
    head, tail = chain(SAMPLE, RETYPED)
    head.producer().send(BYTES)
    tail.wait_for_metric(MISMATCHES, 1)
    head.terminate()
    head.wait()
    head = start(copier(RETYPED), PUSH, f"output.bind={head.outputs[0][1]}")
    head.producer().send(BYTES)
    assert tail.consumer().recv() == BYTES


@pytest.mark.parametrize("way", ["ipc", "tcp", "sub", "connect", "curve"])
def test_send_refuses_a_daemon_whose_file_has_changed(start, copier, folder, raw, way):
    run("keygen", folder / "k")
    settings = {
        "ipc": ["control.enabled=false"],
        "tcp": TCP,
        "sub": ["input.socket=sub"],
        "connect": [f"input.connect=ipc://{folder}/source"],
        "curve": [f"input.secret_key={folder}/k.key", f"input.allowed_keys={folder}/k.pub"],
    }[way]
    daemon = start(copier(SAMPLE), *settings)
    options = {
        "tcp": [f"--endpoint={daemon.inputs[0]}"],
        "curve": [f"--secret-key={folder}/k.key"],
    }.get(way, [])
    copier(RETYPED)
    result = daemon.command("send", raw, *options)
    assert (result.returncode, COMPLAINT in result.stderr) == (1, True), result.stderr
    assert daemon.metrics()["messages_in_total"] == 0

    copier(RENAMED)
    assert daemon.command("send", raw, *options).returncode == 0
    assert daemon.consumer().recv_multipart() == [BYTES]
    assert daemon.metrics()["peers_refused_total"] == 0


def test_the_daemon_rejects_what_send_could_not_compare(start, copier, folder, raw):
    run("keygen", folder / "k")
    keys = f"input.secret_key={folder}/k.key", f"input.allowed_keys={folder}/k.pub"
    daemon = start(copier(SAMPLE), *keys, "control.enabled=false")
    copier(RETYPED)
    assert (
        "cannot be compared" in daemon.command("send", raw, f"--secret-key={folder}/k.key").stderr
    )
    daemon.wait_for_metric(MISMATCHES, 1)


@pytest.mark.parametrize(
    ("daemons", "options", "cause"),
    [
        (["input.max_message=64"], [], "over the daemon's input.max_message"),
        (["input.payload_frame=1"], [], "takes frame 1 for the records, not frame 0"),
        ([], ["--records=1"], "not a whole number of the daemon's 8-byte records"),
        (
            ["input.socket=sub", "input.subscribe=a"],
            ["--set=input.socket=sub", "--topic=b", "--timeout=2"],
            "no subscriber wants this topic",
        ),
    ],
)
def test_send_fails_rather_than_have_records_discarded(start, copier, raw, daemons, options, cause):
    daemon = start(copier("float x, y;", "pair.c"), *daemons)
    result = run(
        "send", f"--set={copier('float x;')}", "--endpoint", daemon.inputs[0], raw, *options
    )
    assert (result.returncode, cause in result.stderr) == (1, True), result.stderr


def test_recv_leaves_the_results_of_a_daemon_whose_file_has_changed(start, copier, folder):
    daemon = start(copier(SAMPLE), PUSH)
    daemon.producer().send(BYTES)
    out = folder / "out.raw"
    copier(RETYPED)
    result = daemon.command("recv", out, "--count=6")
    assert (result.returncode, COMPLAINT in result.stderr) == (1, True), result.stderr
    assert not out.exists()
    assert daemon.command("recv", out, "--count=6", "--set=output.check_layout=no").returncode == 0
    assert out.read_bytes() == BYTES


def test_recv_notices_without_the_control_socket(start, copier, folder):
    daemon = start(copier(SAMPLE), "control.enabled=false")
    daemon.producer().send(BYTES)
    (folder / "out.raw").write_bytes(b"older")
    copier(RETYPED)
    result = daemon.command("recv", folder / "out.raw", "--count=6")
    assert (result.returncode, COMPLAINT in result.stderr) == (1, True), result.stderr
    assert (folder / "out.raw").read_bytes() == b"older"


def test_the_announcement_is_as_documented(start, copier):
    daemon = start(copier(SAMPLE), "input.payload_frame=0")
    daemon.producer().send(BYTES)
    fields = "16\nacceleration 0 f 4 3\nid 12 i 4 1\n"
    heading, rest = daemon.consumer().recv(copy=False).get("X-Structpipe").split("\n", 1)
    assert (heading, rest) == (f"1 {fnv1a(fields)} 0 0", fields)


def test_a_curve_handshake_has_the_room_of_every_library(start, copier, folder):
    """JeroMQ's has 256 bytes for properties, each with five for its two lengths."""
    run("keygen", folder / "k")
    keys = f"output.secret_key={folder}/k.key", f"output.allowed_keys={folder}/k.pub"
    members = [f"float channel_{number};" for number in range(24)]
    daemon = start(copier(" ".join(members)), PUSH, *keys)
    public, secret = ((folder / name).read_bytes().split()[-1] for name in ("k.pub", "k.key"))
    consumer = daemon.consumer(
        curve_serverkey=public, curve_publickey=public, curve_secretkey=secret
    )
    daemon.producer().send(BYTES)
    frame = consumer.recv(copy=False)
    assert sum(5 + len(key + frame.get(key)) for key in ("Socket-Type", "X-Structpipe")) <= 256
    assert "\nchannel_1 4 f 4 1\n" in frame.get("X-Structpipe")

    copier(" ".join([*members[:-1], "int32_t channel_23;"]))
    result = daemon.command("recv", folder / "out.raw", f"--secret-key={folder}/k.key")
    assert (result.returncode, "channel_23 is int32" in result.stderr) == (1, True), result.stderr


def test_a_malformed_announcement_is_none(start, copier):
    daemon = start(copier(SAMPLE))
    consumer = daemon.consumer()
    heading = b"1 0000000000000000 -1 0\n"
    for text in (
        b"",
        b"2 " + heading[2:],
        heading + b"0\n",
        heading + b"4\n" + b"a 0 f 0 0\n" * 600,
    ):
        properties = b"\5READY\x0bSocket-Type\0\0\0\4PUSH\x0cX-Structpipe"
        ready = properties + struct.pack(">I", len(text)) + text
        with socket.socket(socket.AF_UNIX) as peer:
            peer.connect(daemon.inputs[0].removeprefix("ipc://"))
            peer.sendall(b"\xff" + bytes(8) + b"\x7f\3\0NULL" + bytes(48))
            peer.settimeout(PATIENCE)
            with peer.makefile("rb") as stream:
                stream.read(65)  # The daemon has begun its READY, and so takes messages.
            peer.sendall(struct.pack(">BQ", 6, len(ready)) + ready + b"\0\x60" + BYTES)
            assert consumer.recv() == BYTES
