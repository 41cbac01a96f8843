"""The metrics and control ports, under more clients than they can take."""

import contextlib
import os
import resource
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import PATIENCE, wait_for
from python_fixtures import pause, resume

HTTP_LIMIT = 64
CONTROL_LIMIT = 256


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:

        def connect_to(daemon, port):
            if port == "metrics":
                client = stack.enter_context(socket.socket())
                address = "127.0.0.1", urlsplit(daemon.http).port
            else:
                client = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
                address = daemon.wait_for_log(r"(?m)^control: (.+)")[1]
            client.settimeout(PATIENCE)
            client.connect(address)
            return client

        yield connect_to


def open_files(daemon):
    """By inode, since the number of one that is just closing may be used again."""
    found = set()
    for path in Path(f"/proc/{daemon.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.add(os.readlink(path))
    return found


def sleeps(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])


def fill_metrics_port(daemon, connect):
    before = open_files(daemon)
    clients = [connect(daemon, "metrics") for _ in range(HTTP_LIMIT)]
    wait_for(lambda: len(open_files(daemon) - before) >= HTTP_LIMIT, "all to be accepted")
    return clients


@pytest.mark.parametrize("last_words", [b"", b"GET /hea"])
def test_health_is_served_after_a_full_port_empties_at_once(start, connect, last_words):
    daemon = start()
    clients = fill_metrics_port(daemon, connect)
    clients.append(connect(daemon, "metrics"))
    pause(daemon)
    for client in clients:
        client.send(last_words)
        client.close()
    resume(daemon)
    health = connect(daemon, "metrics")
    health.settimeout(8)  # At ten seconds, the idle time-out would have cleared the way.
    health.send(b"GET /healthz HTTP/1.0\r\n\r\n")
    assert b" 200 OK" in health.recv(4096)


def test_the_oldest_silent_client_gives_way_and_no_other(start, connect):
    daemon = start()
    oldest, *others = fill_metrics_port(daemon, connect)
    assert daemon.get("/healthz") == "ok\n"
    assert oldest.recv(1) == b""
    for client in others:
        client.send(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert b" 200 OK" in client.recv(4096)


@pytest.mark.parametrize(
    ("port", "question", "answer"),
    [
        ("metrics", b"GET /healthz HTTP/1.0\r\n\r\n", b" 200 OK"),
        ("control", b'{"command": "status"}', b'"ok":true'),
    ],
)
def test_without_descriptors_clients_wait_and_the_loop_sleeps(
    start, connect, port, question, answer
):
    daemon = start()
    limit = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limit[1]))
    client = connect(daemon, port)
    client.send(question)
    daemon.wait_for_log(f"{port}: connections have to wait: Too many open files")
    before = sleeps(daemon)
    wait_for(lambda: sleeps(daemon) > before + 5, "the loop to sleep")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limit)
    assert answer in client.recv(65536)
    assert daemon.log.count("have to wait") == 1


def test_status_says_when_the_control_port_is_full(start, connect):
    daemon = start()
    for _ in range(CONTROL_LIMIT):
        connect(daemon, "control")
    for _ in range(10):  # The refusal may come before the request or after it.
        assert "too many control connections" in daemon.command("status").stderr
