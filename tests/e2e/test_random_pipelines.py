"""Random pipelines, on streams cut at random, against the same job done on whole arrays."""

import os

import numpy as np
import pytest
import zmq

from harness import run
from random_pipeline import Pipeline

SEEDS = range(*map(int, os.environ.get("STRUCTPIPE_PIPELINE_SEEDS", "0:10").split(":")))


def outputs_of(pipeline, folder):
    for index, tap in enumerate(pipeline.taps):
        section = f"output.o{index}" if index else "output"
        yield from (f"{section}.from={tap}", f"{section}.bind=ipc://{folder}/o{index}")
        yield f"{section}.socket=push"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_pipeline_equals_a_plain_computation(serve, transform_file, folder, seed):
    pipeline = Pipeline(seed)
    payloads, params = pipeline.messages()
    daemon = serve(
        transform_file(pipeline.code()),
        *pipeline.settings(),
        *outputs_of(pipeline, folder),
        "input.params_frame=0",
        f"engine.batch_size={pipeline.pick('20KiB', '300KiB', '4MiB')}",
        f"engine.devices={pipeline.pick('0', '0,0')}",
        f"engine.transfer={pipeline.pick('copy', 'mapped')}",
        "engine.threads=3",
    )
    count = len(pipeline.taps)
    consumers = [daemon.socket(zmq.PULL, f"ipc://{folder}/o{index}") for index in range(count)]
    producer = daemon.producer()
    for payload, value in zip(payloads, params, strict=True):
        producer.send_multipart([b"" if value is None else np.uint32(value).tobytes(), payload])
    expected = pipeline.expected(payloads, params)
    for number in range(len(payloads)):
        for tap, consumer in zip(pipeline.taps, consumers, strict=True):
            same = consumer.recv_multipart()[1] == expected[tap][number]
            assert same, f"message {number} of {tap}:\n{pipeline.settings()}\n{pipeline.code()}"
    assert daemon.metrics()["verify_mismatches_total"] == 0


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_a_restart_with_other_steps_on_the_cpu_changes_nothing(serve, transform_file, folder, seed):
    pipeline = Pipeline(seed)
    payloads, _ = pipeline.messages()
    expected = pipeline.expected(payloads, [None] * len(payloads))
    settings = [transform_file(pipeline.code()), *pipeline.settings()]
    names = settings[1].removeprefix("transform.steps=").replace(",", " ").split()
    settings += [*outputs_of(pipeline, folder), f"state.file={folder}/state"]
    cut = pipeline.rng.integers(len(payloads))
    for numbers in range(cut), range(cut, len(payloads)):
        places = (f"step.{name}.backend={pipeline.pick('auto', 'cpu')}" for name in names)
        daemon = serve(*settings, *places)
        producer = daemon.producer()
        for number in numbers:
            producer.send(payloads[number])
        consumers = [
            daemon.socket(zmq.PULL, f"ipc://{folder}/o{index}")
            for index in range(len(pipeline.taps))
        ]
        for number in numbers:
            for tap, consumer in zip(pipeline.taps, consumers, strict=True):
                same = consumer.recv() == expected[tap][number]
                assert same, f"message {number} of {tap}:\n{daemon.arguments}\n{pipeline.code()}"
        producer.close()
        daemon.terminate()
        assert daemon.wait() == 0, daemon.log
        for consumer in consumers:
            consumer.close()


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize("seed", SEEDS[:4])
def test_a_random_pipeline_compiles_for_the_gpu(transform_file, folder, seed):
    pipeline = Pipeline(seed)
    keys = [transform_file(pipeline.code()), *pipeline.settings(), *outputs_of(pipeline, folder)]
    result = run("check", *(f"--set={key}" for key in keys))
    assert "GPU build  compiles" in result.stdout, result.stderr
