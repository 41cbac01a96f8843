"""The producer's socket, and the care that it takes to know that everything arrived."""

import contextlib
import fcntl
import socket
import termios
import time
from collections import deque
from collections.abc import Callable

import zmq

from . import _sockets
from ._errors import LossError, UnansweredError
from ._worker import TICK, Task

_QUEUE = 64
# For what has no event to wait on.
_RETRY_SECONDS = 0.001


class Outlet:
    """Worker thread only, once made."""

    def __init__(
        self, endpoints: list[str], publishes: bool, bind: bool, curve: _sockets.Curve | None
    ) -> None:
        self._name = ", ".join(endpoints)
        self._publishes = publishes
        self._subscriptions: set[bytes] = set()
        self._unsent: deque[zmq.MessageTracker] = deque()
        self._peers: dict[int, bool] = {}  # By descriptor: whether it may have been sent anything.
        self._problem: str | None = None
        self._doubt: str | None = None

        self._context: _sockets.Context = zmq.Context()
        self._socket = _sockets.create(self._context, zmq.XPUB if publishes else zmq.PUSH, curve)
        self._socket.set(zmq.SNDHWM, _QUEUE)
        # Nothing is queued for a daemon that is not there.
        self._socket.set(zmq.IMMEDIATE, 1)
        if publishes:
            self._socket.set(zmq.XPUB_NODROP, 1)
        events = zmq.EVENT_CONNECTED | zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED
        self._monitor = _sockets.Monitor(self._socket, events)
        try:
            for endpoint in endpoints:
                _sockets.attach(self._socket, endpoint, bind=bind)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._monitor.close()
        self._socket.close()
        self._context.term()

    def idle(self) -> None:
        if self._socket.closed:
            return
        handshake_failed = False
        for event, value in self._monitor.events():
            if event in _sockets.HANDSHAKE_PROBLEMS:
                self._problem = _sockets.HANDSHAKE_PROBLEMS[event]
            elif event != zmq.EVENT_DISCONNECTED:
                self._peers[value] = False
            elif self._peers.pop(value, False) and not handshake_failed:
                self._doubt = "a connection ended, with whatever was on its way"
            handshake_failed = event in _sockets.HANDSHAKE_PROBLEMS
        while _sockets.readable(self._socket):
            note = self._socket.recv()
            (self._subscriptions.add if note[:1] == b"\1" else self._subscriptions.discard)(
                note[1:]
            )
        while self._unsent and self._unsent[0].done:
            self._unsent.popleft()

    def send(self, frames: list[bytes], task: Task, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not self._try_send(frames):
            task.check()
            if time.monotonic() >= deadline:
                cause = "it is full, or wants other topics" if self._publishes else "it is full"
                cause = cause if self._peers else self._problem or "it cannot be reached"
                raise UnansweredError(f"{self._name} took nothing for {timeout:g} s: {cause}")
            if self._publishes or not self._peers:
                # POLLOUT stays set on a full XPUB, and says nothing of the monitor's news.
                time.sleep(_RETRY_SECONDS)
            else:
                self._socket.poll(round(TICK * 1000), zmq.POLLOUT)

    def _try_send(self, frames: list[bytes]) -> bool:
        self.idle()
        wanted = not self._publishes or any(map(frames[0].startswith, self._subscriptions))
        if not self._peers or not wanted:
            return False
        last = zmq.Frame(frames[-1], track=True, copy=False)
        try:
            self._socket.send_multipart([*frames[:-1], last], zmq.NOBLOCK, copy=False)
        except zmq.Again:
            return False
        assert last.tracker is not None
        self._unsent.append(last.tracker)
        # It may have gone to a peer that has just left, or to one that has just come.
        self._peers = dict.fromkeys(self._peers, True)
        self.idle()
        self._peers = dict.fromkeys(self._peers, True)
        return True

    def deliver(self, task: Task, timeout: float) -> None:
        """Closes, and raises unless each peer has read all that was sent to it.

        ZMQ_LINGER alone loses the tail when the peer's queue is full, and does not tell.
        """
        deadline = time.monotonic() + timeout

        def wait_until(condition: Callable[[], bool]) -> None:
            while not condition():
                task.check()
                if time.monotonic() >= deadline:
                    raise LossError(
                        f"records are undelivered: {self._name} did not read them in {timeout:g} s"
                    )
                time.sleep(_RETRY_SECONDS)
                self.idle()

        self.idle()
        wait_until(lambda: not self._unsent)
        with contextlib.ExitStack() as stack:
            try:
                copies = [
                    stack.enter_context(socket.socket(fileno=socket.dup(descriptor)))
                    for descriptor, used in self._peers.items()
                    if used
                ]
                wait_until(lambda: bool(self._doubt) or all(map(_is_flushed, copies)))
                # A descriptor that libzmq closed before it was copied may be anything by now.
                self.idle()
                if self._doubt is None:
                    self.close()
                    for copy in copies:
                        copy.shutdown(socket.SHUT_WR)
                    wait_until(lambda: all(map(_has_ended, copies)))
            except OSError as error:
                self._doubt = f"a connection failed ({error.strerror})"
        if self._doubt is not None:
            raise LossError(f"records for {self._name} may be lost: {self._doubt}")


def _is_flushed(connection: socket.socket) -> bool:
    return not any(fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4)))


def _has_ended(connection: socket.socket) -> bool:
    try:
        return not connection.recv(4096, socket.MSG_DONTWAIT)
    except BlockingIOError:
        return False
