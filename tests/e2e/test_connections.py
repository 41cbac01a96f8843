"""A connection that the daemon cannot serve is logged and counted, and the others go on."""

import os
import re
import resource
import socket
from pathlib import Path

import pytest
import zmq

import zmtp
from harness import wait_for
from traffic import CLIP, TRANSPORTS, Traffic, assert_asleep, every_transport, wait_for_peers

MIB = 2**20


def limit(daemon, which, most):
    """Sets a soft limit of the running daemon, and returns the one that it had."""
    soft, hard = resource.prlimit(daemon.process.pid, which)
    resource.prlimit(daemon.process.pid, which, (most, hard))
    return soft


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))


@every_transport
@pytest.mark.parametrize("side", ["input", "output"])
def test_peers_beyond_the_descriptors_are_refused_until_there_is_room(start, side, transport):
    daemon = start(CLIP, *TRANSPORTS[transport])
    traffic = Traffic(daemon)
    consumer = traffic.consumer()
    limit(daemon, resource.RLIMIT_NOFILE, descriptors(daemon) + 80)
    endpoint = daemon.inputs[0] if side == "input" else daemon.outputs[0][1]
    crowd = [zmtp.dial(endpoint) for _ in range(120)]
    daemon.wait_for_log(f"{side}: refused a peer for lack of file descriptors")

    def all_counted():
        metrics = daemon.metrics()
        return metrics["peers_refused_total"] + metrics[f'peers{{side="{side}"}}'] == 121

    wait_for(all_counted, "every peer to be let in or refused")
    assert_asleep(daemon)
    assert daemon.command("reload").returncode == 0
    traffic.send()
    assert traffic.receive(consumer, 1) == [0]

    late = daemon.producer() if side == "input" else daemon.consumer()
    for peer in crowd:
        peer.close()
    if side == "input":
        traffic.send(socket=late)
        assert traffic.receive(consumer, 1) == [1]
    else:
        traffic.attach(late)


@every_transport
def test_with_no_descriptor_at_all_a_peer_waits(start, transport):
    daemon = start(CLIP, *TRANSPORTS[transport])
    usual = limit(daemon, resource.RLIMIT_NOFILE, 3)
    traffic = Traffic(daemon)
    traffic.send()
    daemon.wait_for_log("input: refused a peer for lack of file descriptors")
    assert_asleep(daemon)
    limit(daemon, resource.RLIMIT_NOFILE, usual)
    assert traffic.receive(daemon.consumer(), 1) == [0]


def test_a_drain_that_cannot_hear_from_its_consumers_means_exit_1(start):
    daemon = start(CLIP)
    for _ in range(40):
        daemon.consumer()
    wait_for_peers(daemon, "output", 40)
    limit(daemon, resource.RLIMIT_NOFILE, descriptors(daemon) + 10)
    daemon.terminate()
    assert daemon.wait() == 1
    assert "too few file descriptors" in daemon.log


@every_transport
@pytest.mark.parametrize("cause", ["memory", "size"])
def test_a_frame_that_zeromq_cannot_take_is_counted(start, transport, cause):
    daemon = start("input.socket=router", *TRANSPORTS[transport][:1])
    other = daemon.producer()
    other.send(b"")
    assert other.recv_multipart() == [b"OK", b""]
    size = 1024 * MIB + 1
    if cause == "memory":
        if "san.so" in Path(f"/proc/{daemon.process.pid}/maps").read_text():
            pytest.skip("a sanitizer aborts when memory runs out")
        pages = int(Path(f"/proc/{daemon.process.pid}/statm").read_text().split()[0])
        limit(daemon, resource.RLIMIT_AS, pages * os.sysconf("SC_PAGESIZE") + 256 * MIB)
        size = 512 * MIB
    with zmtp.connect(daemon.inputs[0], b"DEALER") as client:
        client.sendall(zmtp.header(size))
        daemon.wait_for_log("input: ZeroMQ closed a connection.* too large for the free memory")
    metrics = daemon.metrics()
    assert (metrics["peers_dropped_total"], metrics["peers_refused_total"]) == (1, 0)
    other.send(bytes(80))
    assert other.recv_multipart() == [b"OK", bytes(24)]


@every_transport
@pytest.mark.parametrize(
    ("setting", "wrong", "right"),
    [
        ("input.socket=pull", zmq.PUB, "PUSH"),
        ("input.socket=sub", zmq.PUSH, "PUB or XPUB"),
        ("input.socket=router", zmq.PUSH, "DEALER, REQ or ROUTER"),
        ("output.socket=pub", zmq.PULL, "SUB or XSUB"),
        ("output.socket=push", zmq.SUB, "PULL"),
    ],
)
def test_a_peer_of_the_wrong_socket_type_is_counted(start, transport, setting, wrong, right):
    side = setting.split(".")[0]
    daemon = start(setting, *(bind for bind in TRANSPORTS[transport] if bind.startswith(side)))
    endpoint = daemon.inputs[0] if side == "input" else daemon.outputs[0][1]
    daemon.socket(wrong, endpoint, reconnect_ivl=-1)
    daemon.wait_for_log(f"{side}: a peer did not complete its handshake: is its socket a {right},")
    metrics = daemon.metrics()
    assert (metrics["peers_refused_total"], metrics["peers_dropped_total"]) == (1, 0)


@every_transport
def test_each_way_to_leave_is_told_apart(start, transport):
    daemon = start(*TRANSPORTS[transport])
    endpoint = daemon.inputs[0]
    with zmtp.dial(endpoint):  # Its handshake stays under way throughout.
        for turn in range(1, 6):
            zmtp.dial(endpoint).close()  # A port probe.
            zmtp.greet(zmtp.dial(endpoint)).close()  # It has seen that the types differ.
            with zmtp.connect(endpoint, b"PUB") as wrong:
                assert wrong.recv(1) == b""
            with zmtp.connect(endpoint, b"PUSH") as right:
                right.sendall(zmtp.frame(bytes(80)))
            daemon.wait_for_metric("messages_in_total", turn)
            wait_for_peers(daemon, "input", 1)
    metrics = daemon.metrics()
    assert (metrics["peers_refused_total"], metrics["peers_dropped_total"]) == (10, 0)
    assert "cut off" not in daemon.log


def test_the_log_says_when_a_connect_is_given_up(start, folder):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "source"))
        listener.listen()
        daemon = start(f"input.connect=ipc://{folder}/source")
        with listener.accept()[0] as source:
            zmtp.introduce(zmtp.greet(source), b"PUB")
            daemon.wait_for_log("input: ZeroMQ does not connect again")
    assert "is its socket a PUSH" in daemon.log


def test_a_bind_takes_a_host_name(start):
    daemon = start("input.bind=tcp://localhost:*", "output.bind=tcp://localhost:*")
    assert re.fullmatch(r"tcp://127\.0\.0\.1:\d+", daemon.inputs[0])
    assert daemon.roundtrip(bytes(80)) == bytes(24)
    assert "warning" not in daemon.log


def test_a_bind_to_an_unknown_name_says_so(start):
    daemon = start("input.bind=tcp://no..such:5555", ready=False)  # No resolver asks for this.
    assert daemon.wait() == 1
    assert "no interface or host has that name" in daemon.log
