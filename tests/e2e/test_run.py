"""`structpipe run`: its results, and what it leaves behind."""

import os
import pty
import resource
import select
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import BINARY, PATIENCE, kinematics, particles, run, wait_for

RECORDS = particles(20_000)
SMALL_BATCHES = "--set=engine.batch_size=16KiB"


@pytest.fixture
def source(folder):
    RECORDS.tofile(folder / "in.bin")
    return folder / "in.bin"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("count", [0, 1, 500_001])
def test_results_keep_their_order(folder, backend, count):
    records = particles(count)
    np.save(folder / "in.npy", records)
    result = run("run", f"--set=engine.backend={backend}", folder / "in.npy", folder / "out.npy")
    assert f"{count} records in, {count} out" in result.stderr
    assert f"on {backend}" in result.stderr
    assert np.load(folder / "out.npy").tobytes() == kinematics(records)


@pytest.mark.parametrize("steps", [1, 2000])
def test_auto_without_a_gpu_transforms_each_record_once(transform_file, steps):
    """With many steps, the trial is slow enough to send `run` looking for a GPU."""
    source = "void transform(const unsigned *in, unsigned *out) { unsigned v = *in;"
    source += f"for (int i = 0; i < {steps}; i++) v = v * v + 1; *out = v; }}"
    expected = values = np.arange(20_000, dtype="u4")
    for _ in range(steps):
        expected = expected * expected + 1
    settings = ["--set", transform_file(source), "--set=log.level=debug"]
    no_gpu = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    result = run("run", *settings, "-", "-", input=values.tobytes(), text=False, env=no_gpu)
    assert result.stdout == expected.tobytes()
    assert b"the CPU transformed 20000 records" in result.stderr


