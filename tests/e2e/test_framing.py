"""input.header, the framings and input.sequence, on each transport."""

import struct

import numpy as np
import pytest
import zmq

import captures
from harness import run
from traffic import rejected
from udp_fixtures import COPY, UDP, connect, numbered, receive

A, B = numbered(1), numbered(2)
SHORT, FILLED = b"abc", b"abc" + bytes(5)


def prefixed(code, *records):
    return b"".join(struct.pack(code, len(record)) + record for record in records)


def tagged(body, offset=0, tags=()):
    """Each tag is at the offset, with the key "k", that value, and no source."""
    parts = (struct.pack("<Q", offset) + b"\2\0\1k" + value + b"\1" for value in tags)
    return struct.pack("<HB2Q", 0x5FF0, 1, offset, len(tags)) + b"".join(parts) + body


# For each framing: payloads with their records, and payloads with the cause of their rejection.
CASES = {
    "records": ([(A + B, A + B), (B, B), (B, B)], [(A + SHORT, "less a header of 3,")]),
    "single": ([(A, A), (SHORT, FILLED), (B, B)], [(A + B, "too many for a single record")]),
    "gnuradio": (
        [(tagged(A + B), A + B), (tagged(B, 2, [b"\3\0\0\0\5"]), B)],
        [(A + B + A, "header of GNU Radio"), (tagged(b"", 0, [b"\x0e"]), "header of GNU Radio")],
    ),
    **{
        name: (
            [(prefixed(code, A, SHORT, b"", B), A + FILLED + bytes(8) + B), (prefixed(code, B), B)],
            [
                (prefixed(code, A, B)[:-1], "but only 7 bytes follow"),
                (prefixed(code, A + B), "is 16, but a record has 8"),
                (prefixed(code, A) + b"\0", "ends inside the length"),
            ],
        )
        for name, code in {
            "length16be": ">H",
            "length16le": "<H",
            "length32be": ">I",
            "length32le": "<I",
        }.items()
    },
}
HEADER = b"hdr"


@pytest.mark.parametrize("framing", CASES)
@pytest.mark.parametrize("transport", [(), (UDP,)], ids=["zeromq", "udp"])
def test_live(start, transform_file, folder, framing, transport):
    good, bad = CASES[framing]
    copy = "output.copy.from=input", f"output.copy.file={folder}/copy.raw"
    framed = "input.header=3", f"input.framing={framing}"
    daemon = start(transform_file(COPY), *framed, *copy, *transport)
    sender, consumer = connect(daemon) if transport else daemon.producer(), daemon.consumer()
    for payload in [*(HEADER + payload for payload, _ in bad + good), b"h", HEADER + good[0][0]]:
        sender.send(payload)
    expected = [records for _, records in [*good, good[0]]]
    assert [consumer.recv() for _ in expected] == expected
    assert daemon.metrics()[rejected("partial_record")] == len(bad) + 1
    for cause in [*(cause for _, cause in bad), "shorter than input.header"]:
        daemon.wait_for_log(cause)

    (folder / "in.raw").write_bytes(A + B)
    where = ["--endpoint", daemon.inputs[0]] if transport else []
    assert daemon.command("send", folder / "in.raw", *where).returncode == 0
    assert receive(consumer, 16) == A + B
    daemon.terminate()
    assert daemon.wait() == 0
    assert (folder / "copy.raw").read_bytes() == b"".join(expected) + A + B


@pytest.mark.parametrize("framing", CASES)
def test_captured(folder, transform_file, framing):
    good, bad = CASES[framing]
    (folder / "in.pcap").write_bytes(captures.of_payloads(HEADER + p for p, _ in bad + good))
    settings = transform_file(COPY), "input.header=3", f"input.framing={framing}"
    done = run("run", *(f"--set={s}" for s in settings), folder / "in.pcap", "-", text=False)
    assert done.stdout == b"".join(records for _, records in good)
    assert f"skipped {len(bad)} payloads".encode() in done.stderr


def test_records_after_an_odd_header_on_every_back_end(serve, transform_file):
    daemon = serve(transform_file(COPY), "input.header=3", "engine.transfer=mapped")
    assert daemon.roundtrip(HEADER + numbered(0, 100_000)) == numbered(0, 100_000)


def test_filling_up_is_bounded(start, transform_file):
    daemon = start(transform_file(COPY), "input.framing=length16be", "input.max_message=1KiB")
    daemon.producer().send(bytes(2 * 129))
    daemon.wait_for_log("129 records, filled up to 8 bytes, are over input.max_message")


