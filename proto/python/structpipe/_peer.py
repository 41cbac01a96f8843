"""One of a producer's connections, and whether its other end has read all that it was sent."""

import fcntl
import os
import select
import socket
import termios

_TCP_CLOSE = 7


class Peer:
    """libzmq cannot tell, so this holds a copy of its descriptor and asks the kernel."""

    def __init__(self) -> None:
        self.used = False  # It may have been sent something.
        self.copy: socket.socket | None = None
        self._behind = False  # It had bytes to read at the last update.

    def update(self, descriptor: int) -> None:
        """descriptor is libzmq's, and no event may be waiting that says it is closed."""
        if self.copy is None:
            self.copy = _copy_of(descriptor)
        if self.copy is not None:
            # A Unix socket's bytes vanish with its reader, before libzmq says that it left.
            self._behind = not is_flushed(self.copy) or (self._behind and _has_hung_up(self.copy))

    def may_have_missed(self, busy: bool) -> bool:
        """Once it has left. busy: libzmq has held messages at some time since the last update."""
        if not self.used or busy or self.copy is None:
            return self.used
        if self.copy.family == socket.AF_UNIX:
            return self._behind
        state = self.copy.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0]
        return state == _TCP_CLOSE or not is_flushed(self.copy)

    def close(self) -> None:
        if self.copy is not None:
            self.copy.close()


def _copy_of(descriptor: int) -> socket.socket | None:
    copy = -1
    try:
        copy = os.dup(descriptor)
        return socket.socket(fileno=copy)
    except OSError:
        if copy >= 0:
            os.close(copy)
        return None


def _has_hung_up(connection: socket.socket) -> bool:
    poller = select.poll()
    poller.register(connection, 0)
    return bool(poller.poll(0))


def is_flushed(connection: socket.socket) -> bool:
    return not any(fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4)))


def has_ended(connection: socket.socket) -> bool:
    try:
        return not connection.recv(4096, socket.MSG_DONTWAIT)
    except BlockingIOError:
        return False
