"""The client's connection to one daemon, and the requests that it has not answered."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import zmq

from . import _sockets, _wire
from ._control import Control
from ._convert import Bytes
from ._layout import Greeting, parse_greeting
from ._shared import Region

_UNREACHED = "it cannot be reached"
_RECONNECT_SECONDS = 0.05
_LAYOUT_REQUEST = _wire.encode(_wire.Kind.LAYOUT_REQUEST)


@dataclass
class Piece:
    """A run of a call's records. Several daemons may hold it, and the first answer counts."""

    start: int
    stop: int
    sends: int = 0
    queued: bool = False
    settled: bool = False  # Answered, replaced by other pieces, or of a call that is over.


class Request(NamedTuple):
    piece: Piece
    reply_bytes: int  # At most, of input.client_buffer.
    reference: _wire.Reference | None
    target: Bytes | None  # Shared memory that the daemon may write until it answers or dies.


class Reply(NamedTuple):
    request: Request
    status: bytes
    own_frames: list[bytes]
    payload: memoryview


class Lost(NamedTuple):
    """A request that will never be answered."""

    request: Request


def _handshake_problem(event: int) -> str:
    may_be_its_type = event != zmq.EVENT_HANDSHAKE_FAILED_AUTH
    hint = "; a client needs a daemon with input.socket = router" if may_be_its_type else ""
    return _sockets.HANDSHAKE_PROBLEMS[event] + hint


