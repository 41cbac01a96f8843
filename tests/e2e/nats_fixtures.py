"""Real NATS servers, and a client for them that is none of the product's code."""

import base64
import contextlib
import itertools
import json
import socket
import sys
import time

import numpy as np
import pytest

from harness import PATIENCE, ROOT, run, wait_for

sys.path.append(str(ROOT / "examples/cluster"))
from servers import Servers, find_server

MARKET = ROOT / "examples/market/market.conf"
TRADE = np.dtype([("symbol", "S8"), ("time_ns", "i8"), ("price", "f8"), ("size", "u8")])


def servers_in(folder, count=1, settings=""):
    if not find_server():
        pytest.skip("needs nats-server")
    if (
        "without NATS"
        in run("check", "--set=input.connect=nats://h", "--set=input.subject=s").stderr
    ):
        pytest.skip("needs a build with libnats")
    home = folder / "servers"
    home.mkdir()
    return Servers(home, count, settings)


class Client:
    """Repeats a request, on any of the servers, until one answers."""

    def __init__(self, ports, **login):
        self.ports, self.login = itertools.cycle(ports), login
        self.socket = None
        self.numbers = itertools.count()

    def close(self):
        if self.socket:
            self.file.close()
            self.socket.close()
        self.socket = None

    def _connect(self):
        self.socket = socket.create_connection(("127.0.0.1", next(self.ports)), timeout=2)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")
        self.inbox = f"_INBOX.test{self.socket.getsockname()[1]}"
        options = {"verbose": False, "headers": True, "no_responders": True, **self.login}
        self.socket.sendall(f"CONNECT {json.dumps(options)}\r\nSUB {self.inbox}.* 1\r\n".encode())

    def _ask(self, subject, body, headers):
        if not self.socket:
            self._connect()
        reply = f"{self.inbox}.{next(self.numbers)}"
        head = "".join(["NATS/1.0\r\n", *(f"{k}: {v}\r\n" for k, v in headers.items()), "\r\n"])
        line = f"HPUB {subject} {reply} {len(head)} {len(head) + len(body)}\r\n{head}"
        line = line if headers else f"PUB {subject} {reply} {len(body)}\r\n"
        self.socket.sendall(line.encode() + body + b"\r\n")
        # A request can be lost in an election, and pings keep the socket from timing out.
        deadline = time.monotonic() + 3
        while time.monotonic() < deadline and (words := self.file.readline().split()):
            if words[0] == b"PING":
                self.socket.sendall(b"PONG\r\n")
            elif words[0] in (b"MSG", b"HMSG"):
                data = self.file.read(int(words[-1]) + 2)
                if words[1].decode() == reply:
                    return json.loads(data) if words[0] == b"MSG" else None
        raise ConnectionError

    def request(self, subject, body=b"", headers=None):
        deadline, answer = time.monotonic() + PATIENCE, None
        while time.monotonic() < deadline:
            try:
                answer = self._ask(subject, body, headers or {})
                if answer and answer.get("error", {}).get("code", 0) < 503:
                    return answer
            except (OSError, ValueError):
                self.close()
            time.sleep(0.05)
        raise TimeoutError(f"{subject}: {answer}")

    def api(self, verb, **fields):
        return self.request(f"$JS.API.{verb}", json.dumps(fields).encode() if fields else b"")

    def add_stream(self, name, *subjects, **config):
        assert "error" not in self.api(
            f"STREAM.CREATE.{name}", name=name, subjects=subjects, **config
        )

    def stream_of(self, subject):
        return wait_for(lambda: self.api("STREAM.NAMES", subject=subject).get("streams"), subject)[
            0
        ]

    def publish(self, subject, body):
        unique = f"{id(self)} {time.time_ns()}"
        answer = self.request(subject, body, {"Nats-Msg-Id": unique})
        assert "error" not in answer, answer
        return answer["seq"]

    def subjects(self, pattern):
        info = self.api(f"STREAM.INFO.{self.stream_of(pattern)}", subjects_filter=pattern)
        return info["state"].get("subjects", {})

    def messages(self, subject):
        stream, bodies, sequence = self.stream_of(subject), [], 0
        while True:
            answer = self.api(f"STREAM.MSG.GET.{stream}", seq=sequence + 1, next_by_subj=subject)
            if "error" in answer:
                return bodies
            bodies.append(base64.b64decode(answer["message"].get("data", "")))
            sequence = answer["message"]["seq"]

    def wait_for_bytes(self, subject, size):
        def enough():
            bodies = self.messages(subject)
            return sum(map(len, bodies)) >= size and bodies

        return wait_for(enough, f"{size} bytes in {subject}")


@contextlib.contextmanager
def client_of(servers, **login):
    with servers, contextlib.closing(Client(servers.ports, **login)) as client:
        client.servers = servers
        yield client


@pytest.fixture(name="nats")
def nats_fixture(folder):
    with client_of(servers_in(folder)) as client:
        client.urls = client.servers.urls
        yield client


def side(name, urls, subject, **keys):
    """Overrides for an input or an output."""
    keys = {"subject": subject, **keys}
    return [f"{name}.connect={url}" for url in urls] + [f"{name}.{k}={v}" for k, v in keys.items()]


def group(urls, partitions=1, **keys):
    """From the subject `in` to `out`."""
    keys = {"partitions": partitions, "group": "test", "takeover": "1s", **keys}
    return [*side("input", urls, "in", **keys), *side("output", urls, "out")]


def trades(count, seed, symbols=20, start=0):
    """A thousand a second, a little out of order."""
    rng, records = np.random.default_rng(seed), np.zeros(count, TRADE)
    records["symbol"] = rng.integers(symbols, size=count).astype("S8")
    records["time_ns"] = (start + np.arange(count) + rng.integers(60, size=count)) * 10**6
    records["price"] = rng.uniform(1, 100, count)
    records["size"] = rng.integers(1, 500, count)
    return records


def closing_trades(records):
    """They close every window of those records, and open one of their own."""
    last = np.repeat(records[-1:], 3)
    last["time_ns"] = records["time_ns"].max() + 10**10
    return last


def by_run(folder, records, *arguments):
    records.tofile(folder / "in.raw")
    result = run(
        "run", *arguments, "--set=engine.backend=cpu", folder / "in.raw", folder / "out.raw"
    )
    assert result.returncode == 0, result.stderr
    return (folder / "out.raw").read_bytes()


def owners(daemon):
    return [partition["owner"] for partition in daemon.status()["group"]["partitions"]]
