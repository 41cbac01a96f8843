"""What must not hold up the daemon's end, or change its exit status."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, PATIENCE, wait_for

COPY = "void transform(const int *in, int *out) { *out = *in; }\n"
FOREVER = "transform.timeout=10min"


def processes_naming(path):
    found = []
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if bytes(path) in command_line.read_bytes():
                found.append(int(command_line.parent.name))
    return found


@pytest.fixture
def endless_file(folder):
    """A pipe, and a call that returns once something is stuck reading it."""
    path = folder / "endless"
    os.mkfifo(path)
    writers = []

    def has_reader():
        with contextlib.suppress(OSError):
            writers.append(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
        return writers

    yield path, lambda: wait_for(has_reader, "a reader")
    for writer in writers:
        os.close(writer)


@pytest.mark.parametrize(("drain_timeout", "signals"), [("0", 1), ("10min", 2)])
def test_a_hung_transform_is_left_behind(start, transform_file, folder, drain_timeout, signals):
    hang = "void transform(const int *in, int *out) { for (volatile int i = *in; i;) {} }"
    daemon = start(transform_file(hang), FOREVER, f"output.drain_timeout={drain_timeout}")
    daemon.producer().send(b"\1\0\0\0")
    daemon.wait_for_metric("records_in_total", 1)
    for _ in range(signals):
        daemon.terminate()
        daemon.wait_for_log("draining")
    assert daemon.wait() == 1
    assert "1 records are undelivered" in daemon.log
    assert "without waiting for the transform" in daemon.log
    assert not (folder / "0/control").exists()


def test_a_reloads_compiler_is_stopped(start, transform_file, folder, endless_file):
    header, await_reader = endless_file
    daemon = start(transform_file(COPY))
    transform_file(f'#include "{header}"\n{COPY}')
    daemon.process.send_signal(signal.SIGHUP)
    await_reader()
    assert set(processes_naming(folder)) > {daemon.process.pid}
    daemon.terminate()
    assert daemon.wait() == 0
    wait_for(lambda: not processes_naming(folder), "the compiler to end")
    assert "error" not in daemon.log


def test_a_reload_that_is_stuck_in_the_daemon_is_left_behind(start, folder, endless_file):
    pipe, await_reader = endless_file
    config = folder / "settings.conf"
    config.write_text("")
    daemon = start(config=config)
    config.unlink()
    config.symlink_to(pipe)
    daemon.process.send_signal(signal.SIGHUP)
    await_reader()
    daemon.terminate()
    assert daemon.wait() == 0
    assert "without waiting for a reload" in daemon.log


def test_a_signal_during_the_start_stops_the_compiler(start, transform_file, folder, endless_file):
    header, await_reader = endless_file
    daemon = start(transform_file(f'#include "{header}"\n{COPY}'), ready=False)
    await_reader()
    daemon.process.send_signal(signal.SIGHUP)
    daemon.terminate()
    assert daemon.wait() == -signal.SIGTERM
    wait_for(lambda: not processes_naming(folder), "the compiler to end")
    daemon.process.returncode = -signal.SIGKILL  # Or the fixture would take it for a crash.


def test_no_thread_can_run_a_handler_that_a_library_installs(serve):
    """NVRTC installs some. The one thread that waits for the signals shows them as unblocked."""
    daemon = serve()
    assert daemon.command("reload").returncode == 0
    wanted = 1 << (signal.SIGTERM - 1) | 1 << (signal.SIGINT - 1)
    threads = [
        path.read_text() for path in Path(f"/proc/{daemon.status()['pid']}").glob("task/*/status")
    ]
    exposed = [
        re.search(r"Name:\s+(.*)", thread)[1]
        for thread in threads
        if int(re.search(r"SigBlk:\s+(\w+)", thread)[1], 16) & wanted != wanted
    ]
    assert len(threads) > 2
    assert set(exposed) <= {"signals"}


def test_the_last_line_counts_rejected_messages(start, transform_file):
    daemon = start(transform_file(COPY), "output.when_full=drop")
    producer = daemon.producer()
    for message in (b"odd", b"four", b"five!"):
        producer.send(message)
    daemon.wait_for_metric("messages_in_total", 3)
    producer.close()
    daemon.terminate()
    assert daemon.wait() == 0
    assert daemon.log.endswith("1 dropped; 2 of 3 messages rejected\n")


def test_a_watch_fails_on_a_full_disk_but_not_when_its_reader_leaves(start):
    daemon = start()
    options = {"capture_output": False, "stderr": subprocess.PIPE}
    with Path("/dev/full").open("w") as full:
        result = daemon.command("status", "--watch", stdout=full, **options)
    assert (result.returncode, "No space left" in result.stderr) == (1, True)
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as abandoned:
        assert daemon.command("status", "--watch", stdout=abandoned, **options).returncode == 0


def test_closed_standard_descriptors_are_not_put_to_other_uses(folder):
    settings = [f"--set={side}.bind=ipc://{folder}/{side}" for side in ("input", "output")]
    settings += [f"--set=control.socket={folder}/control", "--set=engine.backend=cpu"]
    command = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", BINARY, "serve", *settings]
    with subprocess.Popen(command) as daemon:
        try:
            wait_for(lambda: daemon.poll() is not None or (folder / "output").exists(), "the start")
            uses = {os.readlink(f"/proc/{daemon.pid}/fd/{fd}") for fd in range(3)}
            assert uses == {"/dev/null"}
            daemon.terminate()
            assert daemon.wait(PATIENCE) == 0
        finally:
            daemon.kill()
