"""A thread that owns sockets.

Python raises KeyboardInterrupt in the main thread alone, so it can never land between two frames
of a message or in the middle of the bookkeeping.
"""

import os
import queue
import threading
import weakref
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from ._errors import Error

# Seconds between a task's looks at whether it is cancelled.
TICK = 0.05
_IDLE_SECONDS = 0.25

Result = TypeVar("Result")


class Resource(Protocol):
    def idle(self) -> None:
        """Called now and then between tasks."""

    def close(self) -> None: ...


class CancelledError(Error):
    def __init__(self) -> None:
        super().__init__("closed while a call was waiting")


class Task:
    def __init__(self, work: Callable[["Task"], Any], closing: threading.Event) -> None:
        self.work: Callable[[Task], Any] | None = work
        self.abandoned = False
        self.running = threading.Lock()
        self.outcome: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
        self._closing = closing

    def check(self) -> None:
        """Raises once nobody waits for the result."""
        if self.abandoned or self._closing.is_set():
            raise CancelledError

    def _run(self) -> tuple[Any, BaseException | None]:
        work, self.work = self.work, None
        assert work is not None
        try:
            self.check()
            return work(self), None
        except Error as error:
            # The frames would keep the caller's arrays, and their shared memory, alive.
            return None, error.with_traceback(None)
        except BaseException as error:
            return None, error

    def run(self) -> None:
        with self.running:
            self.outcome.put(self._run())


def _serve(
    tasks: queue.SimpleQueue[Task | None], resource: Resource, ended: threading.Event
) -> None:
    try:
        while True:
            try:
                task = tasks.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                resource.idle()
                continue
            if task is None:
                return
            task.run()
            del task
    finally:
        ended.set()
        resource.close()


class Worker:
    """Runs tasks one at a time, for any thread. The resource is closed when the worker goes."""

    def __init__(self, resource: Resource) -> None:
        self._tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._closing = threading.Event()
        # Before Python 3.13, an interrupt inside Thread.is_alive can mark the thread as dead.
        self._ended = threading.Event()
        self._process = os.getpid()
        self._thread = threading.Thread(
            target=_serve, args=(self._tasks, resource, self._ended), name="structpipe", daemon=True
        )
        weakref.finalize(self, self._tasks.put, None).atexit = False
        self._thread.start()

    @property
    def closed(self) -> bool:
        return self._closing.is_set()

    def run(self, work: Callable[[Task], Result]) -> Result:
        if self._process != os.getpid():
            raise Error("this object was made before a fork: make another in this process")
        task = Task(work, self._closing)
        try:
            result, error = self._await(task)
        except BaseException:
            task.abandoned = True
            # The caller's arrays are its own again once the task has noticed.
            with task.running:
                raise
        if error is None:
            typed: Result = result
            return typed
        try:
            raise error
        finally:
            del error

    def _await(self, task: Task) -> tuple[Any, BaseException | None]:
        self._tasks.put(task)
        while not self._ended.is_set() or not task.outcome.empty():
            try:
                # With a time-out, because a signal that another thread takes does not wake this.
                return task.outcome.get(timeout=2 * TICK)
            except queue.Empty:
                continue
        raise Error("this object is closed")

    def close(self) -> None:
        self._closing.set()
        self._tasks.put(None)
        self._thread.join()
