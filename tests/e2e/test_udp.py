"""The udp:// input, and send's replay to it."""

import os
import random
import re
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import captures
import namespaces
import vlp16
from harness import ROOT, run, wait_for
from python_fixtures import pause, resume
from traffic import rejected
from udp_fixtures import COPY, UDP, connect, numbered, receive

LIDAR = ROOT / "examples/lidar/lidar.conf"
EVERYTHING = "params.low=-300,-300,-300", "params.high=300,300,300"


@pytest.mark.parametrize("coalesce", [False, True])
def test_datagrams_of_changing_sizes(serve, transform_file, coalesce):
    daemon = serve(transform_file(COPY), UDP, "input.header=5", f"output.coalesce={coalesce}")
    sender, consumer, rng, first = connect(daemon), daemon.consumer(), random.Random(0), 0
    for _ in range(40):
        count, payloads = rng.choice([1, 150, 1024]), []
        pause(daemon)
        for _ in range(8):
            count = rng.choice([count, count, count, 3, 700])
            payloads.append(numbered(first, count))
            sender.send(b"head!" + payloads[-1])
            first += count
        resume(daemon)
        if coalesce:
            assert receive(consumer, sum(map(len, payloads))) == b"".join(payloads)
        else:
            assert [consumer.recv() for _ in payloads] == payloads
    sender.send(b"head!" + numbered(0, 8187))
    assert consumer.recv() == numbered(0, 8187)
    assert daemon.metrics()["datagrams_received_total"] == 321


def test_a_wrong_size_is_rejected_and_kept(start, transform_file, folder):
    daemon = start(transform_file(COPY), UDP, f"rejects.directory={folder}/rejects")
    sender, consumer = connect(daemon), daemon.consumer()
    for payload in numbered(0), b"nine bytes"[:9], numbered(1):
        sender.send(payload)
    assert [consumer.recv(), consumer.recv()] == [numbered(0), numbered(1)]
    assert daemon.metrics()[rejected("partial_record")] == 1
    kept = wait_for(lambda: list(folder.glob("rejects/rejected-*.bin")), "the payload")
    assert kept[0].read_bytes() == b"nine byte"


def test_each_port_has_its_own_sequence(start, transform_file):
    second = "input.bind=udp://[::1]:*"
    try:
        socket.socket(socket.AF_INET6, socket.SOCK_DGRAM).bind(("::1", 0))
    except OSError:
        second = UDP
    daemon = start(transform_file(COPY), UDP, second, "input.sequence=number")
    senders, consumer = [connect(daemon, 0), connect(daemon, 1)], daemon.consumer()
    for port, number in [(0, 1), (1, 500), (0, 2), (1, 503), (0, 3)]:
        senders[port].send(numbered(number))
        assert consumer.recv() == numbered(number)
    daemon.wait_for_metric("records_missing_total", 2)
    assert "sequence    2 records missing, 0 out of order" in daemon.command("status").stdout


def test_a_stray_number_before_a_pause_is_no_loss(start, transform_file):
    daemon = start(transform_file(COPY), UDP, "input.sequence=number")
    sender, consumer = connect(daemon), daemon.consumer()
    for number, seconds in [(500, 0), (0, 0), (90_000, 0.8), (7, 1.2), (90_001, 0), (90_003, 0)]:
        sender.send(numbered(number))
        assert consumer.recv() == numbered(number)
        time.sleep(seconds)
    daemon.wait_for_metric("records_missing_total", 90_000)
    assert daemon.metrics()["records_missing_total"] == 89_999 + 1
    assert daemon.metrics()["sequence_restarts_total"] == 2


