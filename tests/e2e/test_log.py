"""The daemon's log, when its reader is slow, absent or gone."""

import fcntl
import json
import os
import re
import socket
import subprocess

import pytest

from harness import BINARY, PATIENCE, arguments, run, wait_for

REFUSALS = 90  # Of some 4 KB each: more than a pipe and the daemon's queue hold together.


class Logged:
    """A daemon whose log goes into a pipe."""

    def __init__(self, folder, blocking):
        self.config = folder / "settings.conf"
        self.config.write_text("")
        self.control = f"{folder}/control"
        sockets = [f"{side}.bind=ipc://{folder}/{side}" for side in ("input", "output")]
        settings = [*sockets, f"control.socket={self.control}", "engine.backend=cpu"]
        reader, writer = os.pipe()
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
        os.set_blocking(writer, blocking)
        command = [BINARY, "serve", *arguments(settings, self.config)]
        self.process = subprocess.Popen(command, stderr=writer)
        os.close(writer)
        self.log = os.fdopen(reader)

    def status(self):
        result = run("status", "--json", f"--set=control.socket={self.control}")
        return result.returncode == 0 and json.loads(result.stdout)

    def be_refused(self, count):
        self.config.write_text(f"[transform]\nfile = /absent{'/folder' * 560}\n")
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.settimeout(PATIENCE)
            client.connect(self.control)
            for _ in range(count):
                client.send(b'{"command": "reload"}')
                assert not json.loads(client.recv(65536))["ok"]


@pytest.fixture
def daemon(request, folder):
    logged = Logged(folder, blocking=getattr(request, "param", True))
    with logged.process, logged.log:
        try:
            wait_for(logged.status, "the daemon")
            yield logged
        finally:
            logged.process.kill()


@pytest.mark.parametrize("daemon", [True, False], ids=["blocking", "nonblocking"], indirect=True)
def test_a_reader_that_comes_back_gets_the_newest_lines_and_a_count_of_the_rest(daemon):
    daemon.be_refused(REFUSALS)
    assert daemon.status()["log_entries_lost"] > 0
    daemon.process.terminate()
    log = daemon.log.read()
    assert daemon.process.wait(PATIENCE) == 0
    missing = sum(map(int, re.findall(r"(\d+) entries are missing here", log)))
    assert 0 < missing == REFUSALS - log.count("reload refused")
    assert log.splitlines()[-1] == "stopped: 0 records in, 0 out, 0 filtered, 0 dropped"


def test_a_reader_that_never_reads_does_not_prevent_the_exit(daemon):
    daemon.be_refused(REFUSALS)
    daemon.process.terminate()
    assert daemon.process.wait(PATIENCE) == 0


def test_lines_for_a_reader_that_has_gone_are_counted(daemon):
    next(line for line in daemon.log if line.startswith("ready"))
    daemon.log.close()
    daemon.be_refused(3)
    wait_for(lambda: daemon.status()["log_entries_lost"] == 3, "the count")
    shown = run("status", f"--set=control.socket={daemon.control}").stdout
    assert "3 entries could not be written" in shown
