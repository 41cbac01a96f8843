"""The consumer of a daemon's pub or push output."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import zmq
from numpy.typing import DTypeLike, NDArray

from . import _sockets, _wire
from ._errors import Error, LayoutError, LossError, UnansweredError
from ._layout import fingerprint
from ._tracker import Tracker

_QUEUE = 64
_POLL_SECONDS = 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class Message:
    records: NDArray[Any]
    frames: tuple[bytes, ...]  # The sender's other frames, such as a topic.


class Consumer:
    """Yields the records of each message as an array of dtype, until the stream ends.

    With `output.sequence = true` the daemon marks the end, and a gap raises LossError; the consumer
    can go on after that, and loses nothing by it. Turn check_sequence off where several consumers
    share a push output. timeout is the seconds to wait for a message, and payload_frame is the
    daemon's input.payload_frame, None for the last. For one thread at a time.
    """

    def __init__(
        self,
        endpoint: str,
        dtype: DTypeLike,
        *,
        socket: Literal["sub", "pull"] = "sub",
        topics: str | bytes | Sequence[str | bytes] = (),
        bind: bool = False,
        payload_frame: int | None = None,
        check_sequence: bool = True,
        timeout: float | None = None,
        curve: _sockets.Curve | None = None,
    ) -> None:
        prefixes = [topics] if isinstance(topics, str | bytes) else list(topics)
        if socket not in ("sub", "pull"):
            raise ValueError(f"socket must be 'sub' or 'pull', not {socket!r}")
        if prefixes and socket != "sub":
            raise ValueError("only a sub socket can choose topics")
        self._endpoint = endpoint
        self._dtype = np.dtype(dtype)
        self._fingerprint = fingerprint(self._dtype)
        self._payload_frame = _sockets.check_position(payload_frame)
        self._check_sequence = check_sequence
        self._timeout = math.inf if timeout is None else _sockets.check_timeout("timeout", timeout)
        self._tracker = Tracker()
        self._held: Message | None = None
        self._ended = False

        context: _sockets.Context = zmq.Context.instance()
        self._socket = _sockets.create(context, zmq.SUB if socket == "sub" else zmq.PULL, curve)
        try:
            self._socket.set(zmq.RCVHWM, _QUEUE)
            if socket == "sub":
                self._socket.set(zmq.SNDHWM, 0)  # A limit would drop subscriptions.
                for prefix in prefixes or [b""]:
                    self._socket.subscribe(prefix)
            _sockets.attach(self._socket, endpoint, bind=bind)
        except BaseException:
            self._socket.close()
            raise

    @property
    def missing_records(self) -> int:
        """The records in all gaps so far."""
        return self._tracker.missing_records

    @property
    def earlier_records(self) -> int:
        """The records that were sent before this consumer joined."""
        return self._tracker.earlier_records

    def receive(self) -> Message | None:
        """The next message, or None at the end. A further call waits for the daemon's next run."""
        if self._socket.closed:
            raise Error("this object is closed")
        while self._held is None and not self._ended:
            self._take(self._read())
        message, self._held, self._ended = self._held, None, False
        return message

    def _read(self) -> list[zmq.Frame]:
        # What an interrupt left of a message.
        while self._socket.get(zmq.RCVMORE):
            self._socket.recv(copy=False)
        deadline = time.monotonic() + self._timeout
        while not _sockets.readable(self._socket):
            left = deadline - time.monotonic()
            if left <= 0:
                raise UnansweredError(f"no message for {self._timeout:g} s from {self._endpoint}")
            self._socket.poll(math.ceil(min(left, _POLL_SECONDS) * 1000))
        return self._socket.recv_multipart(copy=False)

    def _take(self, frames: list[zmq.Frame]) -> None:
        index = len(frames) - 1 if self._payload_frame is None else self._payload_frame
        # A message too short for a payload may have got its number at that position.
        if self._payload_frame == len(frames) - 1 and _wire.decode_position(frames[-1].bytes):
            index = len(frames)
        payload = frames.pop(index).buffer if index < len(frames) else memoryview(b"")
        others = [frame.bytes for frame in frames]
        for frame in others:
            found = _wire.decode_number(_wire.Kind.FINGERPRINT, frame)
            if found not in (None, self._fingerprint):
                raise LayoutError(
                    f"the records have the fingerprint {found:016x}, but {self._dtype} has "
                    f"{self._fingerprint:016x}"
                )
        if len(payload) % self._dtype.itemsize:
            raise LayoutError(
                f"a payload of {len(payload)} bytes is not a whole number of "
                f"{self._dtype.itemsize}-byte records"
            )
        # Small frames arrive unaligned, and would keep a whole receive buffer alive.
        records = np.frombuffer(np.frombuffer(payload, np.uint8).copy(), self._dtype)

        # After a chain of daemons, the last frame is the nearest daemon's.
        position = next(filter(None, map(_wire.decode_position, reversed(others))), None)
        if position is None or not position.end:
            theirs = tuple(frame for frame in others if not frame.startswith(_wire.MAGIC))
            self._held = Message(records=records, frames=theirs)
        if position is not None:
            problem = self._tracker.note(position, len(records))
            self._ended = self._tracker.ended
            if problem and self._check_sequence:
                raise LossError(f"{self._endpoint}: {problem}")

    def __iter__(self) -> "Consumer":
        return self

    def __next__(self) -> NDArray[Any]:
        message = self.receive()
        if message is None:
            raise StopIteration
        return message.records

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> "Consumer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
