"""structpipe's own frames and shared memory, spoken from docs/protocol.md with stock pyzmq."""

import fcntl
import json
import mmap
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zmq

from harness import PATIENCE, kinematics, particles, wait_for

FINGERPRINT, LAYOUTS, REFERENCE, PARAMS = 3, 4, 5, 6
NO_TOKEN = bytes(16)


def own(kind, body=b"", version=1):
    return b"\x89SPP" + struct.pack("<BBH", version, kind, 0) + body


def reference(source, source_offset, target, target_offset, count):
    fields = source, source_offset, target, target_offset, count
    return own(REFERENCE, struct.pack("<16sQ16sQQ", *fields))


def memfd(size, seals=fcntl.F_SEAL_SHRINK):
    fd = os.memfd_create("test-region", os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, seals)
    return os.fdopen(fd, "r+b")


class Peer:
    def __init__(self, daemon):
        self.daemon = daemon
        self.socket = daemon.socket(zmq.REQ, daemon.inputs[0])
        self.layouts = json.loads(self.ask(own(LAYOUTS), own(LAYOUTS))[-1])
        self.control = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.control.settimeout(PATIENCE)
        self.control.connect(self.layouts["control"])

    def ask(self, *frames):
        self.socket.send_multipart(frames)
        return self.socket.recv_multipart()

    def refusal(self, *frames):
        *_, status, payload = self.ask(*frames)
        assert (status[:7], payload) == (b"ERROR: ", b"")
        return status.decode()

    def command(self, *files, **request):
        socket.send_fds(self.control, [json.dumps(request).encode()], [f.fileno() for f in files])
        return json.loads(self.control.recv(4096))

    def attach(self, size):
        with memfd(size) as file:
            reply = self.command(file, command="attach")
            assert reply["instance"] == self.layouts["instance"]
            return bytes.fromhex(reply["token"]), mmap.mmap(file.fileno(), size)


def mapped_regions(daemon):
    return Path(f"/proc/{daemon.status()['pid']}/maps").read_text().count("test-region")


@pytest.mark.parametrize("payload_frame", ["last", "0", "1", "5"])
def test_the_layouts_can_be_asked_for_wherever_the_payload_is(start, payload_frame):
    daemon = start("input.socket=router", f"input.payload_frame={payload_frame}")
    layouts = Peer(daemon).layouts
    assert str(layouts["payload_frame"]) == payload_frame.replace("last", "None")
    assert np.dtype(layouts["input"]["dtype"]) == particles(0).dtype
    assert layouts["max_message"] == 64 << 20


def test_a_fingerprint_is_checked_and_comes_out_as_the_results(start):
    peer = Peer(start("input.socket=router"))
    ours, theirs = (
        own(FINGERPRINT, bytes.fromhex(peer.layouts[side]["fingerprint"])[::-1])
        for side in ("input", "output")
    )
    assert "another layout" in peer.refusal(theirs, particles(3))
    assert peer.ask(ours, particles(3)) == [theirs, b"OK", kinematics(particles(3))]


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([own(FINGERPRINT, bytes(8), version=2)], "version"),
        ([own(200)], "kind"),
        ([own(REFERENCE, b"short")], "size"),
        ([own(PARAMS), own(PARAMS)], "second of its kind"),
        ([own(PARAMS, struct.pack("<II", 0, 1) + b"x")], "outside Params"),
    ],
)
def test_a_malformed_frame_is_refused(start, frames, cause):
    assert cause in Peer(start("input.socket=router")).refusal(*frames, particles(1))


def test_a_payload_that_looks_like_one_of_ours_is_data(start):
    record = own(LAYOUTS) + bytes(72)
    assert start().roundtrip([b"topic", record])[1] == record[:8] + bytes(16)


def test_patches_hold_for_one_message(serve):
    peer = Peer(serve("input.socket=router", "transform.name=affine"))
    point = np.float32([1, 2, 3])
    shift = own(PARAMS, struct.pack("<IIf", 12, 4, 10) + struct.pack("<IIf", 44, 4, 30))
    stretch = own(PARAMS, struct.pack("<IIf", 0, 4, 5))
    for frame, expected in (shift, [11, 2, 33]), (stretch, [5, 2, 3]), (b"", [1, 2, 3]):
        for _ in range(10):  # Enough to come back to each of the engine's buffers.
            assert peer.ask(frame, point) == [b"", b"OK", np.float32(expected).tobytes()]


@pytest.mark.parametrize("transfer", ["copy", "mapped"])
def test_records_and_results_go_through_shared_memory(serve, transfer):
    peer = Peer(serve("input.socket=router", f"engine.transfer={transfer}"))
    (source, ins), (target, outs) = peer.attach(20 << 20), peer.attach(8 << 20)
    for count, at, to in (0, 0, 0), (5, 80, 24), (200_001, 0, 0), (70_000, 16, 8), (70_000, 3, 5):
        records = particles(count, at)
        ins[at : at + records.nbytes] = records.tobytes()
        outs[:] = b"\xff" * len(outs)
        frame = reference(source, at, target, to, count)
        assert peer.ask(frame, b"") == [frame, b"OK", b""]
        assert outs[:] == (b"\xff" * to + kinematics(records)).ljust(len(outs), b"\xff")
        inline = reference(source, at, NO_TOKEN, 0, count)
        assert peer.ask(inline, b"") == [b"", b"OK", kinematics(records)]


