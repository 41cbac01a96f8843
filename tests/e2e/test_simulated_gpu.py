"""What the daemon does when a device misbehaves in ways that a real one cannot be asked to."""

import json
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness import BINARY, PATIENCE, SIMULATOR, kinematics, particles, run
from test_own_frames import Peer, mapped_regions, memfd, reference
from traffic import health, rejected

pytestmark = [pytest.mark.simulated, pytest.mark.usefixtures("simulator")]

SIMULATED = "engine.backend=simulated"
MIB = 1 << 20
# The loop launches and polls a small batch itself, and leaves a large one to the workers.
small_and_large = pytest.mark.parametrize("count", [10, 5000])


@pytest.fixture
def simulate(monkeypatch):
    def set_scenario(**keys):
        monkeypatch.setenv("STRUCTPIPE_SIMULATE", ",".join(f"{k}={v}" for k, v in keys.items()))

    return set_scenario


def batches_of(count):
    return f"engine.batch_size={particles(count).nbytes}"


def test_only_the_simulator_holds_the_simulator():
    for text in (b"STRUCTPIPE_SIMULATE", b"simulated device"):
        assert text in SIMULATOR.read_bytes()
        assert text not in Path(BINARY).read_bytes()
    command = [BINARY, "check", "--set", SIMULATED]
    refusal = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert refusal.returncode == 2
    assert "engine.backend" in refusal.stderr


@small_and_large
@pytest.mark.parametrize("lanes", ["engine.devices=0", "engine.devices=0,1"])
def test_batches_that_overtake_another_wait_for_it(start, simulate, folder, count, lanes):
    simulate(hang=1, until=folder / "go")
    daemon = start(SIMULATED, lanes, batches_of(count))
    producer, consumer = daemon.producer(), daemon.consumer()
    messages = [particles(count, seed) for seed in range(12)]
    for message in messages:
        producer.send(message)
    daemon.wait_for_metric("batches_total", 3)
    assert daemon.metrics()["batches_total"] < len(messages)
    (folder / "go").touch()
    for message in messages:
        assert consumer.recv() == kinematics(message)


@small_and_large
@pytest.mark.parametrize(
    ("mishap", "timeout", "cause"),
    [
        ("fault", "10s", "a simulated kernel faulted"),
        ("hang", "200ms", "no batch finished within transform.timeout"),
    ],
    ids=["fault", "hang"],
)
def test_a_client_is_told_of_a_failed_device_and_the_daemon_exits_1(
    start, simulate, count, mishap, timeout, cause
):
    simulate(**{mishap: 1})
    daemon = start(SIMULATED, "input.socket=router", f"transform.timeout={timeout}")
    client = daemon.producer()
    client.send(particles(count))
    status, payload = client.recv_multipart()
    assert (status[:7], payload) == (b"ERROR: ", b"")
    assert b"GPU" in status
    assert daemon.wait() == 1
    assert f"GPU 0 failed: {cause}" in daemon.log


def test_after_a_fault_on_two_devices_each_message_is_delivered_or_kept(start, simulate, folder):
    simulate(hang=8, until=folder / "go", fault=8)
    settings = ["engine.devices=0,1", "output.socket=push", f"rejects.directory={folder}/rejects"]
    daemon = start(SIMULATED, batches_of(2000), *settings)
    messages = [particles(2000, seed) for seed in range(30)]
    producer = daemon.producer()
    for message in messages:
        producer.send(message)
    daemon.wait_for_metric("messages_in_total", len(messages))
    (folder / "go").touch()
    # With no consumer yet the drain cannot end.
    daemon.wait_for_metric("batches_total", len(messages))
    assert health(daemon) == (503, "the GPU has failed\n")
    daemon.wait_for_metric(rejected("gpu_fault"), 1)

    consumer = daemon.consumer()
    assert daemon.wait() == 1
    kept = [path.read_bytes() for path in (folder / "rejects").iterdir()]
    expected = [kinematics(message) for message in messages if message.tobytes() not in kept]
    assert len(expected) == len(messages) - len(kept) < len(messages)
    assert [consumer.recv() for _ in expected] == expected


