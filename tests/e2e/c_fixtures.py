"""Runs the programs that are built on libstructpipe, which lie beside the daemon's binary."""

import json
import struct
import subprocess
from pathlib import Path

import pytest
import zmq

from harness import BUILD, PATIENCE, ROOT

VECTORS = json.loads((ROOT / "proto/vectors.json").read_text())
FINGERPRINTS = {vector["name"]: vector["fingerprint"] for vector in VECTORS["fingerprints"]}
ROUTER = "input.socket=router"


def built(path):
    if not (BUILD / path).exists():
        pytest.skip(f"{BUILD / path} is not built")
    return BUILD / path


def fnv1a(text):
    value = 0xCBF29CE484222325
    for byte in text.encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:016x}"


def other_offsets():
    """The fingerprint of a particle whose two integers have changed places."""
    text = VECTORS["fingerprints"][0]["text"].replace("id 72", "dt_us 72")
    return fnv1a(text.replace("dt_us 76", "id 76"))


def own_frame(kind, layout="", *values, stream=0):
    return b"\x89SPP" + struct.pack(f"<BBH{layout}", 1, kind, stream, *values)


def curve_for(side, folder):
    """The daemon's overrides and the driver's settings."""
    (server_public, server_secret), (public, secret) = zmq.curve_keypair(), zmq.curve_keypair()
    for name, key in (f"{side}.key", server_secret), (f"{side}.pub", public):
        (folder / name).touch(0o600)
        (folder / name).write_bytes(key + b"\n")
    overrides = [
        f"{side}.secret_key={folder}/{side}.key",
        f"{side}.allowed_keys={folder}/{side}.pub",
    ]
    return overrides, {"server_key": server_public.decode(), "secret_key": secret.decode()}


class Program:
    def __init__(self, *command):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen(command, text=True, **pipes)

    def line(self):
        """Only for a line after which the program prints nothing until it is dismissed."""
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return json.loads(line)

    def output(self):
        """Dismisses it, and expects success."""
        out, errors = self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == 0, errors
        assert not errors
        return out

    def reports(self):
        return [json.loads(line) for line in self.output().splitlines()]

    def failure(self):
        _, errors = self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == 1, errors
        return errors


@pytest.fixture(name="launch")
def launch_fixture():
    programs = []

    def launch(path, *arguments):
        programs.append(Program(built(path), *arguments))
        return programs[-1]

    yield launch
    for program in programs:
        with program.process:
            program.process.kill()


@pytest.fixture(name="drive")
def drive_fixture(launch, tmp_path):
    """Starts tests/e2e/driver. Bytes and arrays among the settings become files."""

    def as_file(value):
        if isinstance(value, Path):
            return str(value)
        path = tmp_path / f"data{len(list(tmp_path.iterdir()))}"
        path.write_bytes(value if isinstance(value, bytes) else value.tobytes())
        return str(path)

    def drive(role, **settings):
        settings = {"timeout_ms": PATIENCE * 1000, **settings}
        return launch("tests/e2e/driver/driver", role, json.dumps(settings, default=as_file))

    return drive


@pytest.fixture(name="stock")
def stock_fixture():
    """Makes a plain ZeroMQ socket, bound, to stand where a daemon would."""
    context = zmq.Context()
    sockets = []

    def bind(kind, endpoint="tcp://127.0.0.1:*", **options):
        sockets.append(context.socket(kind))
        for name, value in {"rcvtimeo": PATIENCE * 1000, **options}.items():
            setattr(sockets[-1], name, value)
        sockets[-1].bind(endpoint)
        return sockets[-1], [sockets[-1].last_endpoint.decode()]

    yield bind
    context.destroy(0)


def c_program(folder, *statements):
    """Builds and runs them as the body of main, and returns the output."""
    library = built("proto/libstructpipe.so")
    source = ['#include <stdio.h>\n#include "particle.h"\nint main(void) {', *statements, "}"]
    (folder / "main.c").write_text("\n".join(source))
    # A library that was built with a sanitizer needs a program that was.
    needed = library.read_bytes()
    runtimes = {"address": b"libasan.so", "thread": b"libtsan.so"}
    flags = [f"-fsanitize={name}" for name, runtime in runtimes.items() if runtime in needed]
    flags += ["-Wall", "-Werror", f"-I{ROOT}/proto", f"-I{ROOT}/examples"]
    link = library, f"-Wl,-rpath,{library.parent}"
    subprocess.run(["cc", *flags, "main.c", *link], cwd=folder, check=True)
    return subprocess.check_output([folder / "a.out"], text=True, timeout=PATIENCE)
