"""Random steps that keep something, on skewed and disordered streams, against a plain loop."""

import collections
import os

import pytest

from harness import run, wait_for
from random_keeping import Job

SEEDS = range(*map(int, os.environ.get("STRUCTPIPE_KEEPING_SEEDS", "0:16").split(":")))


class Stint:
    """One daemon's share of a stream."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.producer, self.consumer = daemon.producer(), daemon.consumer()
        self.sent = 0

    def send(self, messages):
        for records in messages:
            self.producer.send(records.tobytes())
        self.sent += len(messages)
        self.daemon.wait_for_metric("messages_in_total", self.sent)

    def end(self, results, dropped):
        wait_for(lambda: self.daemon.status()["queues"]["held_messages"] == 0, "the results")
        dropped.update(self.daemon.status()["totals"]["records_dropped"])
        self.producer.close()
        self.daemon.terminate()

        def ended():
            exited = self.daemon.process.poll() is not None
            while self.consumer.poll(20):
                results.append(self.consumer.recv())
            return exited

        wait_for(ended, "the daemon to exit")
        assert self.daemon.wait() == 0, self.daemon.log


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_step_equals_a_plain_loop(serve, transform_file, seed):
    job = Job(seed)
    messages = job.messages()
    settings = [
        transform_file(job.code()),
        *job.settings(),
        "output.socket=push",
        f"engine.batch_size={job.pick('5KiB', '50KiB', '4MiB')}",
        f"engine.threads={job.pick(1, 3)}",
    ]
    cut = job.rng.integers(len(messages))
    results, dropped = [], collections.Counter()
    stint = Stint(serve(*settings))
    stint.send(messages[:cut])
    assert stint.daemon.command("reload").returncode == 0
    stint.send(messages[cut:])
    stint.end(results, dropped)

    expected = job.expected(messages)
    same = results == expected if job.keeps_messages else b"".join(results) == expected[0]
    assert same, f"{job.settings()}\n{job.code()}"
    assert +dropped == job.dropped


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize("seed", SEEDS[:4])
def test_a_random_step_compiles_for_the_gpu(transform_file, seed):
    job = Job(seed)
    result = run(
        "check", *(f"--set={key}" for key in [transform_file(job.code()), *job.settings()])
    )
    assert "GPU build  compiles" in result.stdout, result.stderr
