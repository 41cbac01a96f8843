"""What systemd hears: notifications, and the log."""

import signal
import socket

import pytest

from harness import PATIENCE, arguments, run
from traffic import CLIP, Traffic, rejected


@pytest.fixture
def manager(folder, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"{folder}/notify")
        listener.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", f"{folder}/notify")
        monkeypatch.delenv("WATCHDOG_PID", raising=False)
        monkeypatch.delenv("WATCHDOG_USEC", raising=False)
        yield listener


def hear(manager):
    return dict(line.split("=", 1) for line in manager.recv(4096).decode().splitlines())


def test_ready_reloading_and_stopping(start, manager, folder):
    config = folder / "settings.conf"
    config.write_text("")
    daemon = start("output.drain_timeout=5min", config=config, ready=False)
    assert hear(manager)["READY"] == "1"
    assert all((folder / "0" / name).is_socket() for name in ("input", "output", "control"))

    for text, outcome in (("", "reloaded"), ("nonsense", "reload refused")):
        config.write_text(text)
        daemon.process.send_signal(signal.SIGHUP)
        assert hear(manager)["RELOADING"] == "1"
        assert hear(manager)["READY"] == "1"
        assert outcome in daemon.log

    daemon.terminate()
    stopping = hear(manager)
    assert stopping["STOPPING"] == "1"
    assert int(stopping["EXTEND_TIMEOUT_USEC"]) > 300e6
    assert daemon.wait() == 0


def test_a_failed_start_is_never_ready(start, manager, folder):
    assert start(f"input.bind=ipc://{folder}/absent/input", ready=False).wait() == 1
    manager.setblocking(False)
    with pytest.raises(BlockingIOError):
        manager.recv(4096)


def test_the_watchdog_is_fed_under_back_pressure_and_while_draining(start, manager, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "150000")
    daemon = start(CLIP)
    assert "READY" in hear(manager)
    Traffic(daemon).send()
    while daemon.metrics()["output_waiting"] == 0:
        assert hear(manager) == {"WATCHDOG": "1"}
    assert [hear(manager) for _ in range(3)] == [{"WATCHDOG": "1"}] * 3
    daemon.terminate()
    while "STOPPING" not in hear(manager):
        pass
    assert [hear(manager) for _ in range(3)] == [{"WATCHDOG": "1"}] * 3
    manager.close()


def test_every_line_has_its_level_in_the_journal_and_only_there(folder, monkeypatch):
    def log_of(*overrides, journal=True):
        with (folder / "log").open("w") as log:
            status = (folder / "log").stat()
            monkeypatch.setenv("JOURNAL_STREAM", f"{status.st_dev}:{status.st_ino + (not journal)}")
            sockets = [f"control.socket={folder}/control", f"output.bind=ipc://{folder}/output"]
            # The input cannot bind, so the daemon ends after a few lines.
            settings = [*sockets, f"input.bind=ipc://{folder}/log", "engine.backend=cpu"]
            run("serve", *arguments([*settings, *overrides]), capture_output=False, stderr=log)
        return (folder / "log").read_text().splitlines()

    assert [line[:3] for line in log_of()] == ["<6>", "<6>", "<3>"]
    assert [line[:3] for line in log_of("log.level=warning")] == ["<3>"]
    assert [line.split(":")[0] for line in log_of(journal=False)] == ["control", "output", "error"]

    (folder / "bad.c").write_text("void transform(int *in) { oops }\n")
    lines = log_of(f"transform.file={folder}/bad.c")
    assert len(lines) > 1
    assert all(line.startswith("<3>") for line in lines)


def test_a_peers_bytes_never_reach_the_log_or_the_status_raw(start):
    text = b"\n<3>forged\x1b[2J%s%n"
    daemon = start("input.socket=router", "log.level=debug")
    client = daemon.producer(routing_id=text)
    client.send_multipart([text, text])
    assert client.recv_multipart()[1].startswith(b"ERROR")
    shown = daemon.log + daemon.command("status").stdout + daemon.get("/metrics")
    assert "rejected a message" in shown
    assert "\x1b" not in shown
    assert "\n<3>" not in shown


def test_control_characters_in_the_log_are_escaped():
    assert r"a\x1b[2Jb.c" in run("describe", "--set=transform.file=/absent/a\x1b[2Jb.c").stderr


def test_a_flood_of_bad_messages_is_counted_but_not_logged_in_full(start):
    daemon = start()
    producer = daemon.producer()
    for _ in range(2000):
        producer.send(b"short")
    daemon.wait_for_metric(rejected("partial_record"), 2000)
    assert 0 < daemon.log.count("rejected a message") < 50