class Link:
    """Worker thread only."""

    def __init__(
        self, context: _sockets.Context, endpoint: str, curve: _sockets.Curve | None
    ) -> None:
        self.endpoint = endpoint
        self.greeting: Greeting | None = None
        self.pending: dict[int, Request] = {}  # By tag.
        self.used_at = 0.0
        self._context = context
        self._curve = curve
        self._tags = itertools.count()
        self._control: Control | None = None
        self._may_share = True
        self._problem = _UNREACHED
        self._reopen_at = 0.0
        self._waiting_since = 0.0
        self._open()

    def _open(self) -> None:
        self._connected = False
        self._probing = False  # A layout request is unanswered.
        self._socket = _sockets.create(self._context, zmq.DEALER, self._curve)
        # The window is what bounds the queue.
        self._socket.set(zmq.SNDHWM, 0)
        self._socket.set(zmq.RECONNECT_IVL, int(_RECONNECT_SECONDS * 1000))
        events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        self._monitor = _sockets.Monitor(self._socket, events)
        _sockets.attach(self._socket, self.endpoint)

    def _hang_up(self) -> None:
        self._monitor.close()
        self._socket.close()
        self._connected = False
        self.greeting = None

    def close(self) -> None:
        self._hang_up()
        if self._control is not None:
            self._control.close()

    @property
    def ready(self) -> bool:
        return self.greeting is not None and not self._probing

    @property
    def state(self) -> str:
        """Why no results come from it, for an error message."""
        if any(request.target is not None for request in self.pending.values()):
            return "it is silent, and may still write to the shared array, so nothing was resent"
        return "it is connected but silent" if self._connected else self._problem

    def pollables(self) -> Iterator[_sockets.Socket | int]:
        if not self._socket.closed:
            yield self._socket
            yield self._monitor.socket
        if self._control is not None and not self._control.closed:
            yield self._control.socket.fileno()

    def prepare(self, regions: Sequence[Region]) -> bool:
        """Works towards attaching the regions, and tells whether token() has its final answers."""
        assert self.greeting is not None
        if not regions or self.greeting.control is None or not self._may_share:
            return True
        if self._control is None:
            self._control = Control(self.greeting.control, self.greeting.instance)
        return all(self._control.prepare(region) for region in regions)

    def token(self, region: Region) -> bytes | None:
        control = self._control
        if control is None or self.greeting is None or control.instance != self.greeting.instance:
            return None
        return control.token(region)

    def send(self, request: Request, own_frames: list[bytes], payload: memoryview | bytes) -> None:
        assert self.greeting is not None
        tag = next(self._tags)
        own = [*own_frames, _wire.encode_number(_wire.Kind.TAG, tag)]
        position, params = self.greeting.payload_frame, self.greeting.params_frame
        padding = [b""] * (params + 1) if position is None and params is not None else []
        frames = _wire.arrange(padding, own, payload, position)
        self._socket.send_multipart([b"", *frames], copy=False)
        self.used_at = time.monotonic()
        if not self.pending:
            self._waiting_since = self.used_at
        self.pending[tag] = request

    def probe_if_silent(self, seconds: float) -> bool:
        """A silent daemon gets no more work until it has answered a layout request."""
        waiting = self._connected and (self.pending or self._probing)
        if not waiting or time.monotonic() - self._waiting_since < seconds:
            return False
        self._probe()
        return True

    def _probe(self) -> None:
        self._socket.send_multipart([b"", _LAYOUT_REQUEST, _LAYOUT_REQUEST])
        self._probing = True
        self._waiting_since = time.monotonic()

    def service(self) -> list[Reply | Lost]:
        """Deals with whatever has happened, without waiting."""
        news: list[Reply | Lost] = []
        if self._socket.closed and time.monotonic() >= self._reopen_at:
            self._open()
        if not self._socket.closed:
            self._read_events(news)
        while self._connected and _sockets.readable(self._socket):
            self._read_reply(self._socket.recv_multipart(copy=False), news)
        if self._control is not None:
            self._service_control(self._control, news)
        return news

    def _lose(self, news: list[Reply | Lost], *, writers: bool) -> None:
        for tag, request in list(self.pending.items()):
            if (request.target is not None) == writers:
                news.append(Lost(self.pending.pop(tag)))

    def _read_events(self, news: list[Reply | Lost]) -> None:
        for event, _ in self._monitor.events():
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self._connected = True
                self._problem = "it closed the connection and has not come back"
                self._probe()
            elif event == zmq.EVENT_DISCONNECTED:
                # Of a wrong socket type, libzmq reports only this if our side notices first.
                if self._problem == _UNREACHED:
                    self._problem = _handshake_problem(zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL)
                self._start_over(news)
                return
            else:
                self._problem = _handshake_problem(event)

    def _start_over(self, news: list[Reply | Lost]) -> None:
        """A new socket, so that nothing queued for one daemon reaches the next."""
        self._hang_up()
        self._reopen_at = time.monotonic() + _RECONNECT_SECONDS
        self._lose(news, writers=False)

    def _read_reply(self, frames: Sequence[zmq.Frame], news: list[Reply | Lost]) -> None:
        self._waiting_since = time.monotonic()
        if self.greeting is not None and frames[1:2] and frames[1].buffer != _LAYOUT_REQUEST:
            position = self.greeting.payload_frame
            status = len(frames) - 2 if position is None else 1 + position
            own = [frame.bytes for frame in (*frames[:status], *frames[status + 2 :])]
            tag = _wire.decode_number(_wire.Kind.TAG, own[-1]) if own else None
            if tag is not None:
                if (request := self.pending.pop(tag, None)) is not None:
                    reply = Reply(request, frames[status].bytes, own, frames[status + 1].buffer)
                    self._note_stale_tokens(reply)
                    news.append(reply)
                return
        if self._probing:
            self._read_greeting([frame.bytes for frame in frames[-2:]], news)

    def _read_greeting(self, frames: list[bytes], news: list[Reply | Lost]) -> None:
        try:
            self.greeting = parse_greeting(frames)
        except ValueError as error:
            self._problem = str(error)
            self._start_over(news)
            return
        self._probing = False
        self._may_share = True
        # Replies keep their order, so what is unanswered by now was dropped.
        self._lose(news, writers=False)

    def _note_stale_tokens(self, reply: Reply) -> None:
        reference = reply.request.reference
        if reference and self._control and reply.status.startswith(_wire.STALE_TOKEN):
            self._control.forget(reference.in_token)
            self._control.forget(reference.out_token)

    def _service_control(self, control: Control, news: list[Reply | Lost]) -> None:
        control.service()
        replaced = self.greeting is not None and self.greeting.instance != control.instance
        if replaced and all(request.target is None for request in self.pending.values()):
            control.close()
        if control.closed:
            self._control = None
            self._may_share = control.has_attached or replaced
            self._lose(news, writers=True)
