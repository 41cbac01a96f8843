"""libstructpipe's request client, and the C examples. The driver compares every result."""

import shutil
import subprocess

import numpy as np
import pytest

from c_fixtures import FINGERPRINTS, ROUTER, built, curve_for, other_offsets
from c_fixtures import drive_fixture as drive_fixture
from c_fixtures import launch_fixture as launch_fixture
from harness import ROOT, kinematics, particles

RECORDS = particles(30_011)
WORK = {"records": RECORDS, "results": kinematics(RECORDS)}
MEMORY = {
    "sockets": {},
    "shared-input": {"shared_in": True},
    "shared": {"shared_in": True, "shared_out": True},
}
POINTS = np.random.default_rng(1).uniform(-1, 1, (50_003, 3)).astype("<f4")


def floats(*values):
    return np.array(values, "<f4")


@pytest.mark.parametrize("memory", MEMORY)
def test_results_come_in_order(serve, drive, memory):
    daemon = serve(ROUTER)
    settings = {"connect": daemon.inputs, "request_size": 200_000, **WORK, **MEMORY[memory]}
    for job in 0, 7_001:
        [status] = drive("client", job=job, **settings).reports()
        assert status["answered"] > 12
        assert status["by_reference"] == (0 if memory == "sockets" else status["answered"])


@pytest.mark.parametrize("memory", MEMORY)
def test_a_filter_with_parameters_over_two_daemons(serve, drive, memory):
    daemons = [serve(ROUTER, "transform.name=clip", "params.max=0.5 1 1") for _ in range(2)]
    client = drive(
        "client",
        connect=[daemon.inputs[0] for daemon in daemons],
        params=[["min", floats(9, 9, 9)], ["min", floats(-1, 0, -1)]],
        records=POINTS,
        results=POINTS[(POINTS[:, 0] <= 0.5) & (POINTS[:, 1] >= 0)],
        request_size=20_000,
        **MEMORY[memory],
    )
    for daemon in daemons:
        daemon.wait_for_metric("records_in_total", len(POINTS))
    assert all(status["answered"] for status in client.reports())


@pytest.mark.parametrize(
    "overrides",
    [
        ["input.payload_frame=0"],
        ["input.payload_frame=1", "input.params_frame=0"],
        ["input.payload_frame=3", "input.params_frame=4"],
        ["input.params_frame=3"],
        ["input.params_frame=9"],
        ["input.max_message=4KiB", "input.client_buffer=16KiB"],
    ],
    ids=" ".join,
)
def test_it_follows_the_daemons_settings(start, drive, overrides):
    daemon = start(ROUTER, "transform.name=clip", *overrides)
    work = {"records": POINTS, "results": POINTS[POINTS[:, 2] >= 0]}
    for memory in MEMORY.values():
        params = [["min", floats(-1, -1, 0)]]
        [status] = drive("client", connect=daemon.inputs, params=params, **work, **memory).reports()
        assert bool(status["by_reference"]) == bool(memory)


def test_no_records(start, drive):
    [status] = drive("client", connect=start(ROUTER).inputs, records=b"", results=b"").reports()
    assert status["answered"] == 0


@pytest.mark.parametrize("override", ["shared_memory.max_regions=0", "shared_memory.max_size=1MiB"])
def test_bytes_go_to_a_daemon_that_refuses_the_memory(start, drive, override):
    daemon = start(ROUTER, override)
    [status] = drive("client", connect=daemon.inputs, **WORK, **MEMORY["shared"]).reports()
    assert status["by_reference"] == 0
    assert override.split("=")[0] in status["problem"]


def test_other_layouts_are_refused(serve, drive):
    settings = {"connect": serve(ROUTER).inputs, **WORK}
    errors = drive("client", fingerprint=other_offsets(), **settings).failure()
    assert errors.startswith("EPROTO")
    assert f"{FINGERPRINTS['particle']}, not {other_offsets()}" in errors
    assert "records have 24 bytes, not 32" in drive("client", out_size=32, **settings).failure()


def test_a_daemon_with_another_transform_gets_no_work(start, drive):
    right, wrong = start(ROUTER), start(ROUTER, "transform.name=kepler")
    connect = wrong.inputs + right.inputs
    client = drive("client", connect=connect, fingerprint=FINGERPRINTS["particle"], **WORK)
    right.wait_for_metric("records_in_total", 20 * len(RECORDS))
    assert not client.reports()[0]["alive"]
    assert wrong.metrics()["records_in_total"] == 0


def test_bad_parameters_are_named(start, drive):
    settings = {"connect": start(ROUTER, "transform.name=clip").inputs, **WORK}
    errors = drive("client", params=[["mni", floats(0, 0, 0)]], **settings).failure()
    assert 'no parameter "mni"' in errors
    errors = drive("client", params=[["min", floats(0)]], **settings).failure()
    assert '"min" has 12 bytes, not 4' in errors


def test_curve(start, drive, folder):
    overrides, keys = curve_for("input", folder)
    daemon = start(ROUTER, "input.bind=tcp://127.0.0.1:*", *overrides)
    assert drive("client", connect=daemon.inputs, **keys, **WORK).reports()[0]["answered"]
    del keys["secret_key"]
    errors = drive("client", connect=daemon.inputs, timeout_ms=1500, **keys, **WORK).failure()
    assert "the handshake failed" in errors


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "EINVAL: the options name no endpoint"),
        ({"connect": ["nonsense"]}, 'EINVAL: cannot connect to "nonsense"'),
        ({"connect": ["inproc://a"], "server_key": "short"}, "curve.server_key is not 40"),
        ({"connect": ["inproc://a"], "max_attempts": -2}, "max_attempts cannot be -2"),
    ],
)
def test_bad_options(drive, settings, cause):
    assert cause in drive("client", **settings, **WORK).failure()


def test_the_client_examples(serve, launch):
    daemon = serve(ROUTER)
    assert "particle 2 is at x = 1\n" in launch("examples/client", *daemon.inputs).output()
    assert launch("examples/shared_memory", *daemon.inputs).output() == (
        "the last particle is at x = 249999.5\n3 of 3 requests went by reference\n"
    )


def test_the_stream_examples(serve, launch):
    daemon = serve("output.sequence=true")
    consumer = launch("examples/consume", daemon.outputs[0][1])
    launch("examples/produce", *daemon.inputs).output()
    daemon.settled(100_000)
    daemon.terminate()
    total = sum(range(100_000)) / 2
    assert consumer.output() == f"100000 records, 0 missing; x adds up to {total}\n"


@pytest.mark.parametrize(("compiler", "standard"), [("cc", "c99"), ("c++", "c++11")])
def test_the_header_is_standard(compiler, standard):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    flags = [f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    subprocess.run(
        [compiler, *flags, f"-I{ROOT}/proto", f"-I{ROOT}/examples", "-x", standard[:-2], "-"],
        input=b'#include "particle.h"\n',
        check=True,
    )


def test_only_the_public_functions_are_exported():
    command = ["nm", "--dynamic", "--defined-only", built("proto/libstructpipe.so.1")]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    names = [line.split()[2] for line in lines if line.split()[1] == "T"]
    header = (ROOT / "proto/structpipe.h").read_text()
    assert len(names) == header.count("\nSTRUCTPIPE_API ")
    assert all(f"{name}(" in header for name in names)
