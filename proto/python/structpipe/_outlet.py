"""The producer's socket, and the care that it takes to know that everything arrived."""

import socket
import time
from collections import deque
from collections.abc import Callable

import zmq

from . import _sockets
from ._errors import LossError, UnansweredError
from ._peer import Peer, has_ended, is_flushed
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
        self._peers: dict[int, Peer] = {}  # By libzmq's descriptor.
        self._busy = False  # libzmq has held messages at some time since the last idle().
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
        self._close_socket()
        for peer in self._peers.values():
            peer.close()

    def _close_socket(self) -> None:
        self._monitor.close()
        self._socket.close()
        self._context.term()

    def idle(self) -> None:
        if self._socket.closed:
            return
        while self._unsent and self._unsent[0].done:
            self._unsent.popleft()
        self._read_events()
        self._busy = bool(self._unsent)
        for descriptor, peer in self._peers.items():
            peer.update(descriptor)
        while _sockets.readable(self._socket):
            note = self._socket.recv()
            (self._subscriptions.add if note[:1] == b"\1" else self._subscriptions.discard)(
                note[1:]
            )

    def _read_events(self) -> None:
        handshake_failed = False
        for event, value in self._monitor.events():
            if event in _sockets.HANDSHAKE_PROBLEMS:
                self._problem = _sockets.HANDSHAKE_PROBLEMS[event]
            elif event != zmq.EVENT_DISCONNECTED:
                self._peers[value] = Peer()
                # It may have come in time for the last message.
                self._peers[value].used = self._busy
            elif (peer := self._peers.pop(value, None)) is not None:
                if not handshake_failed and peer.may_have_missed(self._busy):
                    self._doubt = "a connection ended, with whatever was on its way"
                peer.close()
            handshake_failed = event in _sockets.HANDSHAKE_PROBLEMS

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
        self._busy = True
        for peer in self._peers.values():
            peer.used = True
        self.idle()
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

        def copies() -> list[socket.socket]:
            return [peer.copy for peer in self._peers.values() if peer.used and peer.copy]

        try:
            wait_until(lambda: bool(self._doubt) or all(map(is_flushed, copies())))
            # A descriptor that libzmq closed before it was copied may be anything by now.
            self.idle()
            if any(peer.used and peer.copy is None for peer in self._peers.values()):
                self._doubt = "a connection could not be watched"
            if self._doubt is None:
                self._close_socket()
                for copy in copies():
                    copy.shutdown(socket.SHUT_WR)
                wait_until(lambda: all(map(has_ended, copies())))
        except OSError as error:
            self._doubt = f"a connection failed ({error.strerror})"
        if self._doubt is not None:
            raise LossError(f"records for {self._name} may be lost: {self._doubt}")
