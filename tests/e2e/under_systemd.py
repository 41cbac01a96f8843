"""The installed package under a running systemd. These tests change the machine, so their file is
named for pytest to pass it over: tests/install/clean_root.sh runs it in a container."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import zmq

from harness import PATIENCE, kinematics, particles, run, wait_for

ETC = Path("/etc/structpipe")
SCALE = """
struct params { float scale; };
struct value { float x; };
void transform(const struct value *in, struct value *out, const struct params *p)
{
    out->x = in->x == 13 ? *(volatile float *)0 : in->x * p->scale;
}
"""


def systemctl(*args):
    return subprocess.run(["systemctl", *args], check=False, timeout=PATIENCE).returncode


def show(unit, name):
    command = ["systemctl", "show", "--value", "--property", name, unit]
    return subprocess.check_output(command, text=True).strip()


def journal(unit):
    return subprocess.check_output(["journalctl", "--unit", unit, "--output=cat"], text=True)


def add_to_unit(unit, lines):
    folder = Path(f"/etc/systemd/system/{unit}.service.d")
    folder.mkdir()
    (folder / "test.conf").write_text(f"[Service]\n{lines}\n")
    assert systemctl("daemon-reload") == 0


def write_instance(name, scale=2, more=""):
    (ETC / "scale.c").write_text(SCALE)
    (ETC / f"{name}.conf").write_text(
        f"[input]\nsocket = router\nbind = ipc:///run/structpipe/{name}\n{more}\n"
        f"[transform]\nfile = scale.c\n[params]\nscale = {scale}\n"
    )
    return f"structpipe@{name}"


@pytest.fixture(autouse=True)
def connect():
    assert os.environ.get("container") == "systemd-nspawn", "these tests belong in a container"  # noqa: SIM112
    context = zmq.Context()
    sockets = []

    def make(kind, endpoint, **options):
        sockets.append(context.socket(kind))
        for name, value in {"rcvtimeo": PATIENCE * 1000, **options}.items():
            setattr(sockets[-1], name, value)
        sockets[-1].connect(endpoint)
        return sockets[-1]

    yield make
    context.destroy(0)
    systemctl("stop", "structpipe*")
    print(journal("structpipe*"))


@pytest.fixture
def ask(connect):
    def scaled(name, value, **options):
        client = connect(zmq.REQ, f"ipc:///run/structpipe/{name}", **options)
        client.send(np.float32(value).tobytes())
        status, payload = client.recv_multipart()
        return np.frombuffer(payload, "f4")[0] if status == b"OK" else status

    return scaled


def test_stopping_delivers_what_was_accepted(connect):
    assert show("structpipe", "ActiveState") == "inactive"
    assert systemctl("start", "structpipe") == 0
    assert show("structpipe", "StatusText").startswith("running on cpu")
    process = Path("/proc", show("structpipe", "MainPID"))
    assert process.owner() == "structpipe"
    assert re.search(r"(?m)^Seccomp:\s+2$", (process / "status").read_text())
    assert re.search(r"(?m)^(\S+ ){4}/ ro,", (process / "mountinfo").read_text())
    assert list(Path("/var/cache/structpipe").glob("*.compiled"))

    records = particles(1000)
    producer = connect(zmq.PUSH, "tcp://127.0.0.1:5555")
    for _ in range(20):
        producer.send(records.tobytes())
    wait_for(lambda: "waiting for a consumer" in journal("structpipe"), "the records")
    assert systemctl("stop", "--no-block", "structpipe") == 0
    wait_for(lambda: show("structpipe", "StatusText") == "draining", "the drain")
    consumer = connect(zmq.SUB, "tcp://127.0.0.1:5556", subscribe=b"")
    assert [consumer.recv() for _ in range(20)] == [kinematics(records)] * 20
    wait_for(lambda: show("structpipe", "ActiveState") == "inactive", "a clean stop")


def test_a_refused_reload_fails_and_changes_nothing(ask):
    unit = write_instance("reload", scale=2)
    assert systemctl("start", unit) == 0
    process = show(unit, "MainPID")
    write_instance("reload", scale=3)
    assert systemctl("reload", unit) == 0
    assert ask("reload", 5) == 15

    write_instance("reload", scale=4, more="queue = 7")
    assert systemctl("reload", unit) != 0
    write_instance("reload", scale=4, more="no_such_key = 7")
    assert systemctl("reload", unit) != 0
    write_instance("reload", scale=4)
    (ETC / "scale.c").write_text("not C")
    assert systemctl("reload", unit) != 0
    assert ask("reload", 5) == 15

    (ETC / "scale.c").write_text(SCALE.replace("x * p", "x + p"))
    assert systemctl("reload", unit) == 0
    assert ask("reload", 5) == 9
    assert (show(unit, "ActiveState"), show(unit, "MainPID")) == ("active", process)


def test_status_is_for_the_group_and_outlives_another_instance():
    assert systemctl("start", write_instance("one"), write_instance("two")) == 0
    assert systemctl("stop", "structpipe@one") == 0
    command = ["status", "--json", "-c", ETC / "two.conf"]
    for user in ({}, {"user": "nobody", "group": "structpipe"}):
        assert "scale" in json.dumps(json.loads(run(*command, **user).stdout))
    refused = run(*command, user="nobody", group="nogroup", extra_groups=[])
    assert (refused.returncode, "Permission denied" in refused.stderr) == (1, True)


def test_a_crashing_transform_costs_one_message_which_is_kept(ask):
    rejects = Path("/var/lib/structpipe/rejects")
    unit = write_instance("crash", more=f"[rejects]\ndirectory = {rejects}")
    assert systemctl("start", unit) == 0
    assert ask("crash", 13).startswith(b"ERROR")
    assert ask("crash", 4) == 8
    assert systemctl("stop", unit) == 0
    assert np.float32(13).tobytes() in [path.read_bytes() for path in rejects.iterdir()]


def test_output_files_go_in_the_state_folder(ask):
    files = Path("/var/lib/structpipe/files")
    unit = write_instance("files", more=f"[output.disk]\nfile = {files}/%Y/out.npy")
    assert systemctl("start", unit) == 0
    assert ask("files", 4) == 8
    assert systemctl("stop", unit) == 0
    (path,) = files.glob("*/out.npy")
    assert np.load(path)["x"].tolist() == [8]


def test_bad_settings_are_not_retried():
    unit = write_instance("bad", scale="many")
    assert systemctl("start", unit) != 0
    assert (show(unit, "SubState"), show(unit, "ExecMainStatus")) == ("failed", "2")


def test_a_failure_is_retried(ask):
    unit = write_instance("late", more="bind = tcp://127.0.0.1:5599")
    with zmq.Context() as context, context.socket(zmq.PULL) as squatter:
        squatter.bind("tcp://127.0.0.1:5599")
        assert systemctl("start", unit) != 0
        assert "status=1/FAILURE" in journal(unit)
    assert ask("late", 4) == 8


def test_the_watchdog_restarts_only_a_frozen_daemon(ask):
    unit = write_instance("frozen")
    add_to_unit(unit, "WatchdogSec=3s\nTimeoutAbortSec=1s")
    assert systemctl("start", unit) == 0
    started = int(show(unit, "WatchdogTimestampMonotonic"))
    wait_for(lambda: int(show(unit, "WatchdogTimestampMonotonic")) > started + 4e6, "pings")
    assert show(unit, "NRestarts") == "0"
    os.kill(int(show(unit, "MainPID")), signal.SIGSTOP)
    wait_for(lambda: show(unit, "NRestarts") == "1", "the restart")
    assert "Watchdog timeout" in journal(unit)
    assert ask("frozen", 4) == 8


def test_keys_come_from_credentials_that_only_root_can_read(ask):
    assert run("keygen", ETC / "server").returncode == 0
    public, secret = zmq.curve_keypair()
    (ETC / "clients.txt").write_bytes(public + b"\n")
    keys = "secret_key = credential:server.key\nallowed_keys = clients.txt"
    unit = write_instance("keys", more=keys)
    add_to_unit(unit, f"LoadCredential=server.key:{ETC}/server.key")
    assert systemctl("start", unit) == 0
    assert systemctl("reload", unit) == 0
    assert run("status", "-c", ETC / "keys.conf").returncode == 0
    server = (ETC / "server.pub").read_bytes().strip()
    assert (
        ask("keys", 4, curve_serverkey=server, curve_publickey=public, curve_secretkey=secret) == 8
    )


def test_an_upgrade_restarts_what_runs_and_removal_stops_it(ask):
    unit = write_instance("upgraded")
    assert systemctl("enable", "--now", unit) == 0
    before = show(unit, "MainPID")
    subprocess.run(["dpkg", "--install", "/trial/structpipe.deb"], check=True)
    assert show(unit, "MainPID") != before
    assert show("structpipe", "ActiveState") == "inactive"
    assert ask("upgraded", 4) == 8

    subprocess.run(["dpkg", "--purge", "structpipe"], check=True)
    assert show(unit, "MainPID") == "0"
    assert not list(Path("/etc/systemd/system").glob("*.wants/structpipe*"))
    assert not Path("/var/cache/structpipe").exists()
    subprocess.run(["dpkg", "--install", "/trial/structpipe.deb"], check=True)
