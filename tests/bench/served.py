"""A daemon on loopback for memory.py and soak.py, and the options and report that they share."""

import argparse
import contextlib
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

PATIENCE = 60  # Seconds.


class BenchError(Exception):
    """The daemon did something wrong."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise BenchError(otherwise)


class Served:
    def __init__(
        self,
        options: argparse.Namespace,
        folder: Path,
        config: Path,
        ends: Sequence[str] = ("input.bind=tcp://127.0.0.1:*", "output.bind=tcp://127.0.0.1:*"),
    ) -> None:
        self.binary = str(options.binary)
        self.log = folder / "log"
        settings = [
            f"engine.backend={options.backend}",
            *ends,
            f"control.socket={folder}/control",
        ]
        self.arguments = ["-c", str(config), *(f"--set={item}" for item in settings)]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen([self.binary, "serve", *self.arguments], stderr=log)

    def find(self, pattern: str) -> str:
        """Waits for a line of the log, and returns the pattern's group."""
        deadline = time.monotonic() + PATIENCE
        while True:
            running = self.process.poll() is None and time.monotonic() < deadline
            if match := re.search(pattern, self.log.read_text(), re.MULTILINE):
                return match[1]
            require(running, f"no {pattern!r} in the log")
            time.sleep(0.02)

    def endpoint(self, side: str) -> str:
        return self.find(rf"^{side}: \w+ on (\S+)")

    def status(self) -> dict[str, Any]:
        command = [self.binary, "status", "--json", *self.arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        require(done.returncode == 0, done.stderr)
        return dict(json.loads(done.stdout))

    def memory_mib(self, field: str = "VmRSS") -> float:
        text = Path(f"/proc/{self.process.pid}/status").read_text()
        match = re.search(rf"{field}:\s+(\d+) kB", text)
        return int(match[1]) / 1024 if match else 0.0


@contextlib.contextmanager
def serve(options: argparse.Namespace, files: dict[str, str]) -> Iterator[tuple[Served, Path]]:
    """Runs the daemon in a folder with settings.conf and these files. A failure shows its log."""
    with tempfile.TemporaryDirectory(prefix="sp-") as name:
        folder = Path(name)
        for file, text in {"settings.conf": "", **files}.items():
            (folder / file).write_text(text)
        daemon = Served(options, folder, folder / "settings.conf")
        try:
            daemon.find("^(ready)")
            yield daemon, folder
        except BenchError as error:
            sys.exit(f"{daemon.log.read_text()[-4000:]}\nfailed: {error}")
        finally:
            daemon.process.kill()
            daemon.process.wait()


def option_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    default = Path(__file__).resolve().parents[2] / "build/structpipe"
    parser.add_argument("--binary", type=lambda text: Path(text).resolve(), default=default)
    parser.add_argument("--backend", choices=["auto", "cuda", "cpu"], default="auto")
    parser.add_argument("--json", type=Path, metavar="FILE", help="instead of standard output")
    return parser


def report(options: argparse.Namespace, result: dict[str, Any], summary: str) -> None:
    text = json.dumps(result)
    if options.json:
        options.json.write_text(text + "\n")
    else:
        print(text)
    print(summary, file=sys.stderr)
