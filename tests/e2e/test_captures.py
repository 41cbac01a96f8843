"""Reading .pcap and .pcapng files."""

import pytest

import captures as c
from harness import run
from udp_fixtures import COPY, numbered

PAYLOADS = [numbered(0), numbered(1, 150), numbered(151, 2)]


@pytest.fixture
def read(folder, transform_file):
    def results(capture, *options, name="in.pcap", status=0):
        (folder / name).write_bytes(capture)
        (out := folder / "out.raw").unlink(missing_ok=True)
        done = run("run", "--set", transform_file(COPY), folder / name, out, *options)
        assert done.returncode == status, done.stderr
        return out.read_bytes() if out.exists() else None, done.stderr

    return results


@pytest.mark.parametrize("link", [c.ETHERNET, c.NULL, c.RAW, c.LOOP, c.COOKED, c.COOKED2])
def test_every_link_with_both_protocols(read, link):
    packets = [
        c.ipv4(c.udp(PAYLOADS[0])),
        c.ipv4(c.udp(PAYLOADS[0]), protocol=6),
        c.ipv6(c.udp(PAYLOADS[1]), options=b"\1\4"),
        c.ipv4(c.udp(PAYLOADS[2]), options=bytes(8)),
    ]
    tags = range(4) if link in (c.ETHERNET, c.COOKED) else [0] * 4
    frames = [c.framed(packet, link, vlans) for packet, vlans in zip(packets, tags, strict=True)]
    results, log = read(c.pcap(frames, link))
    assert results == numbered(0, 153)
    assert "warning" not in log


def test_every_kind_of_file(read, transform_file):
    frames = [c.framed(c.ipv4(c.udp(payload))) for payload in PAYLOADS]
    for capture in c.pcapng(frames), c.pcap(frames, order=">"), c.pcap(frames, nanoseconds=True):
        assert read(capture, name="any.name")[0] == numbered(0, 153)
    piped = run("run", "--set", transform_file(COPY), "-", "-", input=c.pcapng(frames), text=False)
    assert piped.stdout == numbered(0, 153)


def test_raw_records_under_a_captures_name_stay_records(read):
    assert read(numbered(0, 500))[0] == numbered(0, 500)
    assert "--port is for captures" in read(numbered(0, 500), "--port=1", status=2)[1]


def test_a_payload_larger_than_a_batch(read):
    assert read(c.of_payloads(PAYLOADS), "--set=engine.batch_size=56")[0] == numbered(0, 153)


@pytest.mark.parametrize("ip", [c.ipv4, c.ipv6])
def test_fragments_are_put_together_or_named(read, ip):
    first, second, third, fourth = (
        c.fragments(ip, c.udp(numbered(1000 * i, 1000)), i + 1) for i in range(4)
    )
    mixed = [part for pair in zip(first, reversed(second), strict=True) for part in pair]
    contradiction = third[1][:-1] + b"?"
    packets = [first[0], *mixed, contradiction, *third, *fourth[:2], *fourth[3:]]
    results, log = read(c.pcap([c.framed(packet) for packet in packets]))
    assert results == numbered(0, 2000)
    assert "skipped 2 datagrams whose fragments are incomplete" in log


def test_an_old_fragment_does_not_complete_a_later_datagram(read):
    old, new = (c.fragments(c.ipv4, c.udp(numbered(first, 300)), 7) for first in (0, 300))
    others = [c.ipv4(b"", protocol=6)] * 20
    results, log = read(c.pcap(map(c.framed, [old[1], *others, *new]), gap_us=100_000))
    assert results == numbered(300, 300)
    assert "skipped 1 datagrams whose fragments" in log


def test_truncated_and_malformed_packets_are_named(read):
    overlong = c.udp(numbered(0, 2))[:-8]
    frames = [c.framed(c.ipv4(datagram)) for datagram in (*map(c.udp, PAYLOADS), overlong)]
    results, log = read(c.pcap(frames, snap=42 + 64))
    assert results == PAYLOADS[0] + PAYLOADS[2]
    assert "skipped 1 datagrams that are truncated" in log
    assert "skipped 1 datagrams whose headers have contradictory lengths" in log


def test_a_cut_capture_gives_its_whole_packets_and_an_error(read):
    cut = c.of_payloads(PAYLOADS)[:-3]
    results, log = read(cut, status=1)
    assert results == numbered(0, 151)
    assert "is cut short after 2 whole packets" in log
    assert read(cut, "--drop-tail")[0] == numbered(0, 151)


def test_ports(read, folder, transform_file):
    datagrams = [c.udp(PAYLOADS[0], 10), c.udp(b"odd", 20), c.udp(PAYLOADS[2], 30), c.udp(b"x", 20)]
    capture = c.pcap([c.framed(c.ipv4(datagram)) for datagram in datagrams])
    results, log = read(capture)
    assert results == PAYLOADS[0] + PAYLOADS[2]
    assert "skipped 2 payloads that do not fit (2 of 1 to 3 bytes to port 20)" in log
    assert "--port picks one" in log
    results, log = read(capture, "--port=30")
    assert (results, "warning" in log) == (PAYLOADS[2], False)
    results, log = read(capture, "--port=40", status=2)
    assert results is None
    assert "1 of 8 bytes to port 10, 2 of 1 to 3 bytes to port 20, 1 of 16 bytes to port 30" in log
    check = "check", "--set", transform_file(COPY), "--input", folder / "in.pcap"
    assert run(*check, "--port=10").returncode == 0
    assert "not a whole number of 8-byte records" in run(*check, "--port=20").stderr


def test_another_kind_of_link_is_named(read):
    assert "802.11" in read(c.pcap([bytes(60)], link=105), status=2)[1]


def test_each_datagram_is_a_message_to_a_window(folder, transform_file):
    source = transform_file("void count(const long *in, int *out) { ++*out; }")
    (folder / "in.pcap").write_bytes(c.of_payloads(PAYLOADS))
    settings = [
        f"--set={s}" for s in (source, "transform.steps=count", "step.count.window=message")
    ]
    done = run("run", *settings, folder / "in.pcap", "-", "--output-format=text")
    assert done.stdout.split() == ["1", "150", "2"]
