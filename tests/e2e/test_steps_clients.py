"""More results than records, and several kinds of them, as a daemon's peers meet them."""

import json
import struct

import numpy as np
import pytest
import zmq

from c_fixtures import ROUTER, own_frame
from c_fixtures import drive_fixture as drive_fixture
from c_fixtures import launch_fixture as launch_fixture
from harness import PATIENCE, run, wait_for
from step_fixtures import NUMBERS, PART, TREE, odd, split, tree
from step_fixtures import pipeline_fixture as pipeline_fixture
from structpipe import Client, LayoutError, shared_array
from test_own_frames import Peer, reference

SPLIT = "steps = split\n[step.split]\neach = PARTS"
ODD = "steps = split, odd\n[step.split]\neach = PARTS"
FINGERPRINT = 3
RECORDS = np.tile(NUMBERS, 10)
# Small limits cut a call into many requests.
LIMITS = "input.max_message=160000", "input.client_buffer=1MiB"


@pytest.mark.parametrize(
    ("text", "expected"),
    [(SPLIT, split(RECORDS)), (ODD, odd(split(RECORDS)))],
    ids=["each", "each-and-filter"],
)
def test_every_client_gets_all_results_in_order(serve, pipeline, drive, folder, text, expected):
    daemon = serve(ROUTER, *LIMITS, config=pipeline(text))
    with Client(daemon.inputs, timeout=PATIENCE) as client:
        assert (client.describe().form, client.describe().most_results) == ("steps", 3)
        np.testing.assert_array_equal(client.transform(RECORDS), expected)
        records = shared_array(len(RECORDS), "<i4")
        records[:] = RECORDS
        out = shared_array(3 * len(records), expected.dtype)
        np.testing.assert_array_equal(client.transform(records, out=out), expected)
        assert daemon.metrics()["shared_memory_regions"] == 2
        with pytest.raises(LayoutError, match=f"needs at least .{len(out)},"):
            client.transform(records, out=out[:-1])

    work = {"connect": daemon.inputs, "records": RECORDS, "results": expected, "most_results": 3}
    for shared in False, True:
        (report,) = drive(
            "client", **work, job=45_000, shared_in=shared, shared_out=shared
        ).reports()
        assert report["answered"] > 2
        assert (report["by_reference"] > 0) == shared

    RECORDS.tofile(folder / "in.raw")
    done = daemon.command("send", folder / "in.raw", "--output", folder / "out.npy")
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load(folder / "out.npy"), expected)


def test_a_client_that_expects_one_result_for_each_record_is_refused(start, pipeline, drive):
    daemon = start(ROUTER, config=pipeline(SPLIT))
    failure = drive("client", connect=daemon.inputs, records=NUMBERS, results=b"").failure()
    assert "it gives up to 3 results for a record" in failure

    peer = Peer(daemon)
    token, memory = peer.attach(4096)
    memory[:8] = NUMBERS[:2].tobytes()
    frame = reference(token, 0, token, 64, 2)
    assert "2 records may give 6 results, but the reference has room for 2" in peer.refusal(
        frame, b""
    )
    assert "has room for 5" in peer.refusal(frame + struct.pack("<Q", 5), b"")
    assert not any(memory[8:])
    reply = peer.ask(frame + struct.pack("<Q", 6), b"")
    assert reply == [reference(token, 0, token, 64, 6), b"OK", b""]
    np.testing.assert_array_equal(np.frombuffer(memory[64:112], PART), split(NUMBERS[:2]))


def test_daemons_with_other_counts_do_not_share_a_call(start, pipeline):
    config = pipeline(SPLIT)
    daemons = [start(ROUTER, f"step.split.each={each}", config=config) for each in (3, 2)]
    with (
        Client([daemon.inputs[0] for daemon in daemons], timeout=PATIENCE) as client,
        pytest.raises(LayoutError, match="whose layouts differ"),
    ):
        wait_for(lambda: client.transform(NUMBERS) is None, "both daemons to answer")


def test_each_output_has_the_fingerprint_and_announcement_of_its_own_records(
    start, pipeline, folder
):
    config = pipeline(TREE)
    layouts = json.loads(run("describe", "--json", "-c", config).stdout)

    def frame_of(layout):
        return own_frame(FINGERPRINT, "Q", int(layout["fingerprint"], 16))

    daemon = start("output.socket=push", config=config)
    expected = tree(NUMBERS)
    reply = daemon.roundtrip([frame_of(layouts["input"]), NUMBERS.tobytes()])
    assert reply == [
        frame_of(layouts["outputs"]["default"]["layout"]),
        expected["default"].tobytes(),
    ]

    done = daemon.command(
        "recv", "--output=late", f"--count={len(expected['late'])}", folder / "a.npy"
    )
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load(folder / "a.npy"), expected["late"], strict=True)

    with daemon.socket(zmq.PULL, f"ipc://{folder}/odd") as consumer:
        fingerprint, payload = consumer.recv_multipart(copy=False)
        layout = layouts["outputs"]["odd"]["layout"]
        assert (fingerprint.bytes, payload.bytes) == (frame_of(layout), expected["odd"].tobytes())
        assert payload.get("X-Structpipe").split()[1] == layout["fingerprint"]


def test_a_chained_daemon_takes_a_named_output(start, pipeline, folder):
    first = start("output.when_full=drop", "output.late.when_full=drop", config=pipeline(TREE))
    second = start(f"input.connect=ipc://{folder}/odd", config=pipeline("steps = copy, halve"))
    consumer = second.consumer()
    first.producer().send(NUMBERS)
    assert consumer.recv() == (tree(NUMBERS)["odd"] / 2).tobytes()
    assert "another layout" not in second.log
