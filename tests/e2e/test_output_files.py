"""`output.file`: what the daemon's files hold, whatever happens to it or to the disk."""

import os
import re
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from harness import BINARY, kinematics, particles, run, wait_for

RECORDS = particles(3000)
FORMATS = ("raw", "npy", "csv")
LIMIT = 100_000  # Bytes in a file: more than the log takes, and no multiple of a record.


def to_file(path):
    return "output.bind=", f"output.file={path}"


def every_format(folder, stem):
    named = [f"output.{kind}.file={folder}/{stem}.{kind}" for kind in FORMATS[1:]]
    return *to_file(f"{folder}/{stem}.raw"), *named


def load(path):
    """The bytes of the default transform's results, as NumPy reads them."""
    if path.suffix == ".npy":
        return np.load(path).tobytes()
    if path.suffix == ".raw":
        return path.read_bytes()
    header, *rows, rest = path.read_text().split("\n")
    assert (header, rest) == ("position[0],position[1],position[2]", "")
    return np.array([row.split(",") for row in rows], "f8").tobytes()


def send(producer, records, each=100):
    for start in range(0, len(records), each):
        producer.send(records[start : start + each].tobytes())


def wait_for_results(path, records):
    wait_for(lambda: path.exists() and load(path) == kinematics(records), f"results in {path}")


def limit_files(daemon, size):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def stop(daemon):
    daemon.terminate()
    return daemon.wait()


def test_a_drain_completes_files_of_results_and_of_input(serve, folder):
    archive = f"output.in.file={folder}/100%%/in.npy", "output.in.from=input"
    daemon = serve(*every_format(folder, "out"), *archive)
    producer = daemon.producer()
    producer.send_multipart([b"topic", RECORDS[:7].tobytes()])
    producer.send(b"not whole records")
    producer.send(b"")
    send(producer, RECORDS[7:])
    daemon.wait_for_metric("records_in_total", len(RECORDS))
    assert stop(daemon) == 0
    assert all(load(folder / f"out.{kind}") == kinematics(RECORDS) for kind in FORMATS)
    assert np.array_equal(np.load(folder / "100%/in.npy"), RECORDS)


def test_files_are_whole_after_a_kill_and_a_restart_keeps_them(start, folder):
    for stem, records in (("out", RECORDS[:1001]), ("out_001", RECORDS[:3])):
        daemon = start(*every_format(folder, "out"))
        send(daemon.producer(), records)
        daemon.wait_for_metric("records_in_total", len(records))
        for kind in FORMATS:
            wait_for_results(folder / f"{stem}.{kind}", records)
        daemon.process.kill()
        daemon.wait()
    for kind in FORMATS:
        assert load(folder / f"out.{kind}") == kinematics(RECORDS[:1001])
        assert load(folder / f"out_001.{kind}") == kinematics(RECORDS[:3])


def test_files_open_after_a_kill_under_load(start, folder):
    daemon = start(*every_format(folder, "out"))
    producer = daemon.producer()
    for _ in range(100):
        producer.send(RECORDS.tobytes())
    wait_for(lambda: (folder / "out.csv").stat().st_size > 2**20, "the first messages")
    daemon.process.kill()
    daemon.wait()
    # The kill may have cut the last write short.
    rows = (folder / "out.csv").read_text().split("\n")[1:-1]
    expected = kinematics(RECORDS) * 100
    for values in (
        np.fromfile(folder / "out.raw", "f8"),
        np.load(folder / "out.npy"),
        np.loadtxt(rows, delimiter=","),
    ):
        assert expected.startswith(values.tobytes())
    assert len(rows) > len(RECORDS)


def test_a_link_is_not_followed_over_another_file(start, folder):
    (folder / "precious").write_text("old")
    (folder / "out").symlink_to("precious")
    (folder / "out_001").symlink_to("absent")
    daemon = start(*to_file(folder / "out"))
    assert f"{folder}/out_002" in daemon.log
    assert stop(daemon) == 0
    assert (folder / "precious").read_text() == "old"
    assert not (folder / "absent").exists()


