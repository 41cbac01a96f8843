"""The producer for a daemon's pull or sub input."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _convert, _layout, _sockets, _wire
from ._outlet import Outlet
from ._worker import Task, Worker


class Producer:
    """Streams arrays as records of dtype. Only close() tells that they arrived.

    A push socket deals messages out among the endpoints; a pub socket gives them to all that have
    subscribed. With fingerprint, a daemon whose layout differs rejects the records instead of
    misreading them. payload_frame is the daemon's input.payload_frame, None for the last.
    timeout is the seconds that one message, or the close, may wait.
    """

    def __init__(
        self,
        endpoints: str | Sequence[str],
        dtype: DTypeLike,
        *,
        socket: Literal["push", "pub"] = "push",
        bind: bool = False,
        fingerprint: bool = False,
        payload_frame: int | None = None,
        message_size: int = 1 << 20,
        timeout: float = 30.0,
        curve: _sockets.Curve | None = None,
    ) -> None:
        if socket not in ("push", "pub"):
            raise ValueError(f"socket must be 'push' or 'pub', not {socket!r}")
        if message_size < 1:
            raise ValueError(f"message_size must be 1 byte or more, not {message_size!r}")
        self._dtype = np.dtype(dtype)
        frame = _wire.encode_number(_wire.Kind.FINGERPRINT, _layout.fingerprint(self._dtype))
        self._own_frames = [frame] if fingerprint else []
        self._payload_frame = _sockets.check_position(payload_frame)
        self._step = max(1, message_size // self._dtype.itemsize) * self._dtype.itemsize
        self._timeout = _sockets.check_timeout("timeout", timeout)
        self._outlet = Outlet(_sockets.endpoint_list(endpoints), socket == "pub", bind, curve)
        self._worker = Worker(self._outlet)

    def send(
        self, records: ArrayLike, *, topic: str | bytes | None = None, frames: Sequence[bytes] = ()
    ) -> None:
        """Queues a copy of the records, converted as by Client.transform.

        They go as messages of at most message_size bytes, each after the topic and the frames.
        """
        leading = [bytes(memoryview(frame)) for frame in frames]
        if topic is not None:
            leading.insert(0, topic.encode() if isinstance(topic, str) else topic)
        data = _convert.pack(records, self._dtype)

        def send_all(task: Task) -> None:
            for start in range(0, max(len(data), 1), self._step):
                task.check()
                payload = data[start : start + self._step].tobytes()
                message = _wire.arrange(leading, self._own_frames, payload, self._payload_frame)
                self._outlet.send(message, task, self._timeout)

        self._worker.run(send_all)

    def close(self) -> None:
        """Waits until the daemons have read everything, or raises LossError."""
        try:
            if not self._worker.closed:
                self._worker.run(lambda task: self._outlet.deliver(task, self._timeout))
        finally:
            self._worker.close()

    def __enter__(self) -> "Producer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