def test_tags_pass_only_where_records_map_one_to_one(start, transform_file, folder):
    source = COPY + "_Bool odd(const struct record *in, int *out) { return *out = in->number % 2; }"
    daemon = start(
        transform_file(source),
        *("transform.steps=transform,odd", "output.from=transform", "output.socket=push"),
        *(f"{side}.framing=gnuradio" for side in ("input", "output", "output.odd")),
        f"output.odd.bind=ipc://{folder}/odd",
    )
    first, second = tagged(A + B, 70, [b"\0"]), tagged(A, 72)
    assert [daemon.roundtrip(payload) for payload in (first, second)] == [first, second]
    one = struct.pack("<i", 1)
    odd = daemon.socket(zmq.SUB, f"ipc://{folder}/odd", subscribe=b"")
    assert [odd.recv(), odd.recv()] == [tagged(one, 0), tagged(one, 1)]
    assert daemon.log.count("output.odd: tags are left out") == 1


def test_recv_reads_a_framed_output(start, transform_file):
    daemon = start(transform_file(COPY), "output.framing=gnuradio")
    daemon.producer().send(A + B)
    assert daemon.command("recv", "--count=2", text=False).stdout == A + B


@pytest.mark.parametrize("transport", [(), (UDP,)], ids=["zeromq", "udp"])
def test_tags_under_the_default_framing_earn_a_warning(start, transform_file, transport):
    daemon = start(transform_file(COPY), *transport)
    sender = connect(daemon) if transport else daemon.producer()
    sender.send(numbered(0, 4))
    sender.send(tagged(bytes(13)))
    daemon.wait_for_log("tags may be read as records.*input.framing = gnuradio")
    sender.send(tagged(A))
    daemon.wait_for_log("rejected a message.*input.framing = gnuradio")


def test_a_client_is_told_of_a_routers_framing(start, folder):
    daemon = start("input.socket=router", "input.header=4")
    (folder / "in.raw").write_bytes(bytes(80))
    assert "input.header" in daemon.command("send", folder / "in.raw", "--timeout=0.5").stderr


@pytest.mark.parametrize(
    ("member", "dtype", "numbers", "missing", "late", "restarts"),
    [
        ("uint32_t n", "<u4", [5, 6, 9, 9, 10, 5000], 2 + 4989, 0, 0),
        ("uint8_t n", "u1", [253, 254, 255, 0, 2, 3], 1, 0, 0),
        ("int16_t n", "<i2", [32766, -32768, -32767], 1, 0, 0),
        ("__be16 n", ">u2", [255, 256, 258], 1, 0, 0),
        ("uint16_t n : 12, flags : 4", "<u2", [0xFFE, 0x1FFF, 0x2001], 1, 0, 0),
        ("uint64_t n", "<u8", [1, 4, 2, 5, 7, 3], 1, 2, 0),
        ("uint32_t n", "<u4", [1, 2, 3, 4, 5, 1, 2, 4], 1, 0, 1),
        ("uint16_t n", "<u2", [40000, 40001, 0, 1, 2], 0, 0, 1),
        ("uint32_t n", "<u4", [9000, 9001, 2**31 + 5, 9003, 9004, 9001, 9005], 1, 0, 2),
    ],
)
def test_sequence(start, transform_file, member, dtype, numbers, missing, late, restarts):
    source = f"""#include <linux/types.h>\n#include <stdint.h>\nstruct record {{ {member}; }};
        void transform(const struct record *in, char *out) {{}}"""
    daemon = start(transform_file(source), "input.sequence=n")
    daemon.roundtrip(np.array(numbers, dtype).tobytes())
    daemon.wait_for_metric("records_missing_total", missing)
    totals = daemon.status()["totals"]
    assert (totals["records_out_of_order"], totals["sequence_restarts"]) == (late, restarts)
    daemon.terminate()
    daemon.wait()
    counts = [line.split()[1] for line in daemon.log.splitlines() if "records are missing" in line]
    assert sum(map(int, counts)) == missing


def test_sequence_in_run_and_its_refusals(folder, transform_file):
    (folder / "in.raw").write_bytes(numbered(0, 5) + numbered(8, 5))
    command = "run", "--set", transform_file(COPY), folder / "in.raw", folder / "out.raw"
    assert "3 records are missing" in run(*command, "--set=input.sequence=number").stderr
    assert "did you mean number?" in run(*command, "--set=input.sequence=numbr").stderr
    assert "position is not an integer" in run("check", "--set=input.sequence=position").stderr
