"""A ZeroMQ peer on a plain socket (ZMTP 3.1, RFC 37), for tests that decide when each byte goes."""

import fcntl
import socket
import struct
import termios

from harness import PATIENCE, wait_for

GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x01" + b"NULL".ljust(52, b"\0")


def header(size, flags=0):
    return bytes([flags, size]) if size < 256 else struct.pack(">BQ", flags | 2, size)


def frame(body, flags=0):
    return header(len(body), flags) + body


def command(name, body):
    return frame(bytes([len(name)]) + name + body, flags=4)


PING = command(b"PING", bytes(2))


def dial(endpoint):
    scheme, address = endpoint.split("://")
    if scheme == "tcp":
        host, port = address.rsplit(":", 1)
        return socket.create_connection((host, int(port)), PATIENCE)
    peer = socket.socket(socket.AF_UNIX)
    peer.settimeout(PATIENCE)
    peer.connect(address)
    return peer


def read(peer, size):
    data = b""
    while len(data) < size:
        more = peer.recv(size - len(data))
        assert more, "the daemon hung up"
        data += more
    return data


def read_frame(peer):
    flags = read(peer, 1)[0]
    return read(peer, int.from_bytes(read(peer, 8 if flags & 2 else 1), "big"))


def greet(peer):
    """Goes as far as reading the daemon's half of the handshake."""
    peer.sendall(GREETING)
    read(peer, len(GREETING))
    assert read_frame(peer).startswith(b"\x05READY")
    return peer


def introduce(peer, kind):
    peer.sendall(command(b"READY", b"\x0bSocket-Type" + struct.pack(">I", len(kind)) + kind))
    return peer


def connect(endpoint, kind):
    return introduce(greet(dial(endpoint)), kind)


def wait_until_taken(peer):
    """Until the daemon's kernel has it all on tcp, and until the daemon has read it on ipc."""
    wait_for(lambda: not any(fcntl.ioctl(peer, termios.TIOCOUTQ, bytes(4))), "the bytes to go")


def reset(peer):
    """Closes so that the daemon's end sees a hangup at once, over tcp too."""
    if peer.family != socket.AF_UNIX:
        wait_until_taken(peer)
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()
