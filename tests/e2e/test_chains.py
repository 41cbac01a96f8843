"""Daemons that feed one another, and what their consumers make of it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zmq

from c_fixtures import drive_fixture as drive_fixture
from c_fixtures import launch_fixture as launch_fixture
from harness import PATIENCE, wait_for
from python_fixtures import POINT, ROUTER
from structpipe import Client, Consumer, LayoutError
from traffic import CLIP

PUSH = "output.socket=push"
COPY = "void transform(const float *in, float *out) { *out = *in; }"


def behind(start, first, *overrides):
    return start(f"input.connect={first.outputs[0][1]}", PUSH, *overrides)


@pytest.mark.parametrize("reader", ["python", "recv"])
def test_an_earlier_sequence_survives_a_filter_and_regrouping(
    start, transform_file, folder, reader
):
    first = start(transform_file(COPY), PUSH, "output.sequence=true")
    last = behind(start, first, CLIP)
    points = np.arange(36, dtype="<f4").reshape(3, 4, 3)
    points[0, 1] = points[1] = np.nan
    producer = first.producer()
    for message in points:
        producer.send(message)
    last.wait_for_metric("records_in_total", 12)
    first.terminate()
    if reader == "python":
        with Consumer(last.outputs[0][1], POINT, socket="pull", timeout=PATIENCE) as consumer:
            received = b"".join(records.tobytes() for records in consumer)
            assert consumer.missing_records == 0
    else:
        result = last.command("recv", folder / "out.raw")
        assert result.returncode == 0, result.stderr
        received = (folder / "out.raw").read_bytes()
    assert received == points[~np.isnan(points)].tobytes()


@pytest.mark.parametrize("library", ["python", "c"])
def test_a_client_notices_other_results_behind_a_proxy(
    start, transform_file, folder, drive, library
):
    asked = start(ROUTER, transform_file(COPY))
    working = start(ROUTER, transform_file(COPY.replace("float *out", "int *out"), "other.c"))
    front, endpoint = asked.socket(zmq.ROUTER), f"ipc://{folder}/front"
    front.bind(endpoint)
    backs = {True: asked.producer(), False: working.producer()}
    numbers = np.ones(4, "<f4")

    def call():
        if library == "c":
            return drive("client", connect=[endpoint], records=numbers, results=numbers).failure()
        with Client(endpoint) as client, pytest.raises(LayoutError) as caught:
            client.transform(numbers)
        return str(caught.value)

    def relay():
        if front.poll(10):
            frames = front.recv_multipart()
            back = backs[frames[-1] == b"\x89SPP\1\4\0\0"]
            back.send_multipart(frames)
            front.send_multipart(back.recv_multipart())
        return outcome.done()

    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(call)
        wait_for(relay, "the client to finish")
    assert "have another layout" in outcome.result()
