"""The structpipe command, on the jobs."""

import json
import os
import re
import subprocess
from pathlib import Path

from jobs import JOBS

PATIENCE = 120  # Seconds.


class Product:
    def __init__(self, binary, overrides, folder):
        self.binary, self.overrides, self.folder = binary, overrides, folder
        self.jobs = {}

    def job(self, name):
        if name not in self.jobs:
            self.jobs[name] = JOBS[name]()
        return self.jobs[name]

    def input(self, name, copies=1):
        path = self.folder / f"{name}-{copies}.bin"
        if not path.exists():
            with path.open("wb") as file:
                file.writelines([self.job(name).records.tobytes()] * copies)
        return path

    def command(self, subcommand, name, backend, *arguments):
        engine = [f"engine.backend={backend}", *["engine.threads=1"] * (backend == "cpu")]
        overrides = (f"--set={setting}" for setting in (*engine, *self.overrides))
        return [self.binary, subcommand, *self.job(name).settings, *overrides, *arguments]

    def call(self, *command):
        done = subprocess.run(self.command(*command), capture_output=True, timeout=PATIENCE)
        if done.returncode != 0:
            raise RuntimeError(f"status {done.returncode}: {done.stderr.decode().strip()}")
        return done.stdout

    def check(self, name, backend):
        """This also fills the cache of compiled code."""
        self.job(name).check(self.call("run", name, backend, self.input(name), "-"))

    def bench(self, name, seconds):
        options = "--json", "--no-sockets", f"--seconds={seconds}", "--input", self.input(name)
        return json.loads(self.call("bench", name, "cuda", *options))

    def discard(self, name, path):
        self.call("run", name, "cpu", path, os.devnull)

    def stream(self, name, copies):
        """Returns the CPU seconds and the peak memory in MiB, for so much input through a pipe."""
        command = self.command("run", name, "cpu", "-", os.devnull)
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            process.stdin.writelines([self.job(name).records.tobytes()] * copies)
            # The peak that wait4 tells includes this script's own.
            memory = Path(f"/proc/{process.pid}/status").read_text()
            process.stdin.close()
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(f"status {os.waitstatus_to_exitcode(status)}")
        return usage.ru_utime + usage.ru_stime, int(re.search(r"VmHWM:\s*(\d+)", memory)[1]) / 1024
