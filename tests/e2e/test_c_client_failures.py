"""libstructpipe's request client while daemons die, freeze and vanish."""

import signal
import socket

import numpy as np
import pytest

import namespaces
from c_fixtures import ROUTER
from c_fixtures import drive_fixture as drive_fixture
from c_fixtures import launch_fixture as launch_fixture
from harness import kinematics, particles, wait_for

RECORDS = particles(60_000)
LOAD = {"records": RECORDS, "results": kinematics(RECORDS), "job": 9_001, "request_size": 150_000}
SHARED = {"shared_in": True, "shared_out": True}


def await_more_work(daemon, client, records):
    goal = daemon.metrics()["records_in_total"] + records

    def reached():
        assert client.process.poll() is None, client.process.stderr.read()
        return daemon.metrics()["records_in_total"] >= goal

    wait_for(reached, "the client to send more")


@pytest.mark.parametrize("memory", [{}, SHARED], ids=["sockets", "shared"])
def test_twenty_kills(serve, drive, folder, memory):
    endpoint = f"ipc://{folder}/router"
    daemon = serve(ROUTER, f"input.bind={endpoint}")
    client = drive("client", connect=[endpoint], **LOAD, **memory)
    for _ in range(20):
        await_more_work(daemon, client, len(RECORDS))
        daemon.process.kill()
        daemon.wait()
        daemon = serve(ROUTER, f"input.bind={endpoint}")
    [status] = client.reports()
    assert status["unanswered"] >= 20
    assert status["by_reference"] >= (0.9 * status["answered"] if memory else 0)


def test_three_hosts_of_which_one_is_killed_and_one_cut_off(serve, drive):
    with namespaces.network(3) as net:
        daemons = []
        for host in net.hosts:
            with host.enter():
                daemons.append(serve(ROUTER, f"input.bind=tcp://{host.address}:5555"))
        with net.hub.enter():
            connect = [daemon.inputs[0] for daemon in daemons]
            client = drive("client", connect=connect, resend_ms=300, **LOAD)
        for host, daemon in zip(net.hosts, daemons, strict=True):
            with host.enter():
                await_more_work(daemon, client, len(RECORDS))
        daemons[0].process.kill()
        net.hosts[1].cut_off()
        with net.hosts[2].enter():
            await_more_work(daemons[2], client, 3 * len(RECORDS))
        killed, cut_off, _ = client.reports()
    assert not killed["alive"]
    assert cut_off["problem"] == "it has gone silent"
    assert cut_off["unanswered"] > 0


def test_a_frozen_daemon_is_passed_over_and_then_used_again(start, drive):
    frozen, other = start(ROUTER), start(ROUTER)
    client = drive("client", connect=frozen.inputs + other.inputs, resend_ms=100, **LOAD)
    await_more_work(frozen, client, len(RECORDS))
    frozen.process.send_signal(signal.SIGSTOP)
    try:
        await_more_work(other, client, 3 * len(RECORDS))
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    await_more_work(frozen, client, 3 * len(RECORDS))
    assert client.reports()[0]["unanswered"] > 0


def test_a_reference_stays_with_a_frozen_daemon(start, drive):
    frozen, other = start(ROUTER), start(ROUTER)
    connect = frozen.inputs + other.inputs
    client = drive("client", connect=connect, resend_ms=100, timeout_ms=2000, **LOAD, **SHARED)
    await_more_work(frozen, client, 2 * len(RECORDS))
    frozen.process.send_signal(signal.SIGSTOP)
    try:
        wait_for(client.process.poll, "the client to give up")
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    assert client.failure().startswith("ETIMEDOUT: no answer in 2000 ms, and a daemon may yet")


def test_an_unanswered_attach_holds_up_neither_the_time_out_nor_others(start, drive, folder):
    mute, other = start(ROUTER), start(ROUTER)
    (folder / "0/control").unlink()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
        control.bind(f"{folder}/0/control")
        control.listen()
        errors = drive("client", connect=mute.inputs, timeout_ms=2000, **LOAD, **SHARED).failure()
        assert errors.startswith("ETIMEDOUT")
        assert "it has not answered on its control socket" in errors
        client = drive("client", connect=mute.inputs + other.inputs, **LOAD, **SHARED)
        passed_over, used = client.reports()
    assert passed_over["answered"] == 0
    assert used["by_reference"] == used["answered"] > 0


def test_no_daemon(drive, folder):
    errors = drive("client", connect=[f"ipc://{folder}/none"], timeout_ms=100, **LOAD).failure()
    assert errors == f"ETIMEDOUT: no answer in 100 ms: ipc://{folder}/none: cannot connect\n"


def test_resending_has_a_limit(start, drive, folder):
    overrides = ROUTER, f"input.bind=ipc://{folder}/router"
    daemon = start(*overrides)
    client = drive("client", connect=daemon.inputs, max_attempts=1, **LOAD)
    # A kill can fall between two rounds, when nothing is unanswered.
    while client.process.poll() is None:
        wait_for(
            lambda d=daemon: client.process.poll() or d.metrics()["records_in_total"] > 100_000,
            "work, or the client's end",
        )
        daemon.process.kill()
        daemon.wait()
        daemon = start(*overrides)
    assert "went unanswered 1 times" in client.failure()


def test_a_restart_with_other_layouts_ends_the_work(start, drive, folder):
    overrides = ROUTER, f"input.bind=ipc://{folder}/router"
    daemon = start(*overrides)
    client = drive("client", connect=daemon.inputs, **LOAD)
    await_more_work(daemon, client, 1)
    daemon.process.kill()
    daemon.wait()
    daemon = start(*overrides, "transform.name=kepler")
    assert "its input records have other fields" in client.failure()
    assert daemon.metrics()["records_in_total"] == 0


@pytest.mark.parametrize("memory", [{}, SHARED], ids=["sockets", "shared"])
def test_a_rejection_is_final_and_names_the_records(start, drive, transform_file, memory):
    source = """
        void transform(const int *in, int *out)
        {
            *out = *in == 2000 ? *(volatile int *)(long)*in : *in;
        }
    """
    daemon = start(ROUTER, transform_file(source))
    numbers = np.arange(5000, dtype="<i4")
    work = {"records": numbers, "results": numbers, "request_size": 4096}
    errors = drive("client", connect=daemon.inputs, **work, **memory).failure()
    assert errors.startswith(f"EBADMSG: {daemon.inputs[0]}, records 1024 to 2047: ERROR: ")
