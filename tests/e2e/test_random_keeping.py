"""Random steps that keep something, on skewed and disordered streams, against a plain loop."""

import collections
import os

import pytest

import state_format
from harness import run
from random_keeping import Job
from stint import Stint

SEEDS = range(*map(int, os.environ.get("STRUCTPIPE_KEEPING_SEEDS", "0:10").split(":")))


def settings_of(job, transform_file):
    return [
        transform_file(job.code()),
        *job.settings(),
        "output.socket=push",
        f"engine.batch_size={job.pick('5KiB', '50KiB', '4MiB')}",
        f"engine.threads={job.pick(1, 3)}",
    ]


def check(job, messages, results, stints):
    expected = job.expected(messages)
    same = results == expected if job.keeps_messages else b"".join(results) == expected[0]
    assert same, f"{job.settings()}\n{job.code()}"
    dropped = (collections.Counter(stint.dropped) for stint in stints)
    assert sum(dropped, collections.Counter()) == job.dropped


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_step_equals_a_plain_loop(serve, transform_file, seed):
    job = Job(seed)
    messages = job.messages()
    stint = Stint(serve(*settings_of(job, transform_file)))
    cut = job.rng.integers(len(messages))
    stint.send(messages[:cut])
    assert stint.daemon.command("reload").returncode == 0
    check(job, messages, stint.send(messages[cut:]).end(), [stint])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_restart_on_either_back_end_changes_nothing(start, backend, transform_file, folder, seed):
    job = Job(seed)
    messages = job.messages()
    cut = job.rng.integers(len(messages))
    saving = [f"state.file={folder}/state", f"state.interval={job.pick('0s', '20ms')}"]
    backends = job.pick((backend, backend), (backend, "cpu"), ("cpu", backend))
    results, stints = [], []
    for name, share in zip(backends, (messages[:cut], messages[cut:]), strict=True):
        daemon = start(f"engine.backend={name}", *settings_of(job, transform_file), *saving)
        stints.append(Stint(daemon))
        results += stints[-1].send(share).end()
    if not job.keeps_messages:
        results.append(job.held_back(state_format.read(folder / "state")))
    check(job, messages, results, stints)


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize("seed", SEEDS[:4])
def test_a_random_step_compiles_for_the_gpu(transform_file, seed):
    job = Job(seed)
    result = run(
        "check", *(f"--set={key}" for key in [transform_file(job.code()), *job.settings()])
    )
    assert "GPU build  compiles" in result.stdout, result.stderr
