"""Numbered messages for the tests of loss, and what those tests ask of a daemon."""

import contextlib
import re
import time
import urllib.error
from pathlib import Path

import numpy as np
import pytest

from harness import wait_for

CLIP = "transform.name=clip"
TCP = ("input.bind=tcp://127.0.0.1:*", "output.bind=tcp://127.0.0.1:*")
TRANSPORTS = {"tcp": TCP, "ipc": ()}
# With these, LARGE messages fill the buffers before a STALLED consumer well within FLOOD of them.
SMALL_QUEUES = ("output.queue=4", "output.buffer=256KiB")
STALLED = {"rcvhwm": 1, "rcvbuf": 65536}
LARGE = 8192
FLOOD = 150

every_kind = pytest.mark.parametrize("kind", ["pub", "push"])
every_policy = pytest.mark.parametrize("when_full", ["block", "drop"])
every_transport = pytest.mark.parametrize("transport", list(TRANSPORTS))


class Traffic:
    """Messages of `size` points for `clip`, which filters out every fourth."""

    def __init__(self, daemon, size=8, **options):
        self.daemon = daemon
        self.size = size
        self.kept = size - size // 4
        self.sent = 0
        self.producer = daemon.producer(**options)

    def points(self, number):
        points = np.zeros((self.size, 3), "<f4")
        points[:, 0] = number
        points[:, 1] = np.arange(self.size)
        points[3::4, 2] = np.nan
        return points

    def result(self, number):
        return np.delete(self.points(number), np.s_[3::4], axis=0).tobytes()

    def send(self, count=1, envelope=(), socket=None):
        for _ in range(count):
            payload = self.points(self.sent).tobytes()
            (socket or self.producer).send_multipart([*envelope, payload])
            self.sent += 1

    def number_of(self, payload):
        """Fails unless the payload is exactly one message's result."""
        number = int(np.frombuffer(payload, "<f4", 1)[0])
        assert payload == self.result(number)
        return number

    def attach(self, consumer, envelope=()):
        """Sends messages of no records until the consumer is being served."""

        def served():
            self.producer.send_multipart([*envelope, b""])
            return consumer.poll(20)

        wait_for(served, "the consumer to be served")
        return consumer

    def consumer(self, **options):
        return self.attach(self.daemon.consumer(**options))

    def receive(self, consumer, count):
        numbers = []
        while len(numbers) < count:
            if payload := consumer.recv_multipart()[-1]:
                numbers.append(self.number_of(payload))
        return numbers

    def receive_until_exit(self, consumer, pause=0.0):
        numbers = []

        def ended():
            exited = self.daemon.process.poll() is not None
            while consumer.poll(20):
                if payload := consumer.recv_multipart()[-1]:
                    numbers.append(self.number_of(payload))
                time.sleep(pause)
            return exited

        wait_for(ended, "the daemon to exit")
        return numbers

    def settled(self):
        counts = self.daemon.settled(self.sent * self.size)
        assert counts["filtered"] == self.sent * (self.size - self.kept)
        assert counts["held_records"] == 0
        return counts

    def wait_until_read(self):
        self.daemon.wait_for_metric("records_in_total", self.sent * self.size)


def dropped(reason):
    return f'records_dropped_total{{reason="{reason}"}}'


def rejected(reason):
    return f'messages_rejected_total{{reason="{reason}"}}'


def wait_for_peers(daemon, side, count):
    name = f'peers{{side="{side}"}}'
    wait_for(lambda: daemon.metrics()[name] == count, f"{count} peers on the {side}")


def final_counts(daemon):
    """Records in, out, filtered and dropped, from the log's last word."""
    pattern = r"stopped: (\d+) records in, (\d+) out, (\d+) filtered, (\d+) dropped"
    return tuple(map(int, daemon.wait_for_log(pattern).groups()))


def health(daemon):
    try:
        return 200, daemon.get("/healthz")
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def running_threads(daemon):
    """Of the loop's and ZeroMQ's."""
    for task in Path(f"/proc/{daemon.process.pid}/task").iterdir():
        with contextlib.suppress(OSError):  # It may have ended meanwhile.
            name, state = re.search(r"\((.*)\) (\w) ", (task / "stat").read_text()).groups()
            if state != "S" and (task.name == str(daemon.process.pid) or name.startswith("ZMQ")):
                yield name


def assert_asleep(daemon):
    """A thread that spins is runnable all the time, however busy the machine is."""
    asleep = []

    def mostly_asleep():
        asleep.append(not any(running_threads(daemon)))
        return sum(asleep[-20:]) >= 18

    wait_for(mostly_asleep, "the loop and ZeroMQ's threads to sleep")