def test_a_new_name_starts_a_new_file_also_after_a_reload(start, folder):
    daemon = start(*every_format(folder, "files/%s/out"))
    producer = daemon.producer()
    send(producer, RECORDS[:500])
    daemon.wait_for_metric("records_out_total", 500)
    later = int(time.time()) + 1
    assert daemon.command("reload").returncode == 0
    wait_for(lambda: time.time() > later + 0.02, "the next second")
    send(producer, RECORDS[500:])
    daemon.wait_for_metric("records_in_total", len(RECORDS))
    assert stop(daemon) == 0
    for kind in FORMATS:
        paths = sorted(folder.glob(f"files/*/out.{kind}"))
        before = b"".join(load(path) for path in paths if int(path.parent.name) < later)
        assert before == kinematics(RECORDS[:500])
        assert b"".join(map(load, paths)) == kinematics(RECORDS)


def test_a_deleted_file_is_started_again(start, folder):
    daemon = start(*to_file(folder / "out.csv"))
    (folder / "out.csv").unlink()
    send(daemon.producer(), RECORDS[:10])
    daemon.wait_for_log("out.csv was deleted")
    assert stop(daemon) == 0
    assert load(folder / "out.csv") == kinematics(RECORDS[:10])


@pytest.mark.parametrize("kind", FORMATS)
def test_a_full_disk_blocks_and_loses_nothing(start, folder, kind):
    path = folder / f"out.{kind}"
    records = particles(10_000)
    daemon = start(*to_file(path), "output.buffer=8KiB", "engine.buffer=16KiB")
    limit_files(daemon, LIMIT)
    send(daemon.producer(), records)
    daemon.wait_for_log(f"error: cannot write {path}: File too large")
    assert str(path) in daemon.command("status").stdout
    assert daemon.metrics()["records_in_total"] < len(records)
    limit_files(daemon, resource.RLIM_INFINITY)
    daemon.wait_for_log("works again")
    assert daemon.settled(len(records))["dropped"] == 0
    assert stop(daemon) == 0
    assert load(path) == kinematics(records)


def test_a_disk_that_stays_full_is_left_with_whole_records(start, folder):
    records = particles(10_000)
    daemon = start(*every_format(folder, "out"), "output.drain_timeout=0s")
    limit_files(daemon, LIMIT)
    producer = daemon.producer()
    send(producer, records[:500])
    for kind in FORMATS:
        wait_for_results(folder / f"out.{kind}", records[:500])
    producer.send(records[500:].tobytes())
    daemon.wait_for_metric("records_in_total", len(records))
    assert stop(daemon) == 1
    for kind in FORMATS:
        path = folder / f"out.{kind}"
        assert load(path) == kinematics(records[:500])
        assert path.stat().st_size < LIMIT
        assert f"9500 records were not written: cannot write {path}" in daemon.log


HANGING_DISK = """#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>
ssize_t writev(int fd, const struct iovec *blocks, int count)
{
    char link[64], path[4096] = "";
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    while (readlink(link, path, sizeof(path) - 1) > 0 && strstr(path, "/hung/"))
        pause();
    return syscall(SYS_writev, fd, blocks, count);
}
"""


def test_a_disk_that_hangs_holds_up_no_other_file_nor_a_reload_nor_the_exit(
    start, folder, monkeypatch
):
    if re.search(rb"lib[at]san", subprocess.check_output(["ldd", BINARY])):
        pytest.skip("a sanitizer's own library has to come first")
    (folder / "disk.c").write_text(HANGING_DISK)
    subprocess.run(["cc", "-shared", "-fPIC", "disk.c", "-o", "disk.so"], cwd=folder, check=True)
    monkeypatch.setenv("LD_PRELOAD", str(folder / "disk.so"))
    hung = [f"output.{name}.file={folder}/hung/{name}.raw" for name in "abcd"]
    daemon = start(*to_file(folder / "out.raw"), *hung, "output.drain_timeout=0s")
    producer = daemon.producer()
    for end in (100, 200):
        send(producer, RECORDS[end - 100 : end])
        wait_for_results(folder / "out.raw", RECORDS[:end])
    assert daemon.command("reload").returncode == 0
    assert stop(daemon) == 1
    assert re.search(f"output.d: 200 records were not written: .*{folder}/hung/d.raw", daemon.log)
    assert "without waiting for the disk" in daemon.log