def test_every_datagram_of_an_overload_is_delivered_or_counted(start, transform_file):
    small = "input.receive_buffer=128KiB", "input.pinned_buffer=0", "engine.buffer=64KiB"
    daemon = start(transform_file(COPY), UDP, *small)
    sender, sent = connect(daemon), 0

    def send(count):
        nonlocal sent
        for _ in range(count):
            sender.send(numbered(1000 * sent, 1000))
            sent += 1

    def counted():
        metrics = daemon.metrics()
        totals = [metrics[f"datagrams_{name}_total"] for name in ("received", "dropped", "lost")]
        return totals[0] + totals[2] == sent and totals

    pause(daemon)
    send(100)
    resume(daemon)
    assert wait_for(counted, "the kernel's drops")[2] > 0
    while wait_for(counted, "every datagram")[1] == 0:
        send(10)
    _, dropped, lost = counted()
    consumer = daemon.consumer()
    payloads = [consumer.recv() for _ in range(int(sent - dropped - lost))]
    firsts = [int.from_bytes(payload[:4], "little") for payload in payloads]
    assert payloads == [numbered(first, 1000) for first in sorted(set(firsts))]
    daemon.wait_for_log("the kernel dropped")
    daemon.wait_for_log("input.pinned_buffer is full")
    assert daemon.settled(1000 * len(payloads))["out"] == 1000 * len(payloads)


def test_a_drain_takes_what_the_kernel_holds_and_ends(start, transform_file, folder):
    daemon = start(transform_file(COPY), UDP, f"output.file={folder}/out.raw", "output.bind=")
    sender = connect(daemon)
    pause(daemon)
    for number in range(100):
        sender.send(numbered(number))
    daemon.terminate()
    resume(daemon)
    with pytest.raises(ConnectionRefusedError):  # noqa: PT012
        for number in range(100, 10**7):
            sender.send(numbered(number))
    assert daemon.wait() == 0
    results = np.fromfile(folder / "out.raw", "<u4")[::2]
    assert results[:100].tolist() == list(range(100))


def test_a_drain_that_runs_out_of_time_counts_what_it_leaves(start, transform_file):
    settings = "input.pinned_buffer=0", "engine.buffer=1KiB", "output.drain_timeout=500ms"
    daemon = start(transform_file(COPY), UDP, *settings)
    sender, sent = connect(daemon), 0
    while daemon.metrics()["datagrams_dropped_total"] == 0:
        for _ in range(4):
            sender.send(numbered(0, 4000))
        sent += 4
        daemon.wait_for_metric("datagrams_received_total", sent)
    # More than the receiver can drop before it hears of the drain, where the kernel has room.
    pause(daemon)
    for _ in range(20_000):
        sender.send(numbered(0, 100))
    daemon.terminate()
    resume(daemon)
    assert daemon.wait() == 1

    def logged(pattern):
        return int(re.search(pattern, daemon.log)[1])

    held = logged(r"stopped: (\d+) records in") // 4000
    unread = logged(r"and (\d+) datagrams in it are undelivered")
    dropped, lost = logged(r"(\d+) of them dropped"), logged(r"(\d+) lost in the kernel")
    assert held + unread + dropped + lost == sent + 20_000


def test_a_capped_buffer_is_named(start, monkeypatch):
    if os.geteuid() == 0:
        monkeypatch.setattr("harness.WRAPPER", ["setpriv", "--bounding-set=-net_admin"])
    daemon = start(UDP, "input.receive_buffer=512MiB")
    assert "sysctl -w net.core.rmem_max=536870912" in daemon.log


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ([UDP, "input.bind=tcp://127.0.0.1:1"], "of another kind"),
        (["input.connect=udp://127.0.0.1:1"], "input.connect does not go with udp://"),
        (["output.bind=udp://127.0.0.1:1"], "UDP is only an input"),
        ([UDP, "input.socket=router"], "input.socket does not go with udp://"),
        (["input.interface=lo"], "input.interface does not go with ipc://"),
        ([UDP, "input.header=65500"], "no datagram can hold a record of 80 bytes"),
        ([UDP, "input.interface=nothing0"], "no network interface named nothing0"),
    ],
)
def test_refusals(start, overrides, cause):
    daemon = start(*overrides, ready=False)
    assert daemon.wait() != 0
    assert cause in daemon.log


def test_a_port_in_use_and_a_port_that_is_closed(start, folder):
    first = start(UDP)
    second = start(f"input.bind={first.inputs[0]}", ready=False)
    assert second.wait() == 1
    assert "Address already in use" in second.log
    first.terminate()
    first.wait()
    (folder / "in.raw").write_bytes(bytes(80))
    refused = run("send", "--set", f"input.bind={first.inputs[0]}", folder / "in.raw")
    assert (refused.returncode, "no daemon listens" in refused.stderr) == (1, True)


