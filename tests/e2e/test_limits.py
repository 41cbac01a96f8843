"""Each stated limit admits what is just within it, and refuses what is just over it by name."""

import pytest

from harness import kinematics, particles, run
from traffic import CLIP, Traffic, assert_asleep, rejected

ROUTER = "input.socket=router"
MIB = 2**20


def ask(client, frames):
    client.send_multipart(frames)
    return client.recv_multipart()


def test_the_size_of_a_message(start):
    daemon = start(ROUTER, "input.max_message=800")
    client = daemon.producer()
    for size in (880, 80 * 100_000):
        status, payload = ask(client, [bytes(size)])
        assert f"{size} bytes".encode() in status
        assert b"input.max_message" in status
        assert payload == b""
    assert ask(client, [particles(10).tobytes()]) == [b"OK", kinematics(particles(10))]
    assert daemon.settled(10)[rejected("too_large")] == 2


def test_a_limit_below_one_record_is_refused_at_the_start(start):
    assert start("input.max_message=80").roundtrip(bytes(80)) == bytes(24)
    daemon = start("input.max_message=79", ready=False)
    assert daemon.wait() == daemon.command("check").returncode == 2
    assert "one record is larger than input.max_message" in daemon.log


def test_a_full_daemon_does_not_wait_for_a_batch_to_fill(start):
    daemon = start(ROUTER, "engine.buffer=1KiB", "engine.max_delay=60s")
    client = daemon.producer(rcvtimeo=30_000)
    assert ask(client, [particles(20).tobytes()]) == [b"OK", kinematics(particles(20))]


def test_the_default_size_of_a_message(start):
    client = start(ROUTER, "transform.name=gather").producer()
    most = 64 * MIB // 12
    assert b"64 MiB" in ask(client, [bytes(12 * (most + 1))])[0]
    assert ask(client, [bytes(12 * most)]) == [b"OK", bytes(4 * most)]


def test_the_size_of_a_result(start, transform_file):
    source = """
    struct in { char x; };
    struct out { char x[65536]; };
    void transform(const struct in *in, struct out *out) { out->x[0] = in->x; }
    """
    client = start(ROUTER, transform_file(source)).producer()
    assert b"over 1 GiB of results" in ask(client, [bytes(16385)])[0]
    assert ask(client, [b"a"]) == [b"OK", b"a" + bytes(65535)]


@pytest.mark.parametrize("count", [65, 20_000])
def test_the_frames_of_a_message(start, count):
    daemon = start(ROUTER)
    client = daemon.producer()
    *_, status, payload = ask(client, [b"x"] * (count - 1) + [bytes(80)])
    assert (status, payload) == (b"ERROR: the message has more than 64 frames", b"")
    assert ask(client, [b"x"] * 63 + [bytes(80)]) == [b"x"] * 63 + [b"OK", bytes(24)]
    assert daemon.settled(1)[rejected("too_many_frames")] == 1


def test_the_size_of_the_settings_file(folder):
    config = folder / "large.conf"
    config.write_text(("#" * 63 + "\n") * (4 * MIB // 64))
    assert run("describe", "-c", config).returncode == 0
    config.write_text(config.read_text() + "\n")
    for path in (config, "/dev/zero"):
        result = run("describe", "-c", path)
        assert result.returncode == 2
        assert "4 MiB" in result.stderr


def test_the_number_of_endpoints(start, folder):
    binds = [
        f"{side}.bind=ipc://{folder}/{side}{n}" for side in ("input", "output") for n in range(30)
    ]
    daemon = start(*binds)
    daemon.producer(29).send(bytes(80))
    assert daemon.consumer(29).recv() == bytes(24)
    refused = start(*binds, f"input.bind=ipc://{folder}/more", ready=False)
    assert refused.wait() == 2
    assert "the limit is 30" in refused.log


def test_the_number_of_messages_held(start):
    daemon = start(CLIP)
    traffic = Traffic(daemon, 4, sndhwm=0)
    traffic.send(9000)
    daemon.wait_for_metric("messages_in_total", 8192)
    assert_asleep(daemon)
    assert daemon.metrics()["messages_in_total"] == 8192
    assert traffic.receive(daemon.consumer(), 9000) == list(range(9000))


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        (["input.queue=2000"], "1 peer, input.queue = 2000 lets ZeroMQ hold 2.0 GiB"),
        (["output.queue=2000", "output.when_full=drop"], "output.queue = 2000 lets ZeroMQ hold"),
    ],
)
def test_a_queue_too_long_for_the_real_messages_earns_a_warning(start, settings, warning):
    daemon = start(CLIP, *settings)
    daemon.producer().send(bytes(MIB // 12 * 12))
    daemon.wait_for_log(warning)


def test_the_default_queue_earns_none_with_8_producers_of_1_mib(start):
    daemon = start(CLIP)
    for _ in range(8):
        daemon.producer().send(bytes(MIB // 12 * 12))
    daemon.wait_for_metric("messages_in_total", 8)
    daemon.wait_for_log("waiting for a consumer")
    assert "lets ZeroMQ hold" not in daemon.log
