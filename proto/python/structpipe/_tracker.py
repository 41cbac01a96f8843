"""The consumer's side of sequence frames: tells what is missing."""

from ._wire import Position


class Tracker:
    def __init__(self) -> None:
        self.missing_records = 0
        self.earlier_records = 0
        self._run: int | None = None
        self._expected: dict[int, tuple[int, int]] = {}  # stream: messages, records
        self._open: set[int] = set()

    @property
    def ended(self) -> bool:
        """Whether some stream has been seen, and all that were have ended."""
        return self._run is not None and not self._open

    def note(self, position: Position, records: int) -> str | None:
        """Says what is wrong, if anything. records is how many came in the frame's message."""
        problem = None
        if position.run != self._run:
            if self._open:
                problem = "the daemon restarted without ending its stream, so records may be lost"
            self._run, self._expected, self._open = position.run, {}, set()

        if position.stream not in self._expected:
            self.earlier_records += position.records
        else:
            messages, before = self._expected[position.stream]
            # Only messages tell a gap: a later daemon may have filtered or regrouped the records.
            if position.messages < messages:
                return f"message {position.messages} came again or out of order"
            if position.messages > messages:
                lost = max(position.records - before, 0)
                self.missing_records += lost
                problem = f"{lost} records in {position.messages - messages} messages are missing"

        (self._open.discard if position.end else self._open.add)(position.stream)
        messages = position.messages + (not position.end)
        self._expected[position.stream] = messages, position.records + records
        return problem
