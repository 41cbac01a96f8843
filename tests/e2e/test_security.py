"""Who gets in, and what the daemon refuses to replace or to trust."""

import socket

import pytest
import zmq

from harness import run
from traffic import CLIP, TCP, TRANSPORTS, Traffic, every_kind, every_transport


class Keys:
    def __init__(self, folder):
        self.folder = folder
        for name in ("server", "friend", "stranger"):
            assert run("keygen", folder / name).returncode == 0
        (folder / "allowed").write_bytes(b"# clients\n\n%s  # a friend\n" % self.read("friend.pub"))

    def read(self, name):
        return (self.folder / name).read_bytes().strip()

    def settings(self, side, allowed="allowed"):
        return (
            f"{side}.secret_key={self.folder}/server.key",
            f"{side}.allowed_keys={self.folder}/{allowed}",
        )

    def of(self, name):
        """A client's socket options."""
        return {
            "curve_serverkey": self.read("server.pub"),
            "curve_publickey": self.read(f"{name}.pub"),
            "curve_secretkey": self.read(f"{name}.key"),
        }


@pytest.fixture
def keys(folder):
    return Keys(folder)


def test_keygen_makes_a_pair_and_replaces_nothing(keys, folder):
    secret = keys.read("server.key")
    assert zmq.curve_public(secret) == keys.read("server.pub")
    assert (folder / "server.key").stat().st_mode & 0o777 == 0o600
    again = run("keygen", folder / "server")
    assert again.returncode == 1
    assert keys.read("server.key") == secret
    assert secret.decode() not in again.stdout + again.stderr

    (folder / "friend.key").unlink()
    assert run("keygen", folder / "friend").returncode == 1
    assert not (folder / "friend.key").exists()


@every_kind
@every_transport
def test_outsiders_get_nothing_in_or_out_and_take_nothing(start, keys, kind, transport):
    curve = (*keys.settings("input"), *keys.settings("output"))
    daemon = start(CLIP, f"output.socket={kind}", *curve, *TRANSPORTS[transport])
    traffic = Traffic(daemon, **keys.of("friend"))
    traffic.send(50)
    traffic.wait_until_read()

    def intrude(**options):
        producer = daemon.producer(**options)
        if producer.poll(0, zmq.POLLOUT):
            producer.send(bytes(12), zmq.DONTWAIT)
        return daemon.consumer(**options)

    outsiders = [intrude(**keys.of("stranger")), intrude()]
    for side in ("input", "output"):
        refusal = daemon.wait_for_log(f"{side}: refused .*whose key (.*) is not in")
        assert refusal[1].encode() == keys.read("stranger.pub")
    assert daemon.metrics()["records_out_total"] == 0

    consumer = daemon.consumer(**keys.of("friend"))
    assert traffic.receive(consumer, 50) == list(range(50))
    for number in range(50, 70):
        outsiders.append(intrude(**(keys.of("stranger") if number % 2 else {})))
        traffic.send()
        assert traffic.receive(consumer, 1) == [number]
    daemon.wait_for_metric("peers_refused_total", 22)
    counts = traffic.settled()
    assert (counts["messages_in_total"], counts["dropped"]) == (70, 0)
    assert not any(outsider.poll(0) for outsider in outsiders)


def test_each_side_has_its_own_list(start, keys):
    daemon = start(CLIP, *keys.settings("input"), *keys.settings("output", "stranger.pub"))
    traffic = Traffic(daemon, **keys.of("friend"))
    traffic.send()
    producer_as_consumer = daemon.consumer(**keys.of("friend"))
    daemon.wait_for_log("is not in output.allowed_keys")
    assert traffic.receive(daemon.consumer(**keys.of("stranger")), 1) == [0]
    assert not producer_as_consumer.poll(0)


def test_a_router_with_keys_from_credentials(start, keys, folder, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(folder))
    curve = ("input.secret_key=credential:server.key", "input.allowed_keys=credential:allowed")
    daemon = start(CLIP, "input.socket=router", *curve)
    stranger = daemon.producer(**keys.of("stranger"))
    daemon.wait_for_log("is not in input.allowed_keys")
    traffic = Traffic(daemon, **keys.of("friend"))
    traffic.send()
    assert traffic.receive(traffic.producer, 1) == [0]
    assert not stranger.poll(0)
    assert keys.read("server.key").decode() not in daemon.log


@pytest.mark.parametrize(
    ("text", "cause"), [(None, "No such file"), ("# none\n", "no key"), ("\nshort\n", "list:2")]
)
def test_a_bad_key_file_stops_the_start(start, keys, folder, text, cause):
    if text is not None:
        (folder / "list").write_text(text)
    daemon = start(*keys.settings("input", "list"), ready=False)
    assert daemon.wait() == 2
    assert cause in daemon.log


def test_a_reload_does_not_pretend_to_revoke_a_key(start, keys, folder):
    daemon = start(*keys.settings("input"))
    (folder / "allowed").write_bytes(keys.read("friend.pub"))
    assert daemon.command("reload").returncode == 0
    (folder / "allowed").write_bytes(keys.read("stranger.pub"))
    result = daemon.command("reload")
    assert result.returncode == 2
    assert "the input's keys have changed, which takes a restart" in result.stderr


def test_an_endpoint_beyond_loopback_earns_a_warning_unless_it_has_curve(start, keys):
    assert "warning" not in start(*TCP).log
    # Linux takes a connection to 0.0.0.0 to loopback, where this port is ours and is closed.
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        endpoint = f"tcp://0.0.0.0:{held.getsockname()[1]}"
        for side in ("input", "output"):
            setting = f"{side}.connect={endpoint}"
            assert f"warning: {side}: {endpoint} is not loopback" in start(setting).log
            assert "warning" not in start(setting, *keys.settings(side)).log


@pytest.mark.parametrize("key", ["input.bind=ipc://", "output.bind=ipc://", "control.socket="])
def test_a_bind_never_replaces_a_file(start, folder, key):
    (folder / "precious").write_text("data")
    daemon = start(f"{key}{folder}/precious", ready=False)
    assert daemon.wait() == 1
    assert "exists and is not a socket" in daemon.log
    assert (folder / "precious").read_text() == "data"


def test_a_bind_replaces_a_dead_daemons_socket_but_not_a_live_ones(start, folder):
    first = start()
    taken = [
        f"input.bind={first.inputs[0]}",
        f"output.bind={first.outputs[0][1]}",
        f"control.socket={folder}/0/control",
    ]
    for setting in taken:
        second = start(setting, ready=False)
        assert second.wait() == 1
        assert "in use by a running process" in second.log
    assert first.roundtrip(b"") == b""
    assert first.status()["state"] == "running"

    first.process.kill()
    first.wait()
    for client in first.sockets:
        client.close()
    assert start(*taken).roundtrip(b"") == b""


@pytest.mark.parametrize("threads", [1, 3])
def test_a_tcp_port_is_never_shared_with_another_daemon(start, threads):
    first = start(*TCP, f"input.io_threads={threads}")
    second = start(f"input.bind={first.inputs[0]}", f"input.io_threads={threads}", ready=False)
    assert second.wait() == 1
    assert "Address already in use" in second.log


@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_a_cache_folder_that_others_can_write_is_refused(start, folder, mode):
    (folder / "cache").mkdir()
    (folder / "cache").chmod(mode)
    daemon = start(f"transform.cache={folder}/cache", ready=False)
    assert daemon.wait() == 2
    assert "others can write to the cache folder" in daemon.log
    assert list((folder / "cache").iterdir()) == []
