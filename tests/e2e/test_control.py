"""The control socket, and `structpipe status` over it."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, PATIENCE, run, wait_for
from traffic import CLIP, Traffic


def control_path(daemon):
    return Path(daemon.wait_for_log(r"(?m)^control: (.+)")[1])


def connect(daemon):
    client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    client.settimeout(PATIENCE)
    client.connect(str(control_path(daemon)))
    return client


def test_status_gives_the_totals(serve, backend):
    daemon = serve(CLIP, "output.when_full=drop")
    traffic = Traffic(daemon)
    traffic.producer.send(b"short")
    traffic.send(10)
    traffic.settled()
    status = daemon.status()
    assert (status["state"], status["backend"], status["transform"]) == ("running", backend, "clip")
    assert (status["producers"], status["consumers"], status["unhealthy"]) == (1, 0, None)
    totals = status["totals"]
    assert (totals["records_in"], totals["records_out"], totals["records_filtered"]) == (80, 0, 20)
    assert totals["records_dropped"]["no_consumer"] == 60
    assert totals["messages_rejected"]["partial_record"] == 1

    result = daemon.command("status")
    assert result.returncode == 0
    for text in ("80 records in all", "60 records (no_consumer)", "1 messages (partial_record)"):
        assert text in result.stdout


def test_status_names_the_bottleneck_and_gives_rates_and_latency(start):
    daemon = start(CLIP)
    assert daemon.status()["bottleneck"]["stage"] == "none"
    traffic = Traffic(daemon)
    traffic.send()
    wait_for(lambda: daemon.status()["bottleneck"]["stage"] == "output", "the output to be named")
    assert daemon.status()["queues"]["waiting_for"] == "a consumer"

    consumer = daemon.consumer()

    def flowing():
        traffic.send()
        traffic.receive(consumer, 1)
        status = daemon.status()
        return (
            status["per_second"]["records_in"] > 0 and status["latency_seconds"]["p50"] and status
        )

    status = wait_for(flowing, "rates")
    rates, latency = status["per_second"], status["latency_seconds"]
    assert rates["bytes_in"] == pytest.approx(12 * rates["records_in"])
    assert rates["records_in"] == pytest.approx(traffic.size * rates["messages_in"])
    assert latency["p50"] <= latency["p99"]


def test_the_verdict_tells_of_rejected_messages(start):
    daemon = start(CLIP)
    producer = daemon.producer()
    sent = []

    def verdict_while_sending():
        sent.append(producer.send(b"short"))
        return daemon.status()["bottleneck"]["text"]

    wait_for(lambda: "dropped in the last second" in verdict_while_sending(), "the rejections")
    total = f"idle; but {len(sent)} messages were rejected and 0 records dropped since the start"
    wait_for(lambda: total in daemon.command("status").stdout, "the total")


def test_status_says_why_auto_took_the_cpu(start, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    daemon = start("engine.backend=auto")
    status = daemon.status()
    assert status["backend"] == "cpu"
    assert f"warning: using the CPU: {status['fallback']}" in daemon.log
    assert "no GPU" in daemon.command("status").stdout


def test_watch_goes_on_until_the_daemon_ends(start):
    daemon = start()
    command = [BINARY, "status", "--watch", "--json", *daemon.arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as watch:
        try:
            first, second = (json.loads(watch.stdout.readline()) for _ in range(2))
            assert first["uptime_seconds"] < second["uptime_seconds"]
            daemon.terminate()
            assert watch.wait(PATIENCE) == 1
        finally:
            watch.kill()


def test_the_default_path_is_private_and_found_again(start, folder):
    configs = [folder / name for name in ("one.conf", "two.conf")]
    daemons = []
    for config in configs:
        config.write_text(f"[input]\nbind = ipc://{config.stem}\n")
        # Empty values unset the harness's choices.
        daemons.append(start("control.socket=", "input.connect=", config=config))
    for config, daemon in zip(configs, daemons, strict=True):
        path = control_path(daemon)
        assert path.stat().st_mode & 0o777 == 0o660
        assert path.parent.stat().st_mode & 0o022 == 0
        assert path.parent.stat().st_uid == os.geteuid()
        result = run("status", "--json", "-c", config.name, cwd=folder)
        assert json.loads(result.stdout)["pid"] == daemon.process.pid

    again = daemons[0].command("serve")
    assert again.returncode == 1
    assert "already running" in again.stderr
    assert daemons[0].command("reload").returncode == 0

    daemons[0].terminate()
    assert daemons[0].wait() == 0
    assert not control_path(daemons[0]).exists()
    for command in ("status", "reload"):
        result = daemons[0].command(command)
        assert result.returncode == 1
        assert "no daemon with these settings" in result.stderr
        assert "-c must name the very file" in result.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a daemon as another user")
def test_sudo_finds_the_daemon_of_the_user_who_ran_it(folder):
    user = 2_000_000_000 + os.getpid()
    try:
        os.chown(folder, user, user)
    except OSError as error:
        pytest.skip(f"this container has no user id to spare: {error}")
    config = folder / "user.conf"
    config.write_text("[input]\nbind = ipc://in\n[output]\nbind = ipc://out\n")
    config.chmod(0o644)
    command = [shutil.copy(BINARY, folder), "serve", "-c", config, "--set=engine.backend=cpu"]
    environment = {**os.environ, "CACHE_DIRECTORY": f"{folder}/cache"}
    with subprocess.Popen(command, user=user, env=environment, stderr=subprocess.PIPE) as daemon:
        try:
            assert any(line.startswith(b"ready") for line in daemon.stderr)
            stranger, owner = (
                run("status", "--json", "-c", config, env={**os.environ, "SUDO_UID": str(uid)})
                for uid in (user + 1, user)
            )
            assert "must run as the user who started it" in stranger.stderr
            assert json.loads(owner.stdout)["pid"] == daemon.pid
        finally:
            daemon.kill()
            shutil.rmtree(f"/tmp/structpipe-{user}", ignore_errors=True)


def test_daemons_without_a_file_are_told_apart_by_their_inputs(start):
    for daemon in [start("control.socket="), start("control.socket=")]:
        assert daemon.status()["pid"] == daemon.process.pid


def test_it_can_be_turned_off(start, folder):
    daemon = start("control.enabled=false")
    assert not (folder / "0/control").exists()
    assert "control.enabled is false" in daemon.command("status").stderr


def test_bad_requests_get_an_error_and_the_connection_goes_on(start):
    requests = {
        b"status": "not a JSON object",
        b"[]": "unknown command",
        b'{"command": "\\u001b[2J\\nready"}': r"unknown command '\x1b[2J\x0aready'",
        b" " * 5000: "at most 4096 bytes",
    }
    with connect(start()) as client:
        for request, cause in requests.items():
            client.send(request)
            reply = json.loads(client.recv(65536))
            assert reply["ok"] is False
            assert cause in reply["error"]
        client.send(b'{"command": "status"}')
        assert json.loads(client.recv(65536))["status"]["state"] == "running"


def test_clients_that_leave_or_never_read_hold_nothing_up(start):
    daemon = start()
    with connect(daemon) as client:
        client.send(b'{"command": "reload"}')
    with connect(daemon) as client:
        for _ in range(500):
            client.send(b'{"command": "status"}')
        daemon.wait_for_log("reloaded")
        assert daemon.status()["reloads"] == 1
