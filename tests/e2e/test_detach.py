"""Once a client is told that a region is detached, the daemon never writes it again."""

import json
import select
import socket

import numpy as np
import pytest
import zmq

from harness import wait_for
from test_own_frames import Peer, mapped_regions, reference

# Its second record holds it up until the test changes that record.
GATED = """
void transform(const int *in, int *out)
{
    while (*(const volatile int *)in == 0) {}
    *out = *in + 1;
}
"""


@pytest.fixture
def busy(start, transform_file):
    """A peer, its token, and its region as words, with a job held up on it."""
    daemon = start(transform_file(GATED), "input.socket=router", "transform.timeout=10min")
    peer = Peer(daemon)
    token, memory = peer.attach(4096)
    words = np.frombuffer(memory, "<i4")
    words[0] = 10
    dealer = daemon.socket(zmq.DEALER, daemon.inputs[0])
    dealer.send_multipart([reference(token, 0, token, 8, 2), b""])
    daemon.wait_for_metric("records_in_total", 2)
    with peer.control:
        yield peer, token, words


def assert_silent_though_the_token_is_dead(peer, token):
    with peer.daemon.socket(zmq.DEALER, peer.daemon.inputs[0]) as dealer:

        def refused():
            dealer.send_multipart([reference(token, 0, token, 0, 0), b""])
            return peer.daemon.metrics()['messages_rejected_total{reason="stale_token"}']

        wait_for(refused, "the token to stop working")
    assert select.select([peer.control], [], [], 0)[0] == []


def test_detach_is_answered_after_the_last_write_and_in_order(busy):
    peer, token, words = busy
    for request in ({"command": "detach", "token": token.hex()}, {"command": "status"}):
        peer.control.send(json.dumps(request).encode())
    assert_silent_though_the_token_is_dead(peer, token)
    words[1] = 20
    assert json.loads(peer.control.recv(4096))["ok"] is True
    assert words[2:4].tolist() == [11, 21]
    assert mapped_regions(peer.daemon) == 0
    assert "status" in json.loads(peer.control.recv(65536))


def test_the_connection_ends_after_the_last_write(busy):
    peer, token, words = busy
    peer.control.shutdown(socket.SHUT_WR)
    assert_silent_though_the_token_is_dead(peer, token)
    words[1] = 20
    assert peer.control.recv(1) == b""
    assert words[2:4].tolist() == [11, 21]


def test_a_client_may_vanish_while_its_detach_waits(busy):
    peer, token, words = busy
    peer.control.send(json.dumps({"command": "detach", "token": token.hex()}).encode())
    assert_silent_though_the_token_is_dead(peer, token)
    peer.control.close()
    words[1] = 20
    wait_for(lambda: mapped_regions(peer.daemon) == 0, "the region to be unmapped")
    assert peer.ask(np.int32(5).tobytes()) == [b"OK", np.int32(6).tobytes()]


def test_the_daemon_may_stop_while_a_detach_waits(busy):
    peer, token, words = busy
    peer.control.send(json.dumps({"command": "detach", "token": token.hex()}).encode())
    assert_silent_though_the_token_is_dead(peer, token)
    peer.daemon.terminate()
    peer.daemon.wait_for_log("draining")
    peer.daemon.terminate()
    assert peer.control.recv(1) == b""
    assert peer.daemon.wait() == 1
    assert words[3] == 0