def test_run_leaves_no_file_after_a_fault(simulate, folder):
    simulate(fault=3)
    np.save(folder / "in.npy", particles(20_000))
    settings = f"--set={SIMULATED}", f"--set={batches_of(2000)}"
    result = run("run", *settings, folder / "in.npy", folder / "out.npy")
    assert result.returncode == 1
    assert "a simulated kernel faulted" in result.stderr
    assert [path.name for path in folder.iterdir()] == ["in.npy"]


def test_a_wrong_result_is_reported_and_the_stream_goes_on(start, simulate, transform_file):
    simulate(wrong=1)
    twice = """struct result { int value; };
        void transform(const int *in, struct result *out) { out->value = 2 * *in; }"""
    daemon = start(SIMULATED, transform_file(twice))
    assert daemon.roundtrip(struct.pack("<i", 21)) == struct.pack("<i", 43)
    daemon.wait_for_log("out.value is 43 on the GPU and 42 on the CPU")
    assert daemon.metrics()["verify_mismatches_total"] == 1
    assert daemon.roundtrip(struct.pack("<i", 21)) == struct.pack("<i", 42)


@pytest.mark.parametrize(
    "shortage", [{"memory": 0}, {"memory": 12 * MIB}, {"largest_pin": 0}], ids=str
)
def test_without_room_for_its_buffers_cuda_fails_and_auto_uses_the_cpu(start, simulate, shortage):
    simulate(**shortage)
    cause = "cannot allocate the GPU's streams and buffers: a simulated lack of memory"
    strict = start(SIMULATED, "engine.batch_size=1MiB", ready=False)
    assert strict.wait() == 1
    assert cause in strict.log

    # The first setting chooses the binary, and the second overrides it.
    lenient = start(SIMULATED, "engine.backend=auto", "engine.batch_size=1MiB")
    status = lenient.status()
    assert (status["backend"], status["fallback"]) == ("cpu", cause)
    assert lenient.roundtrip(particles(10)) == kinematics(particles(10))


def test_a_device_that_is_not_there_is_named(start):
    daemon = start(SIMULATED, "engine.devices=0,2", ready=False)
    assert daemon.wait() == 1
    assert "engine.devices names GPU 2, but the last one is 1" in daemon.log


def test_messages_are_staged_if_the_input_buffer_cannot_be_pinned(start, simulate):
    simulate(largest_pin=MIB)
    daemon = start(SIMULATED, "engine.batch_size=1MiB")
    if "san.so" in Path(f"/proc/{daemon.process.pid}/maps").read_text():
        pytest.skip("input.pinned_buffer steps aside for a sanitizer's allocator")
    assert "input.pinned_buffer is not used: cannot pin memory" in daemon.log
    assert daemon.roundtrip(particles(50_000)) == kinematics(particles(50_000))
    assert daemon.metrics()['stage_seconds_total{stage="copy_in"}'] > 0


def test_a_region_that_cannot_be_pinned_is_refused_and_a_smaller_one_works(start, simulate):
    simulate(largest_pin=MIB)
    daemon = start(SIMULATED, "engine.batch_size=1MiB", "input.socket=router")
    peer = Peer(daemon)
    with memfd(2 * MIB) as file:
        assert "cannot pin memory" in peer.command(file, command="attach")["error"]
    assert mapped_regions(daemon) == 0

    records = particles(5000)
    token, memory = peer.attach(MIB)
    memory[: records.nbytes] = records.tobytes()
    assert b"OK" in peer.ask(reference(token, 0, token, records.nbytes, len(records)), b"")
    assert memory[records.nbytes :].startswith(kinematics(records))


def test_run_stages_its_records_if_they_cannot_be_pinned(simulate):
    simulate(largest_pin=MIB)
    records = particles(50_000)
    settings = f"--set={SIMULATED}", "--set=engine.batch_size=1MiB"
    result = run("run", *settings, "-", "-", input=records.tobytes(), text=False)
    assert (result.returncode, result.stdout) == (0, kinematics(records))
    assert b"on simulated" in result.stderr


def test_bench_measures_the_stages_of_a_device():
    result = run("bench", "--json", "--no-sockets", "--seconds=0.02", "--set", SIMULATED)
    report = json.loads(result.stdout)
    assert (report["backend"], report["difference"]) == ("simulated", 0)
    for stage in ("pcie_upload", "kernel", "device_copy", "pcie_download", "engine_pinned"):
        assert report["stages"][stage]["records_per_second"] > 0
