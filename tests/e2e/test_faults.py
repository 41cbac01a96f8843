"""Transforms that really crash and really hang."""

import platform
import struct

import numpy as np
import pytest

from harness import WRAPPER, wait_for
from traffic import dropped, health, rejected

# What goes wrong comes from the record, so that no compiler can see it coming.
SOURCE = """
#include <stdint.h>

struct order { uint64_t value, address, divisor, rounds, depth; };
struct result { uint64_t value; };

#ifdef RECURSE
static uint64_t descend(uint64_t depth)
{
    volatile uint64_t frame[32];
    frame[depth % 32] = depth;
    return depth ? descend(depth - 1) ^ frame[depth % 32] : 0;
}
#endif

void transform(const struct order *in, struct result *out)
{
    uint64_t value = in->value / in->divisor;
    if (in->address)
        value += *(const volatile uint64_t *)(uintptr_t)in->address;
    for (uint64_t i = 0; i < in->rounds; i++)
        value = value * value + (value >> 7) + i;
#ifdef RECURSE
    value += descend(in->depth);
#endif
    out->value = value;
}
"""
ORDER = np.dtype([(name, "<u8") for name in ("value", "address", "divisor", "rounds", "depth")])
SIZE = 100
CRASH, HANG = {"address": 8}, {"rounds": 2**62}


