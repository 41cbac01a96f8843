"""NATS servers with JetStream on loopback, for the demo, the tests and the benchmark."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

PATIENCE = 60  # Seconds.


def find_server() -> str | None:
    """Debian puts it where only root's PATH looks."""
    return shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin")


class Servers:
    """One server, or a cluster. `settings` is more of each one's configuration."""

    def __init__(self, folder: Path, count: int = 3, settings: str = "") -> None:
        self.folder = folder
        self._reserved = [self._reserve_port() for _ in range(2 * count)]
        ports = [reserved.getsockname()[1] for reserved in self._reserved]
        self.ports, routes = ports[:count], ports[count:]
        self.urls = [f"nats://127.0.0.1:{port}" for port in self.ports]
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        peers = ", ".join(f'"nats://127.0.0.1:{port}"' for port in routes)
        for index in range(count):
            cluster = (
                f'cluster {{ name: local, listen: "127.0.0.1:{routes[index]}", '
                f"no_advertise: true, routes: [{peers}] }}"
            )
            (folder / f"n{index}.conf").write_text(
                f'server_name: n{index}\nlisten: "127.0.0.1:{self.ports[index]}"\n'
                f'jetstream {{ store_dir: "{folder}/n{index}" }}\n'
                f"{cluster if count > 1 else ''}\n{settings}\n"
            )

    @staticmethod
    def _reserve_port() -> socket.socket:
        """While it is bound nobody is given its port, but a server can listen beside it."""
        reserved = socket.socket()
        reserved.bind(("127.0.0.1", 0))
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return reserved

    def start(self, index: int) -> None:
        program = find_server()
        if program is None:
            raise SystemExit("nats-server is not installed")
        with (self.folder / f"n{index}.log").open("ab") as log:
            command = [program, "-c", str(self.folder / f"n{index}.conf")]
            self.processes[index] = process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + PATIENCE
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                socket.create_connection(("127.0.0.1", self.ports[index])).close()
                return
            time.sleep(0.02)
        raise RuntimeError((self.folder / f"n{index}.log").read_text())

    def kill(self, index: int) -> None:
        process = self.processes.pop(index)
        process.kill()
        process.wait()

    def close(self) -> None:
        for index in list(self.processes):
            self.kill(index)
        for reserved in self._reserved:
            reserved.close()

    def __enter__(self) -> "Servers":
        try:
            for index in range(len(self.ports)):
                self.start(index)
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
