"""The socket comparison catches what it claims to. How large its figures are is not judged here."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD, PATIENCE, ROOT, wait_for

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


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="needs scheduler statistics")
def test_the_only_working_thread_accounts_for_the_cpu_clock(start, folder):
    """It is not the first thread, and its work from before the measurement must not count."""
    spinner = (
        "import pathlib, sys, threading, time\n"
        "def spin():\n"
        "    while time.thread_time() < 0.3: pass\n"
        "    pathlib.Path(sys.argv[1]).touch()\n"
        "    while True: pass\n"
        "threading.Thread(target=spin).start()\n"
    )
    daemon = start("output.socket=push")
    with subprocess.Popen([sys.executable, "-c", spinner, folder / "warm"]) as process:
        try:
            wait_for((folder / "warm").exists, "the spinner")
            result = load(daemon, f"--contender={process.pid}", "--seconds=1")
        finally:
            process.kill()
    assert result.returncode == 0, result.stderr
    sample = json.loads(result.stdout)
    assert sample["thread_running"] == pytest.approx(sample["cores"], rel=0.2)
    assert sample["load_thread_running"] > 0