def orders(number, **poison):
    records = np.zeros(SIZE, ORDER)
    records["value"] = 2 * (number * SIZE + np.arange(SIZE))
    records["divisor"] = 2
    for field, value in poison.items():
        records[field][SIZE // 2] = value
    return records.tobytes()


def results(number):
    return np.arange(number * SIZE, (number + 1) * SIZE, dtype="<u8").tobytes()


def kept(folder):
    return [path.read_bytes() for path in sorted((folder / "rejects").iterdir())]


@pytest.mark.parametrize(
    ("poison", "reason", "cause"),
    [
        pytest.param(CRASH, "transform_fault", "bad memory access", id="crash"),
        pytest.param({"depth": 2**40}, "transform_fault", "stack overflow", id="stack"),
        pytest.param(HANG, "transform_timeout", "transform.timeout", id="hang"),
        pytest.param(
            {"divisor": 0},
            "transform_fault",
            "divided by zero",
            id="division",
            marks=pytest.mark.skipif(
                platform.machine() != "x86_64", reason="only x86 traps on a division by zero"
            ),
        ),
    ],
)
def test_a_cpu_fault_costs_one_message(start, transform_file, folder, poison, reason, cause):
    daemon = start(
        transform_file(SOURCE),
        "transform.define=RECURSE",
        "transform.timeout=100ms",
        "engine.threads=2",
        "engine.max_delay=20ms",  # So that good and bad messages share a batch.
        f"rejects.directory={folder}/rejects",
    )
    producer, consumer = daemon.producer(), daemon.consumer()
    bad = [3, 4, 20]  # More than there are threads, so that one of them faults twice.
    for number in range(30):
        producer.send(orders(number, **(poison if number in bad else {})))
    for number in sorted(set(range(30)) - set(bad)):
        assert consumer.recv() == results(number)
    counts = daemon.settled(30 * SIZE)
    assert counts["dropped"] == counts[dropped(reason)] == 3 * SIZE
    assert counts[rejected(reason)] == 3
    assert cause in daemon.log
    assert health(daemon) == (200, "ok\n")
    producer.close()
    daemon.terminate()
    assert daemon.wait() == 0
    assert kept(folder) == [orders(number, **poison) for number in bad]


def test_a_router_answers_a_fault_in_one_batch_of_a_message_with_an_error(start, transform_file):
    client = start(
        transform_file(SOURCE), "input.socket=router", "engine.batch_size=400"
    ).producer()
    client.send(orders(0, **CRASH))
    client.send(orders(1))
    status, payload = client.recv_multipart()
    assert status.startswith(b"ERROR: the transform crashed")
    assert payload == b""
    assert client.recv_multipart() == [b"OK", results(1)]


def test_a_fault_leaves_a_gap_in_the_sequence(start, transform_file):
    daemon = start(transform_file(SOURCE), "output.sequence=true")
    producer = daemon.producer()
    producer.send(orders(0, **CRASH))
    producer.send(orders(1))
    mark, payload = daemon.consumer().recv_multipart()
    assert (struct.unpack("<16xQQ", mark), payload) == ((1, SIZE), results(1))


def test_health_fails_while_the_engine_is_stuck(start, transform_file):
    settings = ("transform.timeout=100ms", "engine.threads=1", "engine.max_delay=60s")
    daemon = start(transform_file(SOURCE), *settings, f"engine.batch_size={20 * len(orders(0))}")
    producer = daemon.producer()
    for number in range(20):
        producer.send(orders(number, **HANG))
    wait_for(lambda: health(daemon) == (503, "the engine is stuck\n"), "/healthz to fail")
    assert daemon.settled(20 * SIZE)[rejected("transform_timeout")] == 20
    assert health(daemon) == (200, "ok\n")


def test_messages_that_hang_do_not_each_hold_up_the_exit(start, transform_file):
    count = 1000  # At a time-out each, far more than the harness waits.
    daemon = start(
        transform_file(SOURCE),
        "transform.timeout=200ms",
        "output.drain_timeout=0",
        "engine.threads=1",
        "engine.max_delay=60s",
    )
    producer = daemon.producer()
    for number in range(count):
        producer.send(orders(number, **HANG))
    daemon.wait_for_metric("messages_in_total", count)
    daemon.terminate()
    assert daemon.wait() == 1
    assert f"{count * SIZE} records are undelivered" in daemon.log


@pytest.mark.skipif(bool(WRAPPER), reason="the wrapper would report the deliberate fault")
@pytest.mark.parametrize(
    ("poison", "repeats", "timeout"),
    [
        pytest.param(CRASH, 1, "10s", id="crash-small"),
        pytest.param(CRASH, 100, "10s", id="crash-large"),
        pytest.param(HANG, 1, "1s", id="hang"),
    ],
)
def test_a_gpu_fault_rejects_what_is_in_flight_and_exits_1(
    start, device, transform_file, folder, poison, repeats, timeout
):
    # A batch is one message, and a stream has three batches: no more messages are in flight.
    daemon = start(
        transform_file(SOURCE),
        f"engine.backend={device}",
        "engine.streams=1",
        f"engine.batch_size={repeats * len(orders(0))}",
        f"transform.timeout={timeout}",
        "output.socket=push",
        f"rejects.directory={folder}/rejects",
    )
    messages = [orders(n, **(poison if n == 1 else {})) * repeats for n in range(20)]
    producer = daemon.producer()
    producer.send(messages[0])
    daemon.wait_for_metric("batches_total", 1)
    assert health(daemon) == (200, "ok\n")
    for message in messages[1:]:
        producer.send(message)

    # With no consumer yet the drain cannot end, which leaves time to look at the daemon.
    daemon.wait_for_log(r"error: GPU \d+ failed")
    daemon.wait_for_log("draining")
    assert health(daemon) == (503, "the GPU has failed\n")
    assert daemon.status()["unhealthy"] == "the GPU has failed"
    daemon.wait_for_metric("batches_total", 20)
    metrics = daemon.metrics()
    lost = int(metrics[rejected("gpu_fault")])
    assert lost in (1, 2, 3)
    assert metrics[dropped("gpu_fault")] == lost * repeats * SIZE

    consumer = daemon.consumer()
    for number in [0, *range(1 + lost, 20)]:
        assert consumer.recv() == results(number) * repeats
    assert daemon.wait() == 1
    assert "exiting because the GPU failed" in daemon.log
    assert kept(folder) == messages[1 : 1 + lost]
