"""bench and tune report whole and consistent figures. How large these are is not judged here."""

import configparser
import contextlib
import json
import re
import subprocess
from pathlib import Path

from harness import BINARY, run, wait_for

BRIEF = "--seconds", "0.05"


def test_bench_measures_every_stage(backend):
    result = run("bench", "--json", *BRIEF, "--set", f"engine.backend={backend}")
    report = json.loads(result.stdout)
    expected = {"sockets", "cpu", "end_to_end"}
    if backend == "cuda":
        expected |= {"copy", "pcie_upload", "pcie_download", "kernel", "device_copy"}
        expected |= {"engine", "engine_pinned", "end_to_end_cpu", "pcie_both_ways"}
        assert report["stages"]["kernel"]["limit"] == "device_copy"
    assert set(report["stages"]) == expected
    assert all(stage["records_per_second"] > 0 for stage in report["stages"].values())
    assert (report["gpu"]["sockets"] is not None) == (backend == "cuda")
    latency = report["latency_seconds"]
    assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"]
    assert (report["backend"], report["difference"]) == (backend, 0)
    assert report["bottleneck"]["stage"] in expected
    assert report["bottleneck"]["text"].startswith("the ")
    assert "measuring a daemon" in result.stderr


def test_bench_claims_no_agreement_when_it_compared_nothing():
    result = run("bench", "--json", "--no-sockets", *BRIEF, "--set", "engine.backend=cpu")
    report = json.loads(result.stdout)
    assert (report["difference"], report["bottleneck"]["stage"]) == (None, "cpu")


def test_bench_takes_results_that_are_larger_than_the_records():
    result = run("bench", "--json", *BRIEF, "--set", "transform.name=mirror_pad")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["difference"] == 0


def test_bench_runs_beside_a_live_daemon_and_sends_it_nothing(start):
    daemon = start("input.socket=sub", "input.subscribe=a", "transform.name=clip")
    result = daemon.command("bench", *BRIEF, "--records", "10", "--producers", "2")
    assert result.returncode == 0, result.stderr
    assert "10 records a message, 2 producers" in result.stdout
    assert "The bottleneck is " in result.stdout
    assert "No GPU was measured: engine.backend = cpu" in result.stdout
    assert daemon.metrics()["messages_in_total"] == 0


def test_bench_leaves_output_files_and_named_outputs_alone(folder):
    text = "[output]\nfrom = input\nfile = in.raw\n[output.a]\nfile = out.raw\n"
    (folder / "a.conf").write_text(text + "[output.unread]\nbind = ipc://unread\n")
    result = run("bench", "--json", *BRIEF, "-c", folder / "a.conf", "--set=engine.backend=cpu")
    assert json.loads(result.stdout)["difference"] == 0
    assert [path.name for path in folder.iterdir()] == ["a.conf"]


def output_connections(bench):
    """How many the daemon that it is measuring has, as the kernel sees them."""
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{bench.pid}/task/{bench.pid}/children").read_text().split():
            words = Path(f"/proc/{child}/cmdline").read_text()
            if port := re.search(r"output.bind=tcp://127.0.0.1:(\d+)", words):
                established = rf"(?m)^ *\d+: \w+:{int(port[1]):04X} \S+ 01 "
                return len(re.findall(established, Path("/proc/net/tcp").read_text()))
    return 0


def test_bench_gives_the_daemon_as_many_ways_out_as_the_bare_sockets_have():
    command = [BINARY, "bench", "--seconds=1", "--producers=4", "--set=engine.backend=cpu"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as bench:
        try:
            wait_for(lambda: bench.poll() is not None or output_connections(bench) == 4, "bench")
            assert bench.poll() is None, "it ended without making four connections"
        finally:
            bench.kill()


def test_bench_says_when_random_records_crash_the_transform(transform_file):
    override = transform_file(
        "void transform(const int *in, int *out) { *out = 1000 / (*in - 7); }"
    )
    result = run("bench", *BRIEF, "--set", override)
    assert result.returncode == 1
    assert "--input takes real ones): the transform divided by zero" in result.stderr


def test_tune_prints_settings_that_load(folder):
    """A batch for each record is so slow that no noise can hide the gain from a larger one."""
    slow = "--records=1024", "--set=engine.backend=cpu", "--set=engine.batch_size=80"
    result = run("tune", *BRIEF, *slow, "--time=10min")
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("# For 1024 records a message from 1 producer")
    assert "measuring the settings as they are" in result.stderr
    printed = configparser.ConfigParser()
    printed.read_string(result.stdout)
    assert printed["engine"]["batch_size"] in ("1MiB", "16MiB")
    for section in printed.sections():
        for key, value in printed[section].items():
            assert result.stderr.count(f"measuring {section}.{key}={value}\n") == 2
    (folder / "tuned.conf").write_text(result.stdout)
    assert run("check", "-c", folder / "tuned.conf").returncode == 0


def test_tune_stops_at_its_time_limit():
    result = run("tune", "--json", *BRIEF, "--time", "1ms", "--set", "engine.backend=cpu")
    report = json.loads(result.stdout)
    assert (report["set"], report["tried"]) == ([], 0)
    assert report["untried"] > 0
    assert report["records_per_second"] == report["records_per_second_before"] > 0