@pytest.mark.parametrize("options", [[], ["--rate=recorded"], ["--rate=10"]], ids=str)
def test_send_is_never_ahead_of_its_pace(folder, transform_file, options):
    capture = captures.of_payloads(map(numbered, range(3)), gap_us=100_000)
    (folder / "in.pcap").write_bytes(capture)
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        where = f"--set=input.bind=udp://127.0.0.1:{receiver.getsockname()[1]}"
        done = run("send", "--set", transform_file(COPY), where, folder / "in.pcap", *options)
        assert [receiver.recv(99) for _ in range(3)] == [numbered(i) for i in range(3)]
    assert float(done.stderr.split(" records in ")[1].split()[0]) >= 0.2


@pytest.fixture(params=["made up", "real"])
def lidar_capture(request, folder, data_file):
    """A capture, and its points by run."""
    if request.param == "real":
        path, count = data_file("vlp16.pcap"), 73_486
    else:
        packets = vlp16.make_packets(50)
        path, count = folder / "made.pcap", np.count_nonzero(packets["block"]["echo"]["distance"])
        path.write_bytes(captures.of_payloads([bytes(512), *map(bytes, packets)], gap_us=1327))

    def points(backend):
        settings = (f"--set={s}" for s in (*EVERYTHING, f"engine.backend={backend}"))
        results = run("run", "-c", LIDAR, *settings, path, "-", text=False).stdout
        assert len(results) == count * vlp16.POINT.itemsize
        return results

    return path, points


def test_a_replay_gives_the_points_of_the_file(serve, backend, lidar_capture):
    path, points = lidar_capture
    daemon = serve(UDP, *EVERYTHING, config=LIDAR)
    consumer, expected = daemon.consumer(), points(backend)
    assert daemon.command("send", path, "--endpoint", daemon.inputs[0]).returncode == 0
    assert receive(consumer, len(expected)) == expected


@pytest.mark.parametrize("group", ["239.1.2.3", "[ff12::123]"])
def test_multicast_between_two_hosts(start, lidar_capture, group):
    path, points = lidar_capture
    endpoint, expected = f"input.bind=udp://{group}:2368", points("cpu")
    with namespaces.network(1) as net:
        if ":" in group:
            net.hub.add_ipv6("port0", "fd00::1")
            net.hosts[0].add_ipv6("uplink", "fd00::2")
        with net.hosts[0].enter():
            settings = endpoint, "input.interface=uplink", *EVERYTHING
            daemons = [start(*settings, config=LIDAR) for _ in range(2)]
        consumers = [daemon.consumer() for daemon in daemons]
        with net.hub.enter():
            sent = run("send", "-c", LIDAR, "--set", endpoint, "--set=input.interface=port0", path)
        assert sent.returncode == 0, sent.stderr
        assert [receive(consumer, len(expected)) for consumer in consumers] == [expected] * 2
    assert "UDP has no authentication" in daemons[0].log


def test_the_feed_example(serve, folder):
    example, path = ROOT / "examples/feed", folder / "feed.pcap"
    subprocess.run([sys.executable, example / "make_capture.py", path], check=True)
    data, at, trades = path.read_bytes(), 24, []
    while at < len(data):
        end = at + 16 + int.from_bytes(data[at + 8 : at + 12], "little")
        at += 16 + 28 + 20
        while at < end:
            message = data[at + 2 : (at := at + 2 + int.from_bytes(data[at : at + 2], "big"))]
            if message.startswith(b"T"):
                _, _, time, symbol, price, size = np.frombuffer(message, "S1,>u4,>u8,S8,>u4,>u4")[0]
                trades.append((symbol, time, price / 1e4, size))
    expected = np.array(trades, "S8,<i8,<f8,<u8").tobytes()
    assert len(trades) > 1000
    done = run("run", "-c", example / "feed.conf", path, "-", text=False)
    assert (done.stdout, b"warning" in done.stderr) == (expected, False)
    daemon = serve(UDP, config=example / "feed.conf")
    consumer = daemon.consumer()
    assert daemon.command("send", path, "--endpoint", daemon.inputs[0]).returncode == 0
    assert receive(consumer, len(expected)) == expected
