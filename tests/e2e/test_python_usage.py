"""The Python package as a user meets it: installed, and through its examples and its page."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest
import zmq

import structpipe
from harness import PATIENCE, ROOT
from python_fixtures import ROUTER

PACKAGE = ROOT / "proto/python"
ENVIRONMENT = {
    **os.environ,
    "PYTHONPATH": f"{PACKAGE}:{os.environ.get('PYTHONPATH', '')}".rstrip(":"),
}
LAST_LINE = "points; the last is at [0.5 1.  1.5]\n"


def output_of(*command, env=ENVIRONMENT, cwd=None):
    options = {"capture_output": True, "text": True, "timeout": 5 * PATIENCE}
    result = subprocess.run(list(map(str, command)), env=env, cwd=cwd, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("name", ["client.py", "shared_memory.py"])
def test_client_examples(serve, name):
    printed = output_of(sys.executable, ROOT / "examples" / name, *serve(ROUTER).inputs)
    assert printed == f"100000 {LAST_LINE}"


def test_stream_examples(start):
    daemon = start("output.sequence=true")
    output_of(sys.executable, ROOT / "examples/produce.py", *daemon.inputs)
    daemon.terminate()
    printed = output_of(sys.executable, ROOT / "examples/consume.py", daemon.outputs[0][1])
    assert printed.count("\n") == 10
    assert printed.endswith(f"10000 {LAST_LINE}")


def test_the_pages_code_prints_what_it_says(start):
    blocks = re.findall(r"(?s)```(\w+)\n(.*?)```", (ROOT / "docs/python.md").read_text())
    checked, daemon = 0, start()
    for language, code in blocks:
        if "pyarrow" in code:  # tests/install/pip has it, and runs that one.
            continue
        if language == "sh":
            daemon = start(*re.findall(r"--set (\S+)", code))
            continue
        code = code.replace("tcp://127.0.0.1:5555", daemon.inputs[0])
        for _, endpoint in daemon.outputs:
            code = code.replace("tcp://127.0.0.1:5556", endpoint)
        promised = re.findall(r"(?m)^print.*  # (.*)", code)
        assert output_of(sys.executable, "-c", code).splitlines() == promised
        checked += len(promised)
    assert checked >= 3


@pytest.mark.parametrize("name", ["kinematics", "kepler"])
def test_the_benchmark_runs(serve, folder, name):
    daemon = serve(ROUTER, f"transform.name={name}")
    script = ROOT / "tests/bench/shm/python_client.py"
    arguments = *daemon.inputs, name, 0, "--records=20000"
    printed = output_of(sys.executable, script, *arguments, env=None, cwd=folder)
    assert json.loads(printed)["records_per_second"] > 0


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installing(start, folder, source):
    """The venv borrows this interpreter's NumPy, pyzmq, pip and setuptools: no network."""
    if source == "git" and not shutil.which("git"):
        pytest.skip("needs git")
    for module in ("pip", "setuptools", "wheel"):
        if subprocess.run([sys.executable, "-c", f"import {module}"], check=False).returncode:
            pytest.skip(f"needs the Python package {module}")
    repository, python = folder / "repository", folder / "venv/bin/python"
    shutil.copytree(PACKAGE, repository / "proto/python")
    output_of(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(
        "\n".join([*site.getsitepackages(), str(Path(zmq.__file__).parents[1])])
    )

    def outside(*command):
        clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return output_of(*command, env=clean, cwd=folder)

    offline = "--no-index", "--no-build-isolation", "--no-cache-dir"
    if source == "wheel":
        outside(python, "-m", "pip", "wheel", *offline, "--no-deps", repository / "proto/python")
        (target,) = folder.glob(f"structpipe-{structpipe.__version__}-py3-none-any.whl")
    else:
        git = "git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            outside(*git, *step)
        target = f"git+{repository.as_uri()}#subdirectory=proto/python"
    outside(python, "-m", "pip", "install", *offline, target)
    shutil.rmtree(repository)

    assert (packages / "structpipe/py.typed").exists()
    example = shutil.copy(ROOT / "examples/shared_memory.py", folder)
    assert outside(python, example, *start(ROUTER).inputs) == f"100000 {LAST_LINE}"


def test_the_version_is_the_daemons():
    assert f"version: '{structpipe.__version__}'" in (ROOT / "meson.build").read_text()
