import functools
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
import zmq

from harness import BUILD, ROOT, SIMULATOR, Daemon, run

# A shell starts background jobs with SIGINT ignored, and our children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Keeps the tests' transforms out of the user's cache. No other variable takes precedence.
os.environ["CACHE_DIRECTORY"] = str(BUILD / "test-cache")
os.environ.setdefault("STRUCTPIPE_ENGINE", str(BUILD / "daemon/embed/libstructpipe-engine.so"))

DEVICES = [
    pytest.param("cuda", marks=pytest.mark.gpu),
    pytest.param("simulated", marks=pytest.mark.simulated),
]
# The simulator runs the CPU's build of a transform, so these would learn nothing from it.
NOT_SIMULATED = {
    # What a transform computes.
    *("test_complex.py", "test_docs.py", "test_kepler.py", "test_language.py"),
    *("test_random_code.py", "test_shipped.py"),
    # What a client does.
    *("test_c_client_failures.py", "test_python_failures.py", "test_python_usage.py"),
    # How fast a GPU is.
    "test_bench.py",
}


def pytest_collection_modifyitems(items):
    items[:] = [
        item
        for item in items
        if not (item.get_closest_marker("simulated") and item.path.name in NOT_SIMULATED)
    ]


@functools.cache
def why_no_gpu():
    result = run("check", "--set", "engine.backend=cuda")
    return result.stderr.strip() if result.returncode else None


@pytest.fixture
def gpu():
    if reason := why_no_gpu():
        if os.environ.get("STRUCTPIPE_REQUIRE_GPU"):
            pytest.fail(reason)
        pytest.skip(f"needs a GPU: {reason}")


@pytest.fixture
def simulator():
    if not SIMULATOR.exists():
        pytest.skip(f"{SIMULATOR} is not built")


def usable_backend(request):
    if request.param != "cpu":
        request.getfixturevalue({"cuda": "gpu", "simulated": "simulator"}[request.param])
    return request.param


@pytest.fixture(params=["cpu", *DEVICES])
def backend(request):
    return usable_backend(request)


@pytest.fixture(params=DEVICES)
def device(request):
    """A back end with memory of its own."""
    return usable_backend(request)


@pytest.fixture
def folder():
    """Short enough for the paths of sockets, which tmp_path is not."""
    path = Path(tempfile.mkdtemp(prefix="sp-"))
    yield path
    shutil.rmtree(path)


@pytest.fixture
def start(folder):
    """Starts a daemon on the CPU, unless an override says otherwise."""
    context = zmq.Context()
    daemons = []

    def start_daemon(*overrides, config=None, ready=True):
        home = folder / str(len(daemons))
        home.mkdir()
        daemons.append(Daemon(context, home, ["engine.backend=cpu", *overrides], config))
        if ready:
            daemons[-1].wait_until_ready()
        return daemons[-1]

    yield start_daemon
    try:
        for daemon in daemons:
            daemon.close()
    finally:
        for daemon in daemons:
            daemon.process.kill()
        context.destroy(0)


@pytest.fixture
def serve(start, backend):
    """Starts a daemon; the test runs once for each back end."""
    return functools.partial(start, f"engine.backend={backend}")


@pytest.fixture
def transform_file(folder):
    """Writes a transform and returns the override that selects it."""

    def write(source, name="transform.c"):
        (folder / name).write_text(source)
        return f"transform.file={folder / name}"

    return write


@pytest.fixture
def data_file():
    def find(name):
        path = Path(os.environ.get("STRUCTPIPE_TEST_DATA", ROOT / "../shared/data")) / name
        if not path.exists():
            pytest.skip(f"public data is absent: set STRUCTPIPE_TEST_DATA to a folder with {name}")
        return path

    return find


@functools.cache
def has_nvrtc():
    return "GPU build  not tried" not in run("check").stdout


@pytest.fixture
def nvrtc():
    if not has_nvrtc():
        pytest.skip("needs NVRTC, from the CUDA Toolkit")
