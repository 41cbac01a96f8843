"""`structpipe send` and `structpipe recv`, against the daemon and against stock sockets."""

import contextlib
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import zmq

from harness import BINARY, PATIENCE, kinematics, particles, run, wait_for

RECORDS = particles(30_000)


@pytest.fixture
def source(folder):
    np.save(folder / "in.npy", RECORDS)
    return folder / "in.npy"


@pytest.fixture
def spawn():
    jobs = []

    def start_command(*args):
        jobs.append(subprocess.Popen([BINARY, *map(str, args)], stderr=subprocess.PIPE, text=True))
        return jobs[-1]

    yield start_command
    for job in jobs:
        job.kill()
        job.communicate()


@pytest.fixture
def stock():
    with zmq.Context() as context:

        def make(kind):
            socket = context.socket(kind)
            socket.rcvtimeo = socket.sndtimeo = PATIENCE * 1000
            sockets.append(socket)
            return socket

        sockets = []
        yield make
        for socket in sockets:
            socket.close(0)


def finish(job):
    log = job.communicate(timeout=PATIENCE)[1]
    return job.returncode, log


@pytest.mark.parametrize("taken", ["last", "input"])
def test_recv_reads_a_named_output(folder, spawn, stock, taken):
    sent = RECORDS[:10].tobytes() if taken == "input" else kinematics(RECORDS[:10])
    daemon = stock(zmq.PUSH)
    daemon.bind(f"ipc://{folder}/a")
    keys = [f"bind=ipc://{folder}/a", "socket=push", f"from={taken}"]
    settings = [f"--set=output.a.{key}" for key in keys]
    settings += ["--set=input.socket=router", f"--set=control.socket={folder}/control"]
    job = spawn("recv", *settings, "--output=A", "--count=10", folder / "out.npy")
    daemon.send(sent)
    assert finish(job)[0] == 0
    assert np.load(folder / "out.npy").tobytes() == sent


@pytest.mark.parametrize(("name", "cause"), [("b", "no [output.b]"), ("a", "writes files")])
def test_recv_refuses_an_output_that_it_cannot_read(name, cause):
    result = run("recv", "--set=output.a.file=a.raw", f"--output={name}")
    assert (result.returncode, cause in result.stderr) == (2, True)