@pytest.mark.parametrize("count", [4096, 15_000])
def test_auto_starts_again_on_a_device_after_a_slow_first_batch(device, transform_file, count):
    source = "void transform(const unsigned *in, unsigned *out) { unsigned v = *in;"
    source += "for (int i = 0; i < 20000; i++) v = v * 5 + 1; *out = v; }"
    factor = pow(5, 20000, 2**34)
    values = np.arange(count, dtype="u4")
    expected = values * np.uint32(factor % 2**32) + np.uint32((factor - 1) // 4)
    # The first choice of a back end picks the binary.
    settings = [f"--set=engine.backend={name}" for name in (device, "auto")]
    settings += ["--set", transform_file(source), "--set=log.level=debug", SMALL_BATCHES]
    settings += ["--set=engine.threads=1"]  # Or a large machine would not be slow.
    # Filled beforehand, so that the first read gets a whole batch.
    theirs, ours = os.pipe()
    os.write(ours, values.tobytes())
    os.close(ours)
    with os.fdopen(theirs) as pipe:
        result = run("run", *settings, "--input-format=raw", "-", "-", stdin=pipe, text=False)
    assert result.stdout == expected.tobytes()
    assert b"the CPU transformed 4096 records" in result.stderr
    assert f"{count} records in, {count} out".encode() in result.stderr
    assert f"on {device}".encode() in result.stderr


def test_a_filter_through_pipes(backend, transform_file):
    odd = "#include <stdbool.h>\nstruct r { int v; };\n"
    odd += "bool transform(const struct r *in, struct r *out) { *out = *in; return in->v & 1; }"
    values = np.arange(300_000, dtype="i4")
    settings = ["--set", transform_file(odd), f"--set=engine.backend={backend}", SMALL_BATCHES]
    result = run("run", *settings, "-", "-", input=values.tobytes(), text=False)
    assert result.stdout == values[1::2].tobytes()
    assert b"300000 records in, 150000 out" in result.stderr


@pytest.mark.parametrize(
    ("options", "row"), [([], bytes(12)), (["--input-format=csv", "--no-header"], b"0,0,0\r\n")]
)
def test_a_live_pipe_is_not_held_back(options, row):
    command = [BINARY, "run", "--set=transform.name=gather", "-", "-", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as job:
        for _ in range(2):
            job.stdin.write(row)
            assert select.select([job.stdout], [], [], PATIENCE)[0]
            assert job.stdout.read(100) == bytes(4)
    assert job.returncode == 0


def test_a_crashing_transform_leaves_the_old_output(folder, transform_file):
    divide = "struct r { int a, b; };\n"
    divide += "void transform(const struct r *in, struct r *out) { out->a = *(int *)(long)in->b; }"
    (folder / "out").write_text("old")
    settings = ["--set", transform_file(divide), "--set=engine.backend=cpu"]
    result = run("run", *settings, "-", folder / "out", input="\0" * 16)
    assert result.returncode == 1
    assert "in records 1 to 2: the transform" in result.stderr
    assert (folder / "out").read_text() == "old"
    assert names(folder) == ["out", "transform.c"]


def test_a_crash_names_the_records_of_its_batch(folder, transform_file):
    source = "void transform(const int *in, int *out)"
    source += "{ *out = *in == 50000 ? *(volatile int *)0 : 1; }"
    np.arange(100_000, dtype="i4").tofile(folder / "in.raw")
    settings = ["--set", transform_file(source), "--set=engine.backend=cpu", SMALL_BATCHES]
    result = run("run", *settings, folder / "in.raw", folder / "out")
    assert result.returncode == 1
    assert "in records 49153 to 53248: the transform" in result.stderr


def test_a_failed_write_leaves_the_old_output(folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    (folder / "out").write_text("old")
    result = run("run", "/dev/zero", folder / "out", preexec_fn=limit)
    assert result.returncode == 1
    assert "File too large" in result.stderr
    assert (folder / "out").read_text() == "old"
    assert names(folder) == ["out"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_old_output(folder, number):
    (folder / "out").write_text("old")
    with subprocess.Popen([BINARY, "run", "-", folder / "out"], stdin=subprocess.PIPE) as job:
        # More than the pipe and the ring hold, so some results have been written.
        job.stdin.write(bytes(80 * 600_000))
        job.stdin.flush()
        job.send_signal(number)
        assert job.wait(PATIENCE) == -number
    assert (folder / "out").read_text() == "old"
    assert names(folder) == ["out"]


def test_a_full_device_ends_a_run_that_waits_for_input():
    command = [BINARY, "run", "-", "/dev/full"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as job:
        job.stdin.write(bytes(80))
        assert job.wait(PATIENCE) == 1
        assert b"No space left" in job.stderr.read()


def test_in_is_never_replaced_by_out(folder, source):
    (folder / "link").symlink_to("in.bin")
    for out in (source, folder / "link"):
        assert "the same file" in run("run", source, out).stderr
    assert source.read_bytes() == RECORDS.tobytes()


def test_links_and_permissions_are_kept(folder, source):
    (folder / "link").symlink_to("real")
    assert run("run", source, folder / "link").returncode == 0
    (folder / "real").write_text("old")
    (folder / "real").chmod(0o640)
    assert run("run", source, folder / "link").returncode == 0
    assert (folder / "link").is_symlink()
    assert (folder / "real").read_bytes() == kinematics(RECORDS)
    assert (folder / "real").stat().st_mode & 0o777 == 0o640


def test_a_fifo_is_written_in_place(folder, source):
    os.mkfifo(folder / "fifo")
    with ThreadPoolExecutor() as pool:
        job = pool.submit(run, "run", source, folder / "fifo")
        assert (folder / "fifo").read_bytes() == kinematics(RECORDS)
        assert job.result().returncode == 0
    assert (folder / "fifo").is_fifo()


def test_npy_cannot_go_into_a_pipe(source):
    result = run("run", source, "-", "--output-format=npy")
    assert (result.returncode, result.stdout) == (2, "")
    assert "cannot be piped" in result.stderr


def on_terminal(*args):
    ours, theirs = pty.openpty()
    try:
        assert run(*args, capture_output=False, stdout=theirs, stderr=theirs).returncode == 0
        wait_for(lambda: select.select([ours], [], [], 0)[0], "output")
        return os.read(ours, 4096).decode()
    finally:
        os.close(ours)
        os.close(theirs)


def test_a_terminal_gets_a_bar_or_named_fields(folder):
    np.save(folder / "in.npy", np.array([[1, 2, 3, *[0] * 8]]))
    assert "100%" in on_terminal("run", folder / "in.npy", folder / "out")
    assert on_terminal("run", folder / "in.npy", "-").startswith("position=[1 2 3]\r\n")