def test_a_filter_says_how_many_it_kept(serve):
    peer = Peer(serve("input.socket=router", "transform.name=clip", "params.min=0 0 0"))
    points = np.random.default_rng(0).normal(size=(500_000, 3)).astype("f4")
    kept = points[(points >= 0).all(axis=1)]
    token, memory = peer.attach(2 * points.nbytes)
    memory[: points.nbytes] = points.tobytes()
    reply = peer.ask(reference(token, 0, token, points.nbytes, len(points)), b"")
    assert reply[0] == reference(token, 0, token, points.nbytes, len(kept))
    assert memory[points.nbytes :][: kept.nbytes] == kept.tobytes()


def test_bad_references_are_refused_and_the_client_goes_on(serve):
    daemon = serve("input.socket=router")
    peer = Peer(daemon)
    with memfd(8000) as file:
        token, alias = (bytes.fromhex(peer.command(file, command="attach")["token"]) for _ in "ab")
    for fields, cause in [
        ((token, 1, NO_TOKEN, 0, 100), "out of bounds"),
        ((token, 2**64 - 80, NO_TOKEN, 0, 2), "out of bounds"),
        ((token, 0, token, 7977, 1), "out of bounds"),
        ((token, 0, token, 0, 2**63), "input.max_message"),
        ((token, 0, token, 79, 1), "overlap"),
        ((token, 0, alias, 79, 1), "overlap"),
        ((b"x" * 16, 0, token, 0, 1), "unknown shared-memory token"),
    ]:
        assert cause in peer.refusal(reference(*fields), b"")
    good = reference(token, 0, token, 80, 1)
    assert "empty payload" in peer.refusal(good, particles(1))
    assert peer.ask(good, b"")[1] == b"OK"

    other = Peer(daemon)
    assert "another connection" in other.command(command="detach", token=token.hex())["error"]
    assert peer.command(command="detach", token=token.hex())["ok"]
    assert peer.refusal(good, b"").startswith("ERROR: unknown shared-memory token")
    wait_for(lambda: mapped_regions(daemon) == 1, "the region to be unmapped")


def test_attaching_has_rules_and_limits(start):
    limits = "shared_memory.max_regions=2", "shared_memory.max_size=1MiB"
    peer = Peer(start("input.socket=router", *limits))
    for file, cause in [
        (memfd(4096, seals=0), "F_SEAL_SHRINK"),
        (open(__file__, "rb"), "F_SEAL_SHRINK"),  # noqa: SIM115 - closed below.
        (memfd(4096, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_WRITE), "writing"),
        (memfd(0), "empty"),
        (memfd((1 << 20) + 1), "shared_memory.max_size"),
    ]:
        with file:
            assert cause in peer.command(file, command="attach")["error"]
    assert "SCM_RIGHTS" in peer.command(command="attach")["error"]
    peer.attach(4096), peer.attach(4096)
    with memfd(4096) as file:
        assert "shared_memory.max_regions" in peer.command(file, command="attach")["error"]


DYING_PRODUCER = """
import json, os, socket, sys, zmq
from test_own_frames import NO_TOKEN, memfd, reference
control = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
control.connect(sys.argv[1])
file = memfd(32_000_000)
socket.send_fds(control, [b'{"command": "attach"}'], [file.fileno()])
token = bytes.fromhex(json.loads(control.recv(999))["token"])
dealer = zmq.Context().socket(zmq.DEALER)
dealer.connect(sys.argv[2])
for _ in range(200):
    dealer.send_multipart([reference(token, 0, NO_TOKEN, 0, 400_000), b""])
assert dealer.recv_multipart()[1] == b"OK"
os.kill(os.getpid(), 9)
"""


def test_a_producer_that_dies_mid_flight_leaves_nothing_behind(serve):
    daemon = serve("input.socket=router")
    peer = Peer(daemon)
    command = [sys.executable, "-c", DYING_PRODUCER, peer.layouts["control"], daemon.inputs[0]]
    died = subprocess.run(command, cwd=Path(__file__).parent, timeout=PATIENCE, check=False)
    assert died.returncode == -9
    assert peer.ask(particles(9)) == [b"OK", kinematics(particles(9))]
    wait_for(lambda: mapped_regions(daemon) == 0, "the region to be unmapped")
    metrics = daemon.settled(daemon.metrics()["records_in_total"])
    assert metrics["shared_memory_regions"] == metrics["shared_memory_bytes"] == 0
    # Which of the two it is depends on how far the daemon had got.
    assert "their client has gone" in daemon.log or "its owner has gone" in daemon.log
