"""Runs the real binary and talks to it with stock pyzmq: none of the project's client code."""

import json
import os
import re
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

import numpy as np
import zmq

ROOT = Path(__file__).resolve().parents[2]
BINARY = str(Path(os.environ.get("STRUCTPIPE_BINARY", ROOT / "build/structpipe")).resolve())
BUILD = Path(BINARY).parent
SIMULATOR = BUILD / "tests/simulated_gpu/structpipe-simulated"
# A command to run the daemon under, such as compute-sanitizer.
WRAPPER = os.environ.get("STRUCTPIPE_WRAPPER", "").split()
PATIENCE = 60  # Seconds after which a test gives up; never what it measures.

PARTICLE = np.dtype(
    [
        ("position", "<f8", 3),
        ("velocity", "<f8", 3),
        ("acceleration", "<f8", 3),
        ("id", "<i4"),
        ("dt_us", "<i4"),
    ]
)


def particles(count, seed=0):
    rng = np.random.default_rng(seed)
    records = rng.uniform(-1e3, 1e3, (count, 10)).view(PARTICLE).reshape(count)
    records["id"] = np.arange(count)
    records["dt_us"] = rng.integers(-(10**6), 10**6, count)
    return records


def kinematics(records):
    """The default transform's answer, bit for bit."""
    t = (records["dt_us"] * 1e-6)[:, None]
    moved = records["position"] + t * (records["velocity"] + 0.5 * t * records["acceleration"])
    return moved.tobytes()


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


def arguments(overrides, config=None):
    return [*(["-c", str(config)] if config else []), *(f"--set={item}" for item in overrides)]


def command_line(*args):
    """The tests' engine.backend=simulated means the simulator's binary, with its CUDA back end."""
    given = [str(arg) for arg in args]
    passed = [arg.replace("engine.backend=simulated", "engine.backend=cuda") for arg in given]
    return [BINARY if passed == given else str(SIMULATOR), *passed]


def run(*args, **options):
    """Runs a subcommand to its end."""
    options = {"capture_output": True, "text": True, "timeout": PATIENCE, **options}
    return subprocess.run(command_line(*args), check=False, **options)


class Daemon:
    """`structpipe serve`, with its sockets in a private folder unless the overrides name some."""

    def __init__(self, context, folder, overrides, config=None):
        self.context = context
        self.sockets = []
        self._pair = None
        self._log_path = folder / "log"
        self.is_router = "input.socket=router" in overrides
        named = {item.split("=")[0] for item in overrides}
        ours = ["metrics.listen=127.0.0.1:0", f"control.socket={folder}/control"]
        for side in ["input"] if self.is_router else ["input", "output"]:
            if not named & {f"{side}.bind", f"{side}.connect"}:
                ours.append(f"{side}.bind=ipc://{folder}/{side}")
        self._settings = arguments([*ours, *overrides], config)
        binary, *self.arguments = command_line(*self._settings)
        with self._log_path.open("wb") as log:
            command = [*WRAPPER, binary, "serve", *self.arguments]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def wait_until_ready(self):
        self.wait_for_log(r"(?m)^ready")
        self.inputs = re.findall(r"(?m)^input: \w+ (?:on|to) (\S+)", self.log)
        self.outputs = re.findall(r"(?m)^output: (\w+) (?:on|to) (\S+)", self.log)
        self.http = self.wait_for_log(r"metrics: (http://\S+)/metrics")[1]

    @property
    def log(self):
        return self._log_path.read_text(errors="replace")

    def wait_for_log(self, pattern):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not ended, f"the daemon ended before {pattern!r}:\n{self.log}"
            return match

        return wait_for(found, f"{pattern!r} in the log")

    def socket(self, kind, endpoint=None, **options):
        socket = self.context.socket(kind)
        self.sockets.append(socket)
        defaults = {"linger": 0, "rcvtimeo": PATIENCE * 1000, "sndtimeo": PATIENCE * 1000}
        for name, value in {**defaults, **options}.items():
            setattr(socket, name, value)
        if endpoint:
            socket.connect(endpoint)
        return socket

    def producer(self, index=0, **options):
        return self.socket(
            zmq.DEALER if self.is_router else zmq.PUSH, self.inputs[index], **options
        )

    def consumer(self, index=0, topic=b"", **options):
        kind, endpoint = self.outputs[index]
        if kind == "push":
            return self.socket(zmq.PULL, endpoint, **options)
        return self.socket(zmq.SUB, endpoint, subscribe=topic, **options)

    def roundtrip(self, message):
        """Sends a payload and returns the result's, or a list of frames and returns a list."""
        self._pair = self._pair or (self.producer(), self.consumer())
        multipart = isinstance(message, list)
        self._pair[0].send_multipart(message if multipart else [message])
        frames = self._pair[1].recv_multipart()
        assert multipart or len(frames) == 1
        return frames if multipart else frames[0]

    def get(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self.http + path, timeout=PATIENCE) as response:
            return response.read().decode()

    def metrics(self):
        lines = [line for line in self.get("/metrics").splitlines() if not line.startswith("#")]
        pairs = (line.removeprefix("structpipe_").rsplit(" ", 1) for line in lines)
        return {name: float(value) for name, value in pairs}

    def wait_for_metric(self, name, least):
        wait_for(lambda: self.metrics()[name] >= least, f"{name} to reach {least}")

    def settled(self, records_in):
        """The counters, once that many records have come in and all of them are accounted for."""

        def balanced():
            metrics = self.metrics()
            counts = {
                name: sum(v for k, v in metrics.items() if k.startswith(f"records_{name}_total"))
                for name in ("in", "out", "filtered", "dropped")
            }
            accounted = counts["out"] + counts["filtered"] + counts["dropped"]
            assert accounted <= counts["in"] <= records_in, counts
            return accounted == records_in and {**metrics, **counts}

        return wait_for(balanced, f"{records_in} records to be accounted for")

    def command(self, name, *args, **options):
        """Runs another subcommand with this daemon's settings."""
        return run(name, *self._settings, *args, **options)

    def status(self):
        return json.loads(self.command("status", "--json").stdout)

    def terminate(self):
        if WRAPPER and self.process.poll() is None:
            # The wrapper has to outlive the daemon to give its verdict.
            os.kill(self.status()["pid"], signal.SIGTERM)
        else:
            self.process.send_signal(signal.SIGTERM)

    def wait(self):
        return self.process.wait(PATIENCE)

    def close(self):
        """Ends the daemon, and fails if it crashed or a sanitizer spoke."""
        for socket in self.sockets:
            socket.close(0)
        if WRAPPER and self.process.poll() is None:
            self.terminate()
            self.wait()
        try:
            for _ in range(2):
                if self.process.poll() is None:
                    self.terminate()
                    try:
                        self.process.wait(0.5)
                    except subprocess.TimeoutExpired:
                        continue
            status = self.wait()
        finally:
            self.process.kill()
        assert status in (0, 1, 2, -signal.SIGKILL), self.log
        assert not re.search(r"Sanitizer|runtime error|SUMMARY: [1-9]", self.log), self.log
