"""What the tests of the Python package share."""

import os
import signal
from pathlib import Path

import numpy as np

from harness import wait_for

ROUTER = "input.socket=router"
POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4")])


def points(count, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, 3)).astype(np.float32)


def pause(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)


def resume(daemon):
    daemon.process.send_signal(signal.SIGCONT)


def kill(daemon):
    daemon.process.kill()
    daemon.wait()


def regions(pid):
    """The inodes of the package's shared arrays that a process has mapped."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {line.split()[4] for line in lines if "/memfd:structpipe " in line}


def wait_until_all_serve(client, records, counts):
    """counts() gives the number of records that each daemon has had."""

    def all_served():
        client.transform(records)
        return all(counts())

    wait_for(all_served, "every daemon to get work")
