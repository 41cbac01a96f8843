"""A client's connections to all of its daemons."""

import time
from collections.abc import Iterator

import zmq

from . import _sockets
from ._errors import LayoutError, UnansweredError
from ._layout import Greeting
from ._link import Link, Lost, Reply
from ._worker import TICK, Task

_MAX_IO_THREADS = 4


class Links:
    """Worker thread only, once made."""

    def __init__(self, endpoints: list[str], curve: _sockets.Curve | None) -> None:
        self._context: _sockets.Context = zmq.Context(min(len(endpoints), _MAX_IO_THREADS))
        try:
            self._links = [Link(self._context, endpoint, curve) for endpoint in endpoints]
        except BaseException:
            self._context.destroy(0)
            raise

    def __iter__(self) -> Iterator[Link]:
        return iter(self._links)

    def service(self, seconds: float) -> list[tuple[Link, Reply | Lost]]:
        """Waits that long at most for something to happen."""
        if seconds > 0:
            sources = [(source, zmq.POLLIN) for link in self for source in link.pollables()]
            if sources:
                zmq.zmq_poll(sources, round(seconds * 1000))
            else:
                time.sleep(seconds)
        return [(link, news) for link in self for news in link.service()]

    def idle(self) -> None:
        self.service(0)

    def close(self) -> None:
        for link in self:
            link.close()
        self._context.term()

    def greet(self, task: Task, timeout: float) -> Greeting:
        """The layouts, from the first daemon to give them."""
        greeting = self._await_greetings(task, timeout, 1)[0]
        self.check_agreement(greeting)
        return greeting

    def greet_all(self, task: Task, timeout: float) -> list[Greeting]:
        return self._await_greetings(task, timeout, len(self._links))

    def _await_greetings(self, task: Task, timeout: float, least: int) -> list[Greeting]:
        deadline = time.monotonic() + timeout
        self.service(0)
        while len(greetings := [link.greeting for link in self if link.greeting]) < least:
            task.check()
            if time.monotonic() >= deadline:
                raise self.unanswered(timeout)
            self.service(TICK)
        return greetings

    def check_agreement(self, expected: Greeting) -> None:
        for link in self:
            if link.greeting is not None and link.greeting.layouts != expected.layouts:
                raise LayoutError(
                    f"{link.endpoint} runs {link.greeting.description.name!r}, whose layouts "
                    f"differ from those of {expected.description.name!r}, which is also in use"
                )

    def unanswered(self, timeout: float) -> UnansweredError:
        states = "; ".join(f"{link.endpoint}: {link.state}" for link in self)
        return UnansweredError(f"no answer for {timeout:g} s from {states}")
