"""The kinds of measurement. Each takes one sample of one contender."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contenders import TUNED_MALLOC, ContenderError, Daemon, Server

Sample = dict[str, float]

LARGE = 16384  # Records in a message.
SCALING_MESSAGES = 200
SPARE_SECONDS = 20
PYTHON_CLIENT = Path(__file__).resolve().parents[1] / "shm/python_client.py"


def run_for_json(command: list[str], timeout: float, environment: dict[str, str]) -> Any:
    try:
        done = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, timeout=timeout
        )
        if done.returncode != 0:
            raise ContenderError(done.stderr.strip()[-1000:] or f"exit status {done.returncode}")
        return json.loads(done.stdout)
    except (OSError, subprocess.TimeoutExpired, json.JSONDecodeError) as error:
        raise ContenderError(str(error)) from error


@dataclass(frozen=True)
class Meter:
    load: Path
    shm_producer: Path
    seconds: float
    warm_up: float

    def _run_load(self, server: Server, *options: str) -> Sample:
        server.check_running()
        command = [
            str(self.load),
            f"--to={','.join(server.inputs)}",
            f"--from={','.join(server.outputs)}",
            f"--workload={server.workload}",
            f"--contender={server.pid}",
            f"--seconds={self.seconds}",
            f"--warm-up={self.warm_up}",
            *options,
        ]
        timeout = self.warm_up + self.seconds + SPARE_SECONDS
        sample: Sample = run_for_json(command, timeout, TUNED_MALLOC)
        return sample

    def throughput(self, server: Server, records: int, producers: int) -> Sample:
        peak_is_fresh = server.reset_peak_memory()
        sample = self._run_load(server, f"--records={records}", f"--producers={producers}")
        if peak_is_fresh:
            sample["peak_rss_mib"] = server.peak_memory_mib()
        return sample

    def latency(self, server: Server) -> Sample:
        return self._run_load(server, "--records=64", "--latency")

    def idle(self, server: Server) -> Sample:
        server.check_running()
        start, cpu = time.monotonic(), server.cpu_seconds()
        time.sleep(self.seconds)
        return {"cpu_percent": 100 * (server.cpu_seconds() - cpu) / (time.monotonic() - start)}

    def scaling(self, server: Server) -> Sample:
        def seconds_for(messages: int, records: int) -> float:
            options = [f"--messages={messages}", f"--records={records}"]
            return self._run_load(server, *options)["seconds"]

        base = seconds_for(SCALING_MESSAGES, LARGE)
        return {
            "base_seconds": base,
            "more_records": seconds_for(10 * SCALING_MESSAGES, LARGE) / base,
            "larger_messages": seconds_for(SCALING_MESSAGES, 10 * LARGE) / base,
        }

    def _run_client(self, server: Server, *program: str) -> Sample:
        server.check_running()
        command = [*program, server.inputs[0], server.workload, str(self.seconds)]
        sample: Sample = run_for_json(command, self.seconds + SPARE_SECONDS, {})
        return sample

    def c_client(self, server: Server) -> Sample:
        return self._run_client(server, str(self.shm_producer), f"--daemon={server.pid}")

    def python_client(self, server: Server) -> Sample:
        return self._run_client(server, sys.executable, str(PYTHON_CLIENT))

    def engine(self, daemon: Daemon) -> Sample:
        # No sockets are involved, so the rates settle sooner.
        command = [*daemon.command("bench"), "--json", "--no-sockets", f"--seconds={self.seconds}"]
        report = run_for_json(command, 10 * self.seconds + SPARE_SECONDS, {})
        try:
            engine = report["stages"]["engine_pinned"]["records_per_second"]
            upload = report["stages"]["pcie_upload"]["records_per_second"]
        except KeyError as error:
            raise ContenderError(f"its report has no {error}") from error
        return {"records_per_second": engine, "pcie_upload": upload}