def test_a_full_disk_drops_what_does_not_fit_the_buffer(start, folder):
    records = particles(10_000)
    daemon = start(*to_file(folder / "out.raw"), "output.when_full=drop", "output.buffer=8KiB")
    limit_files(daemon, LIMIT)
    producer = daemon.producer()
    producer.send(records[:5000].tobytes())
    daemon.wait_for_log("File too large")
    assert daemon.status()["bottleneck"]["stage"] == "output"
    send(producer, records[5000:])
    assert daemon.settled(len(records))["dropped"] == 5000
    limit_files(daemon, resource.RLIM_INFINITY)
    assert stop(daemon) == 0
    assert load(folder / "out.raw") == kinematics(records[:5000])


@pytest.mark.parametrize("when_full", ["block", "drop"])
def test_a_file_flows_while_a_socket_has_no_consumer(start, folder, when_full):
    daemon = start(f"output.when_full={when_full}", f"output.a.file={folder}/out.npy")
    send(daemon.producer(), RECORDS)
    wait_for_results(folder / "out.npy", RECORDS)
    assert daemon.metrics()["records_out_total"] == 0
    if when_full == "block":
        consumer = daemon.consumer()
        assert b"".join(consumer.recv() for _ in range(30)) == kinematics(RECORDS)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("out.parquet", "use raw"), ("file/out", "not a folder"), (".", "not a regular file")],
)
def test_a_bad_name_stops_the_start_and_leaves_no_file(start, folder, name, cause):
    files = folder / "files"
    files.mkdir()
    (files / "file").touch()
    daemon = start(*to_file(files / "good.npy"), f"output.a.file={files}/{name}", ready=False)
    assert daemon.wait() != 0
    assert f"cannot write {files}/{name}: " in daemon.log
    assert cause in daemon.log
    assert [path.name for path in files.iterdir()] == ["file"]


NAMED = "--set=output.a.file=unused.raw", "--set=output.b.bind=ipc://b", "--set=output.b.from=input"


def test_run_writes_the_named_outputs_that_it_is_given(folder, backend):
    RECORDS.tofile(folder / "in.raw")
    options = [f"--set=engine.backend={backend}", "--set=engine.batch_size=4KiB", *NAMED]
    options += ["--set=output.c.file=c.raw", "--set=output.a.when_full=drop"]
    options += ["--set=output.a.buffer=1KiB", "--output=a=a.csv", "--output=b=b.npy"]
    result = run("run", *options, "in.raw", "out.raw", cwd=folder)
    assert "3000 records in, 3000 out" in result.stderr
    assert load(folder / "out.raw") == load(folder / "a.csv") == kinematics(RECORDS)
    assert np.array_equal(np.load(folder / "b.npy"), RECORDS)
    assert len(list(folder.iterdir())) == 4


@pytest.mark.parametrize(
    ("output", "status", "cause"),
    [
        ("a", 2, "expected NAME=FILE"),
        ("c=c.raw", 2, "no [output.c]"),
        ("default=c.raw", 2, "[output] already goes to out.raw"),
        ("a=./out.raw", 2, "the same file"),
        ("b=in.raw", 2, "the same file"),
        ("a=/dev/full", 1, "No space left"),
    ],
)
def test_run_leaves_nothing_if_a_named_output_fails(folder, output, status, cause):
    RECORDS.tofile(folder / "in.raw")
    result = run("run", *NAMED, f"--output={output}", "in.raw", "out.raw", cwd=folder)
    assert (result.returncode, cause in result.stderr) == (status, True), result.stderr
    assert [path.name for path in folder.iterdir()] == ["in.raw"]


def test_run_feeds_pipes_that_are_read_in_step(folder):
    records = particles(20_000)
    records.tofile(folder / "in.raw")
    names, options = "abcdef", []
    for name in names:
        os.mkfifo(folder / name)
        options += [f"--set=output.{name}.file={name}", f"--output={name}={name}"]
    with ThreadPoolExecutor() as pool, ExitStack() as stack:
        job = pool.submit(run, "run", *options, "in.raw", "/dev/null", cwd=folder)
        pipes = [stack.enter_context((folder / name).open("rb")) for name in names]
        for start in range(0, len(records), 1000):
            expected = kinematics(records[start : start + 1000])
            assert all(pipe.read(len(expected)) == expected for pipe in pipes)
        assert job.result().returncode == 0
