"""/metrics and /healthz."""

import http.client
import re
import socket

import pytest

from harness import ROOT, particles
from traffic import CLIP, Traffic, health

NAME = r"[a-zA-Z_][a-zA-Z0-9_]*"
LABEL = rf'{NAME}="(?:[^"\\\n]|\\[\\"n])*"'
SAMPLE = re.compile(rf"({NAME})(\{{{LABEL}(?:,{LABEL})*\}})? (\d+(?:\.\d+)?)")


def parse(text):
    """Checks Prometheus's text format, and returns each family's type."""
    assert text.endswith("\n")
    types, helped, series, family = {}, set(), set(), None
    for line in text.splitlines():
        if match := re.fullmatch(rf"# HELP ({NAME}) [^\\]+", line):
            assert match[1] not in helped
            helped.add(match[1])
        elif match := re.fullmatch(rf"# TYPE ({NAME}) (counter|gauge|histogram)", line):
            family = match[1]
            assert family not in types
            assert family.endswith("_total") == (match[2] == "counter")
            types[family] = match[2]
        else:
            match = SAMPLE.fullmatch(line)
            assert match, line
            suffixes = ["_bucket", "_sum", "_count"] if types[family] == "histogram" else [""]
            assert match[1] in [family + suffix for suffix in suffixes]
            assert match.group(1, 2) not in series
            series.add(match.group(1, 2))
    assert helped == set(types)
    return types


def address(daemon):
    return "127.0.0.1", int(daemon.http.rsplit(":", 1)[1])


def test_the_text_is_valid_whatever_the_transform_is_called(start, transform_file):
    source = (
        "struct a { int x; };\nvoid transform(const struct a *in, struct a *out) { *out = *in; }"
    )
    text = start(transform_file(source, "naïve {a=1}, b.c")).get("/metrics")
    assert parse(text)["structpipe_latency_seconds"] == "histogram"
    assert r"na\\xc3\\xafve {a=1}, b" in text


def test_the_manual_has_every_metric_and_reason(start):
    text = start().get("/metrics")
    manual = (ROOT / "docs/operating.md").read_text()
    names = [name.removeprefix("structpipe_") for name in parse(text)]
    reasons = re.findall(r'(?:reason|stage)="(\w+)"', text)
    assert [word for word in names + reasons if f"`{word}`" not in manual] == []


def test_stage_times_and_the_latency_histogram(serve, backend):
    daemon = serve("input.pinned_buffer=0")
    for _ in range(5):
        daemon.roundtrip(particles(50_000).tobytes())
    metrics = daemon.settled(250_000)
    assert metrics["messages_in_total"] == metrics["messages_out_total"] == 5
    assert metrics["batches_total"] >= 5
    assert f'backend="{backend}"' in daemon.get("/metrics")
    stages = ["copy_in", "upload", "download", "copy_out"] if backend != "cpu" else []
    for stage in ["compute", *stages]:
        assert metrics[f'stage_seconds_total{{stage="{stage}"}}'] > 0

    buckets = {float(k.split('"')[1]): v for k, v in metrics.items() if "_bucket{" in k}
    assert list(buckets) == sorted(buckets)
    assert list(buckets.values()) == sorted(buckets.values())
    assert buckets[float("inf")] == metrics["latency_seconds_count"] == 5
    below = max([0, *(bound for bound, count in buckets.items() if count == 0)])
    above = min(bound for bound, count in buckets.items() if count == 5)
    assert below <= metrics["latency_seconds_sum"] / 5 <= above


def test_back_pressure_is_healthy_and_shows_in_the_gauges(start):
    daemon = start(CLIP, "transform.timeout=10ms")
    traffic = Traffic(daemon)
    traffic.send(10)
    # For longer than an engine may go without finishing a batch.
    daemon.wait_for_metric("output_wait_seconds_total", 1.3)
    assert health(daemon) == (200, "ok\n")
    metrics = daemon.metrics()
    assert metrics["healthy"] == metrics["output_waiting"] == metrics['peers{side="input"}'] == 1
    assert metrics["held_records"] == 10 * traffic.kept
    traffic.receive(daemon.consumer(), 10)
    metrics = traffic.settled()
    assert metrics["held_bytes"] == metrics["output_waiting"] == 0


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("GET", "/metrics?x=1", 200), ("HEAD", "/healthz", 200), ("GET", "/", 404), ("PUT", "/", 405)],
)
def test_methods_and_paths(start, method, path, status):
    connection = http.client.HTTPConnection(*address(start()))
    connection.request(method, path)
    response = connection.getresponse()
    assert response.status == status
    assert response.getheader("Content-Type").startswith("text/plain; version=0.0.4")
    connection.close()


def test_a_stuck_or_garbled_request_holds_nothing_up(start):
    daemon = start()
    with (
        socket.create_connection(address(daemon)) as stuck,
        socket.create_connection(address(daemon)) as garbled,
    ):
        stuck.sendall(b"GET /metr")
        garbled.sendall(bytes(range(256)))
        assert daemon.roundtrip(b"") == b""
        assert health(daemon) == (200, "ok\n")


def test_a_port_alone_means_loopback_and_a_busy_one_is_an_error(start):
    first = start("metrics.listen=0")
    assert first.http.startswith("http://127.0.0.1:")
    second = start(f"metrics.listen={address(first)[1]}", ready=False)
    assert second.wait() == 1
    assert "Address already in use" in second.log
