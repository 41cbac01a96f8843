"""What the figures were measured on."""

import os
import platform
import subprocess
from importlib import metadata
from pathlib import Path

import numpy
import zmq


def first_line(*command: str) -> str | None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.partition("\n")[0].strip() or None


def find_gpu() -> str | None:
    return first_line("nvidia-smi", "--query-gpu=name", "--format=csv,noheader")


def cpu_model() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def describe(binary: Path, load: Path, gpu: str | None) -> dict[str, object]:
    versions = {
        "structpipe": first_line(str(binary), "--version"),
        "libzmq": first_line(str(load), "--version"),
        "linux": platform.release(),
        "python": platform.python_version(),
        "numpy": numpy.__version__,
        "pyzmq": f"{zmq.pyzmq_version()} on libzmq {zmq.zmq_version()}",
    }
    if gpu:
        query = "--query-gpu=driver_version"
        versions["driver"] = first_line("nvidia-smi", query, "--format=csv,noheader")
        # By its metadata, because importing CuPy takes a second or more.
        for package in metadata.distributions():
            if (package.name or "").startswith("cupy"):
                versions[package.name] = package.version
    cores = len(os.sched_getaffinity(0))
    return {"gpu": gpu, "cpu": cpu_model(), "cores": cores, "versions": versions}
