"""ZeroMQ sockets as all three roles want them: keys, keepalive and news of their peers."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import zmq
from zmq.utils.monitor import parse_monitor_message

Socket = zmq.Socket[bytes]
Context = zmq.Context[Socket]
Key = bytes | str | os.PathLike[str]

_Z85_KEY = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")

HANDSHAKE_PROBLEMS: dict[int, str] = {
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: "it does not allow this CURVE key",
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: "the handshake failed: check the CURVE keys on both sides",
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: (
        "the handshake failed: check its socket type, and the CURVE keys on both sides"
    ),
}


def _read_key(key: Key, role: str) -> bytes:
    if isinstance(key, bytes):
        keys = [key]
    else:
        lines = [line.split() for line in Path(key).read_bytes().splitlines()]
        keys = [words[0] for words in lines if words and words[0] != b"#"]
    if len(keys) != 1 or not _Z85_KEY.fullmatch(keys[0]):
        source = role if isinstance(key, bytes) else os.fspath(key)
        raise ValueError(f"{source} must hold one key of 40 Z85 characters")
    return keys[0]


class Curve:
    """The keys for a daemon's socket that has a secret_key.

    Each is the path of a file from `structpipe keygen`, or the key's 40 characters as bytes.
    server_key is the daemon's public key. Without a secret_key of ours one is made up, which will
    do for a daemon with no allowed_keys.
    """

    def __init__(self, server_key: Key, secret_key: Key | None = None) -> None:
        self._server = _read_key(server_key, "server_key")
        if secret_key is None:
            self._secret = zmq.curve_keypair()[1]
        else:
            self._secret = _read_key(secret_key, "secret_key")

    def _apply(self, socket: Socket) -> None:
        socket.set(zmq.CURVE_SERVERKEY, self._server)
        socket.set(zmq.CURVE_SECRETKEY, self._secret)
        socket.set(zmq.CURVE_PUBLICKEY, zmq.curve_public(self._secret))


def endpoint_list(endpoints: str | Sequence[str]) -> list[str]:
    found = [endpoints] if isinstance(endpoints, str) else list(endpoints)
    if not found:
        raise ValueError("at least one endpoint is needed")
    return found


def check_timeout(name: str, seconds: float) -> float:
    if not seconds > 0:
        raise ValueError(f"{name} must be more than 0 seconds, not {seconds!r}")
    return seconds


def check_position(payload_frame: int | None) -> int | None:
    if payload_frame is not None and payload_frame < 0:
        raise ValueError(f"payload_frame counts from 0, and None is the last; not {payload_frame}")
    return payload_frame


def create(context: Context, kind: int, curve: Curve | None) -> Socket:
    socket = context.socket(kind)
    socket.set(zmq.LINGER, 0)
    # ZeroMQ's own heartbeats abort the process when the receive queue is full.
    socket.set(zmq.TCP_KEEPALIVE, 1)
    socket.set(zmq.TCP_KEEPALIVE_IDLE, 10)
    socket.set(zmq.TCP_KEEPALIVE_INTVL, 5)
    socket.set(zmq.TCP_KEEPALIVE_CNT, 4)
    if curve is not None:
        curve._apply(socket)
    return socket


def attach(socket: Socket, endpoint: str, *, bind: bool = False) -> None:
    socket.set(zmq.IPV6, "[" in endpoint)
    try:
        (socket.bind if bind else socket.connect)(endpoint)
    except zmq.ZMQError as error:
        verb = "bind" if bind else "connect to"
        if error.errno in (zmq.EINVAL, zmq.EPROTONOSUPPORT):
            raise ValueError(
                f"cannot {verb} {endpoint!r}: expected tcp://HOST:PORT or ipc://PATH"
            ) from None
        raise OSError(error.errno, f"cannot {verb} {endpoint}: {error.strerror}") from None


class Monitor:
    """A socket's events. They must be read now and then, or libzmq's I/O thread stops."""

    def __init__(self, watched: Socket, events: int) -> None:
        self._watched = watched
        address = f"inproc://monitor-{os.urandom(8).hex()}"
        self.socket = watched.get_monitor_socket(events | sum(HANDSHAKE_PROBLEMS), address)

    def events(self) -> Iterator[tuple[int, int]]:
        """Each event that is waiting, and its value."""
        while readable(self.socket):
            event = parse_monitor_message(self.socket.recv_multipart())
            yield event["event"], event["value"]

    def close(self) -> None:
        if not self.socket.closed:
            self._watched.disable_monitor()
            self.socket.close(0)


def readable(socket: Socket) -> bool:
    return bool(int(socket.get(zmq.EVENTS)) & int(zmq.POLLIN))
