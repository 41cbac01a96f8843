"""The structpipe command, on jobs. A job has settings, records, and a check for the results."""

import json
import os
import re
import subprocess
from pathlib import Path

PATIENCE = 120  # Seconds.
BACKENDS = {
    "gpu": ["engine.backend=cuda"],
    "all_cores": ["engine.backend=cpu"],
    "one_core": ["engine.backend=cpu", "engine.threads=1"],
}


def stage(report, name):
    return report["stages"][name]["records_per_second"]


def call(command, patience=PATIENCE):
    done = subprocess.run(command, capture_output=True, timeout=patience)
    if done.returncode != 0:
        raise RuntimeError(f"status {done.returncode}: {done.stderr.decode().strip()}")
    return done.stdout


class Product:
    def __init__(self, options, folder, make_job):
        self.binary, self.overrides, self.folder = options.binary, options.set, folder
        self.make_job, self.jobs = make_job, {}

    def job(self, name):
        if name not in self.jobs:
            self.jobs[name] = self.make_job(name)
        return self.jobs[name]

    def input(self, name, copies=1):
        path = self.folder / f"{name}-{copies}.bin"
        if not path.exists():
            with path.open("wb") as file:
                file.writelines([self.job(name).records.tobytes()] * copies)
        return path

    def command(self, subcommand, name, backend, *arguments):
        overrides = (f"--set={setting}" for setting in (*BACKENDS[backend], *self.overrides))
        return [self.binary, subcommand, *self.job(name).settings, *overrides, *arguments]

    def call(self, *command):
        return call(self.command(*command))

    def check(self, name, backend):
        """This also fills the cache of compiled code."""
        path = self.folder / f"{name}-{backend}-results.bin"
        self.call("run", name, backend, self.input(name), path)
        results = path.read_bytes()
        path.unlink()
        self.job(name).check(results)

    def bench(self, name, backend, seconds):
        options = "--json", "--no-sockets", f"--seconds={seconds}", "--input", self.input(name)
        return json.loads(self.call("bench", name, backend, *options))

    def discard(self, name, backend, path):
        self.call("run", name, backend, path, os.devnull)

    def stream(self, name, backend, parts):
        """Returns the CPU seconds and the peak memory in MiB, for these bytes through a pipe."""
        command = self.command("run", name, backend, "-", os.devnull)
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            process.stdin.writelines(parts)
            # The peak that wait4 tells includes this script's own.
            memory = Path(f"/proc/{process.pid}/status").read_text()
            process.stdin.close()
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(f"status {os.waitstatus_to_exitcode(status)}")
        return usage.ru_utime + usage.ru_stime, int(re.search(r"VmHWM:\s*(\d+)", memory)[1]) / 1024
