"""Starts, watches and stops the programs that are compared."""

import ctypes
import os
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

START_SECONDS = 60
STOP_SECONDS = 5

# Keeps glibc from returning each large message to the kernel and faulting it in again. The peers
# and the generator get this; the daemon has to look after itself.
TUNED_MALLOC = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "MALLOC_TOP_PAD_": str(64 << 20),
}


class ContenderError(Exception):
    """A contender did not start, gave a wrong answer, lost records or hung."""


@dataclass(frozen=True)
class Layout:
    """How a contender is set up. One process serves every row that has the same layout."""

    inputs: int = 1
    outputs: int = 1
    transform: str = "kinematics"
    peer_queue: int = 8  # Large messages stay in the cache when few are queued.
    router: bool = False  # With a control socket, for shared memory, and no outputs.


@dataclass(frozen=True)
class Peer:
    name: str
    command: tuple[str, ...]
    is_relay: bool = False


@dataclass(frozen=True)
class Daemon:
    name: str
    binary: Path
    settings: dict[str, str] = field(default_factory=dict)

    def with_settings(self, name: str, settings: dict[str, str]) -> "Daemon":
        return replace(self, name=name, settings=self.settings | settings)

    def command(self, subcommand: str, *more_settings: str) -> list[str]:
        settings = [*more_settings, *(f"{key}={value}" for key, value in self.settings.items())]
        return [str(self.binary), subcommand, *(word for s in settings for word in ("--set", s))]


Contender = Peer | Daemon


def available_peers(programs: Path, gpu: bool) -> list[Peer]:
    scripts = Path(__file__).resolve().parent / "peers"
    gpu_peers = [
        Peer("cuda-loop", (str(programs / "cuda_loop"),)),
        Peer("cupy", (sys.executable, str(scripts / "cupy_streams.py"))),
    ]
    return [
        *(gpu_peers if gpu else []),
        Peer("numpy", (sys.executable, str(scripts / "numpy_loop.py"))),
        Peer("relay", (str(programs / "relay"),), is_relay=True),
    ]


_ports_given: set[int] = set()


def free_endpoints(count: int) -> list[str]:
    """Never the same port twice, because a contender binds it only some time later."""
    endpoints: list[str] = []
    while len(endpoints) < count:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            endpoints.append(f"tcp://127.0.0.1:{port}")
    return endpoints


class Server:
    """One contender's process. Creating it does not wait, so that many start side by side."""

    def __init__(self, contender: Contender, layout: Layout) -> None:
        is_relay = isinstance(contender, Peer) and contender.is_relay
        self.workload = "relay" if is_relay else layout.transform
        self.inputs = free_endpoints(layout.inputs)
        self.outputs = free_endpoints(layout.inputs if is_relay else layout.outputs)
        self._drains = isinstance(contender, Daemon)
        self._deadline = time.monotonic() + START_SECONDS

        self._folder = tempfile.TemporaryDirectory(prefix="structpipe-")

        environment = dict(os.environ)
        if isinstance(contender, Daemon):
            # Several daemons run side by side, so none can have the default control socket.
            router = ["input.socket=router", f"control.socket={self._folder.name}/control"]
            pipeline = [
                *(f"output.bind={endpoint}" for endpoint in self.outputs),
                "output.socket=push",
                "control.enabled=false",
            ]
            command = contender.command(
                "serve",
                *(f"input.bind={endpoint}" for endpoint in self.inputs),
                *(router if layout.router else pipeline),
                f"transform.name={layout.transform}",
            )
        else:
            endpoints = [",".join(self.inputs), ",".join(self.outputs)]
            command = [*contender.command, str(layout.peer_queue), *endpoints]
            environment |= TUNED_MALLOC

        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - close() does that.
        try:
            self._process = subprocess.Popen(
                command, env=environment, stdout=self._log, stderr=self._log
            )
        except OSError as error:
            self._log.close()
            self._folder.cleanup()
            raise ContenderError(str(error)) from error
        self.pid = self._process.pid

    def log(self) -> list[str]:
        # pread, because the process writes at this descriptor's offset.
        return os.pread(self._log.fileno(), 1 << 20, 0).decode(errors="replace").splitlines()

    def wait_until_ready(self) -> None:
        while not any(line.startswith("ready") for line in self.log()):
            self.check_running()
            if time.monotonic() > self._deadline:
                raise ContenderError(f"not ready after {START_SECONDS} s")
            time.sleep(0.01)

    def check_running(self) -> None:
        if self._process.poll() is not None:
            raise ContenderError(f"exited with status {self._process.returncode}")

    def cpu_seconds(self) -> float:
        """From the process's CPU clock: the ticks in /proc are too coarse for 1% of a second."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)) != 0:
            raise ContenderError("cannot read its CPU clock")
        return time.clock_gettime(clock.value)

    def reset_peak_memory(self) -> bool:
        try:
            Path(f"/proc/{self.pid}/clear_refs").write_text("5")
        except OSError:
            return False
        return True

    def peak_memory_mib(self) -> float:
        for line in Path(f"/proc/{self.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) / 1024
        raise ContenderError("cannot read its peak memory")

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def wait_until_stopped(self) -> None:
        try:
            status = self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise ContenderError(f"still running {STOP_SECONDS} s after SIGTERM") from error
        if self._drains and status != 0:
            raise ContenderError(f"exited with status {status} after SIGTERM")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._log.close()
        self._folder.cleanup()


class Servers:
    """Every running contender. One that fails is ended, and stays out of the rest of the run."""

    def __init__(self) -> None:
        self._running: dict[tuple[str, Layout], Server] = {}
        self.failures: list[str] = []

    def start(self, wanted: list[tuple[Contender, Layout]]) -> None:
        unique = {(contender.name, layout): contender for contender, layout in wanted}
        for (name, layout), contender in unique.items():
            try:
                self._running[name, layout] = Server(contender, layout)
            except ContenderError as error:
                self.fail(name, layout, f"start: {error}")
        for (name, layout), server in list(self._running.items()):
            try:
                server.wait_until_ready()
            except ContenderError as error:
                self.fail(name, layout, f"start: {error}")

    def find(self, name: str, layout: Layout) -> Server | None:
        return self._running.get((name, layout))

    def fail(self, name: str, layout: Layout | None, cause: str) -> None:
        lines = [f"{name}: {cause}"]
        if layout and (server := self._running.pop((name, layout), None)):
            lines += server.log()[-12:]
            server.close()
        self.failures.append("\n    ".join(lines))
        print(f"FAILED {self.failures[-1]}", flush=True)

    def stop(self) -> None:
        for server in self._running.values():
            server.ask_to_stop()
        for (name, layout), server in list(self._running.items()):
            try:
                server.wait_until_stopped()
            except ContenderError as error:
                self.fail(name, layout, f"stop: {error}")
            else:
                self._running.pop((name, layout)).close()
