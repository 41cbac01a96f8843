"""One call of Client.transform: deals out its pieces, and puts their results in order."""

import time
from collections import deque
from typing import NamedTuple

import numpy as np

from . import _wire
from ._convert import Bytes
from ._errors import Error, LayoutError, RejectedError, UnansweredError
from ._layout import Greeting
from ._link import Link, Lost, Piece, Reply, Request
from ._links import Links
from ._shared import locate
from ._worker import TICK, Task

# Of input or results, whichever is larger: copies should stay in the cache, while a reference
# should keep the GPU's link busy for longer than Python takes to send the next.
_COPIED_BYTES = 1 << 20
_REFERENCED_BYTES = 16 << 20
# Requests in flight for each daemon.
_WINDOW = 8
# Bytes that the daemon may charge for a reply's other frames.
_REPLY_OVERHEAD = 16 << 10
# Pieces of a multiple of this many records all start as aligned as the first.
_ALIGNMENT = 16
# How long a failed call waits for the daemons to finish writing to its shared array.
_SETTLE_SECONDS = 1.0


class Limits(NamedTuple):
    timeout: float
    resend_after: float
    resends: int


class Call:
    """Worker thread only. source and target are whole records; target has room for all results."""

    def __init__(
        self,
        links: Links,
        limits: Limits,
        greeting: Greeting,
        source: Bytes,
        target: Bytes,
        parameters: list[bytes],
    ) -> None:
        self._links = links
        self._limits = limits
        self._greeting = greeting
        self._source, self._target = source, target
        self._in_size = greeting.description.input.itemsize
        self._out_size = greeting.description.output.itemsize
        self._most = greeting.description.most_results
        self._count = len(source) // self._in_size
        fingerprint = _wire.encode_number(_wire.Kind.FINGERPRINT, greeting.fingerprint)
        self._own_frames = [fingerprint, *parameters]
        self._out_frame = _wire.encode_number(_wire.Kind.FINGERPRINT, greeting.out_fingerprint)

        self._in_place = locate(source)
        self._out_place = locate(target) if self._in_place else None
        self._regions = [place.region for place in (self._in_place, self._out_place) if place]

        self._queue = deque([Piece(0, self._count, queued=True)] if self._count else [])
        # Results land where they would if none were filtered out, and then close ranks.
        self._landed: dict[int, tuple[int, int]] = {}  # start: stop, results
        self._in_order = 0  # Records of input.
        self._results = 0
        self._progress_at = time.monotonic()

    def run(self, task: Task) -> int:
        """Returns the number of results, which are at the start of target."""
        try:
            # An earlier call that failed may have left a daemon writing to these arrays.
            while self._is_being_written():
                self._wait(task)
            while self._in_order < self._count:
                self._links.check_agreement(self._greeting)
                self._deal()
                self._wait(task)
        except BaseException:
            self._abandon()
            raise
        return self._results

    def _is_being_written(self) -> bool:
        return any(
            request.target is not None and np.may_share_memory(request.target, array)
            for link in self._links
            for request in link.pending.values()
            for array in (self._source, self._target)
        )

    def _abandon(self) -> None:
        for link in self._links:
            for request in link.pending.values():
                request.piece.settled = True
        deadline = time.monotonic() + _SETTLE_SECONDS
        while self._is_being_written() and time.monotonic() < deadline:
            self._links.service(TICK)

    def _wait(self, task: Task) -> None:
        task.check()
        if time.monotonic() - self._progress_at >= self._limits.timeout:
            raise self._links.unanswered(self._limits.timeout)
        for link, news in self._links.service(TICK):
            if news.request.piece.settled:
                continue
            if isinstance(news, Lost) or news.status.startswith(_wire.STALE_TOKEN):
                self._resend(link, news.request.piece)
            else:
                self._accept(link, news)
        for link in self._links:
            if link.probe_if_silent(self._limits.resend_after):
                for request in link.pending.values():
                    if request.target is None and request.piece.sends <= self._limits.resends:
                        self._enqueue(request.piece)

    def _enqueue(self, piece: Piece) -> None:
        if not piece.queued and not piece.settled:
            piece.queued = True
            self._queue.appendleft(piece)

    def _resend(self, link: Link, piece: Piece) -> None:
        if any(each.piece is piece for other in self._links for each in other.pending.values()):
            return
        if piece.sends > self._limits.resends:
            raise UnansweredError(
                f"records {piece.start} to {piece.stop - 1} are unanswered after "
                f"{self._limits.resends} resends, the last try being {link.endpoint}"
            )
        self._enqueue(piece)

    def _deal(self) -> None:
        """Gives out pieces, the least busy daemon first, until all windows are full."""
        links = [link for link in self._links if link.ready and link.prepare(self._regions)]
        while links and self._queue:
            if self._queue[0].settled:
                self._queue.popleft()
                continue
            link = min(links, key=lambda each: (len(each.pending), each.used_at))
            if len(link.pending) >= _WINDOW or not self._send(link):
                links.remove(link)

    def _send(self, link: Link) -> bool:
        """Sends the start of the queue, unless the daemon has no room for its reply."""
        assert link.greeting is not None
        in_token = link.token(self._in_place.region) if self._in_place else None
        out_token = link.token(self._out_place.region) if self._out_place and in_token else None
        # The daemon counts memory: up to twice the results, and a filter's byte for each record.
        slot_size = self._most * self._out_size
        charge = 0 if out_token else 2 * (slot_size + self._greeting.filters)
        room = link.greeting.client_buffer

        most = (_REFERENCED_BYTES if out_token else _COPIED_BYTES) // max(
            slot_size, self._in_size if out_token or not in_token else 0
        )
        most = min(most, link.greeting.max_message // self._in_size)
        if charge:
            most = min(most, room // 4 // charge)
        most = most - most % _ALIGNMENT or max(most, 1)
        count = min(most, self._queue[0].stop - self._queue[0].start)
        owed = sum(request.reply_bytes for request in link.pending.values())
        reply_bytes = count * charge + _REPLY_OVERHEAD
        if owed and owed + reply_bytes > room:
            return False

        piece = self._take(count, alone=out_token is not None)
        if self._in_place is None or in_token is None:
            payload = self._source[piece.start * self._in_size : piece.stop * self._in_size]
            request = Request(piece, reply_bytes, None, None)
            link.send(request, self._own_frames, payload.data)
            return True
        in_offset = self._in_place.offset + piece.start * self._in_size
        reference = _wire.Reference(in_token, in_offset, _wire.NO_TOKEN, 0, count)
        target = None
        if self._out_place is not None and out_token is not None:
            out_offset = self._out_place.offset + piece.start * slot_size
            reference = reference._replace(out_token=out_token, out_offset=out_offset)
            if self._most > 1:
                reference = reference._replace(room=count * self._most)
            target = self._slots(piece.start * self._most, count * self._most)
        frames = [*self._own_frames, _wire.encode_reference(reference)]
        link.send(Request(piece, reply_bytes, reference, target), frames, b"")
        return True

    def _take(self, count: int, *, alone: bool) -> Piece:
        """alone means that no answer to an earlier send of these records may count."""
        piece = self._queue.popleft()
        piece.queued = False
        stop = piece.start + count
        if stop < piece.stop:
            self._enqueue(Piece(stop, piece.stop, piece.sends))
        if stop < piece.stop or alone:
            piece.settled = True
            piece = Piece(piece.start, stop, piece.sends)
        piece.sends += 1
        return piece

    def _slots(self, first: int, count: int) -> Bytes:
        return self._target[first * self._out_size : (first + count) * self._out_size]

    def _accept(self, link: Link, reply: Reply) -> None:
        piece = reply.request.piece
        if reply.status != b"OK":
            cause = reply.status.decode(errors="replace").removeprefix("ERROR: ")
            raise RejectedError(
                f"{link.endpoint} rejected records {piece.start} to {piece.stop - 1}: {cause}"
            )
        # A proxy, or a quick restart, can put another daemon behind the same connection.
        if self._out_frame not in reply.own_frames:
            raise LayoutError(f"the results of {link.endpoint} have another layout than it gave")
        if reply.request.target is None:
            results, rest = divmod(len(reply.payload), self._out_size)
        else:
            reference = next(filter(None, map(_wire.decode_reference, reply.own_frames)), None)
            results, rest = (reference.records, 0) if reference else (0, 1)
        sent = piece.stop - piece.start
        most = sent * self._most
        if rest or results > most or (results < most and not self._greeting.filters):
            raise Error(f"{link.endpoint} gave a malformed reply to {sent} records")
        if reply.request.target is None:
            slots = self._slots(piece.start * self._most, results)
            slots[:] = np.frombuffer(reply.payload, np.uint8)

        piece.settled = True
        self._progress_at = time.monotonic()
        self._landed[piece.start] = piece.stop, results
        while self._in_order in self._landed:
            stop, results = self._landed.pop(self._in_order)
            landed = self._in_order * self._most
            if self._results != landed:
                self._slots(self._results, results)[:] = self._slots(landed, results)
            self._in_order = stop
            self._results += results
