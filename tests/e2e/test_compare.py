"""The socket comparison catches what it claims to. How large its figures are is not judged here."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD, PATIENCE, ROOT

LOAD = BUILD / "tests/bench/sockets/load"

pytestmark = pytest.mark.skipif(not LOAD.exists(), reason="needs the binary's build folder")


def execute(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)


def load(daemon, *options):
    endpoints = f"--to={daemon.inputs[0]}", f"--from={daemon.outputs[0][1]}"
    return execute(LOAD, *endpoints, "--records=64", "--warm-up=0", "--seconds=0.3", *options)


def test_every_contender_is_measured_and_checked(folder):
    result = execute(
        sys.executable,
        ROOT / "tests/bench/sockets/compare.py",
        *(f"--build={BUILD}", f"--json={folder}/run.json", "--no-gpu", "--rows=small"),
        *("--repeats=1", "--seconds=0.05"),
    )
    assert result.returncode == 0, result.stdout + result.stderr
    (row,) = json.loads((folder / "run.json").read_text())["rows"]
    assert set(row["medians"]) == {"structpipe", "numpy", "relay"}
    assert all(0 < m["records_checked"] <= m["records"] for m in row["medians"].values())


def test_a_wrong_result_fails(start, transform_file):
    source = (ROOT / "kernels/transforms/kinematics.c").read_text().replace("0.5 *", "0.51 *")
    result = load(start("output.socket=push", transform_file(source)))
    assert result.returncode == 1
    assert "of a result is wrong" in result.stderr


# Its second thread spends 1 s of CPU time at the start, and then 10 ms on each message.
CONTENDER = """
import sys, threading, time, numpy, zmq
from harness import PARTICLE, kinematics

def spend(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass

def serve():
    source, sink = (zmq.Context.instance().socket(kind) for kind in (zmq.PULL, zmq.PUSH))
    source.bind(sys.argv[1]), sink.bind(sys.argv[2])
    spend(1)
    print("ready", flush=True)
    while True:
        records = numpy.frombuffer(source.recv(), PARTICLE)
        spend(0.01)
        sink.send(kinematics(records))

threading.Thread(target=serve).start()
"""


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="needs scheduler statistics")
def test_cpu_time_is_that_of_the_measured_messages(folder):
    """They cost a known CPU time however busy the machine is, and earlier work must not count."""
    source, sink = f"ipc://{folder}/in", f"ipc://{folder}/out"
    command = [sys.executable, "-c", CONTENDER, source, sink]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parent) as contender:
        try:
            assert contender.stdout.readline() == b"ready\n"
            result = execute(
                *(LOAD, f"--to={source}", f"--from={sink}", f"--contender={contender.pid}"),
                *("--records=4096", "--warm-up=0", "--messages=30"),
            )
        finally:
            contender.kill()
    assert result.returncode == 0, result.stderr
    sample = json.loads(result.stdout)
    assert 0.29 < sample["cores"] * sample["seconds"] < 0.6
    assert 0.29 < sample["thread_running"] * sample["profile_seconds"] < 0.6
    assert sample["load_thread_running"] > 0