def open_files(job):
    files = set()
    for link in Path(f"/proc/{job.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            files.add(link.readlink())
    return files


def sequence(messages, records, kind=1):
    return struct.pack("<4sBBHQQQ", b"\x89SPP", 1, kind, 0, 7, messages, records)


@pytest.mark.parametrize(
    "settings",
    [
        [],
        ["input.socket=sub", "input.subscribe=lidar", "output.socket=push"],
        ["input.payload_frame=2", "output.sequence=true"],
        ["input.max_message=8000"],
    ],
    ids=str,
)
def test_from_file_to_file(start, spawn, folder, source, settings):
    daemon = start(*settings)
    recv = spawn("recv", *daemon.arguments, folder / "out.npy", "--count", 2 * len(RECORDS) - 1)
    sent = daemon.command("send", source, source)
    assert sent.returncode == 0, sent.stderr
    assert finish(recv)[0] == 0
    assert np.load(folder / "out.npy").tobytes() == (2 * kinematics(RECORDS))[:-24]


def test_recv_stops_at_the_end_of_the_stream(start, spawn, folder, source):
    daemon = start("output.sequence=true")
    recv = spawn("recv", *daemon.arguments, folder / "out", "--topic=a")
    assert daemon.command("send", source, "--topic=a").returncode == 0
    daemon.settled(len(RECORDS))
    daemon.terminate()
    assert finish(recv)[0] == 0
    assert (folder / "out").read_bytes() == kinematics(RECORDS)


def test_a_router_sends_the_results_back(start, folder, source):
    daemon = start("input.socket=router")
    result = daemon.command("send", source, "--output", folder / "out.csv", "--records=999")
    assert result.returncode == 0, result.stderr
    assert np.loadtxt(folder / "out.csv", delimiter=",", skiprows=1).tobytes() == kinematics(
        RECORDS
    )
    assert "has no output" in daemon.command("recv").stderr


def test_a_bad_file_does_not_cost_the_results_of_the_others(start, folder, source):
    daemon = start("input.socket=router")
    out = folder / "out.raw"
    for files in ([folder / "absent", source], [folder / "absent"]):
        assert daemon.command("send", *files, "--output", out).returncode == 1
        assert out.read_bytes() == kinematics(RECORDS)


def test_curve(start, folder, source):
    for name in ("server", "client"):
        run("keygen", folder / name)
    keys = [f"input.secret_key={folder}/server.key", f"input.allowed_keys={folder}/client.pub"]
    daemon = start(*keys)
    consumer = daemon.consumer()
    assert "--secret-key" in daemon.command("send", source).stderr
    for server in ([], [f"--server-key={folder}/server.pub"]):
        options = [f"--secret-key={folder}/client.key", "--records=30000", *server]
        assert daemon.command("send", source, *options).returncode == 0
        assert consumer.recv() == kinematics(RECORDS)


@pytest.mark.parametrize(
    ("settings", "before", "after"),
    [
        (["--topic=t"], [b"t"], []),
        (["--set=input.params_frame=1"], [b"", b""], []),
        (["--set=input.params_frame=2", "--set=input.payload_frame=1", "--topic=t"], [b"t"], [b""]),
    ],
)
def test_send_finds_a_wildcard_and_places_its_frames(spawn, stock, source, settings, before, after):
    pull = stock(zmq.PULL)
    port = pull.bind_to_random_port("tcp://127.0.0.1")
    send = spawn("send", f"--set=input.bind=tcp://*:{port}", source, "--records=30000", *settings)
    assert pull.recv_multipart() == [*before, RECORDS.tobytes(), *after]
    assert finish(send)[0] == 0


def test_send_binds_and_goes_on_after_a_bad_file(spawn, stock, folder, source):
    (folder / "cut.bin").write_bytes(bytes(81))
    pull = stock(zmq.PULL)
    pull.connect(f"ipc://{folder}/in")
    setting = f"--set=input.connect=ipc://{folder}/in"
    send = spawn("send", setting, folder / "cut.bin", source, "--records=30000")
    assert pull.recv() == RECORDS.tobytes()
    status, log = finish(send)
    assert status == 1
    assert "cut.bin is not a whole number" in log


def test_send_fails_without_a_daemon(folder, source):
    result = run("send", source, f"--endpoint=ipc://{folder}/nobody", "--timeout=0.2")
    assert result.returncode == 1
    assert "sent 30000" not in result.stderr


def test_recv_names_a_loss_and_keeps_the_rest(spawn, stock, folder):
    push = stock(zmq.PUSH)
    push.bind(f"ipc://{folder}/out")
    recv = spawn("recv", "--set=output.socket=push", f"--endpoint=ipc://{folder}/out", folder / "r")
    push.send_multipart([sequence(0, 0), b"a" * 24])
    push.send_multipart([sequence(2, 6), b"b" * 24])
    push.send_multipart([sequence(3, 7, kind=2), b""])
    status, log = finish(recv)
    assert status == 1
    assert "5 records in 1 messages were lost" in log
    assert (folder / "r").read_bytes() == b"a" * 24 + b"b" * 24


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_valid_file(spawn, stock, folder, number):
    push = stock(zmq.PUSH)
    push.bind(f"ipc://{folder}/out")
    recv = spawn(
        "recv", "--set=output.socket=push", f"--endpoint=ipc://{folder}/out", folder / "r.npy"
    )
    push.send(kinematics(RECORDS))
    # The warning about this message shows that the one before it has been taken.
    push.send(b"x")
    assert "connecting to ipc://" in recv.stderr.readline()
    assert "warning" in recv.stderr.readline()
    recv.send_signal(number)
    assert finish(recv)[0] == 1
    assert np.load(folder / "r.npy").tobytes() == kinematics(RECORDS)


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--count=1"], 1)])
def test_recv_gives_up_when_idle(folder, options, status):
    endpoint = f"--endpoint=ipc://{folder}/nobody"
    assert run("recv", endpoint, "--timeout=0.1", folder / "r.npy", *options).returncode == status
    assert np.load(folder / "r.npy").shape == (0,)


@pytest.mark.parametrize("side", ["bind", "connect"])
def test_recv_fails_if_the_daemon_dies_before_the_end(start, spawn, folder, side):
    daemon = start("output.sequence=true", f"output.{side}=ipc://{folder}/out")
    recv = spawn("recv", *daemon.arguments, folder / "r")
    daemon.producer().send(RECORDS)
    wait_for(lambda: daemon.settled(len(RECORDS))["unsent_bytes"] == 0, "the results to leave")
    connected = open_files(recv)
    daemon.process.kill()
    wait_for(lambda: connected - open_files(recv), "recv to close its connection")
    recv.terminate()
    status, log = finish(recv)
    assert (status, "went away without ending its stream" in log) == (1, True), log
    assert (folder / "r").read_bytes() == kinematics(RECORDS)


def test_recv_fails_if_it_is_not_let_in(start, folder):
    run("keygen", folder / "k")
    daemon = start(f"output.secret_key={folder}/k.key", f"output.allowed_keys={folder}/k.pub")
    result = run("recv", "--endpoint", daemon.outputs[0][1], "--timeout=1", folder / "r")
    assert (result.returncode, "handshake failed" in result.stderr) == (1, True), result.stderr
