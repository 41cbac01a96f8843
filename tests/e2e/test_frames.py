"""input.payload_frame and input.params_frame."""

import numpy as np
import pytest

from harness import kinematics, particles

SCALED = """
#include <stdint.h>
struct params { int32_t scale, offset; int32_t table[TABLE]; };
void defaults(struct params *p)
{
    p->scale = 2;
    for (int i = 0; i < TABLE; i++)
        p->table[i] = i;
}
void transform(const int32_t *in, int32_t *out, const struct params *p)
{
    *out = *in * p->scale + p->offset + p->table[*in % TABLE];
}
"""


def test_the_payload_can_be_any_frame(serve):
    daemon = serve("input.payload_frame=1")
    records = particles(9)
    expected = [b"head", kinematics(records), b"tail"]
    assert daemon.roundtrip([b"head", records, b"tail"]) == expected


def test_a_message_too_short_for_a_payload_passes_through_in_order(serve):
    daemon = serve("input.payload_frame=2")
    records = particles(100_000)
    producer, consumer = daemon.producer(), daemon.consumer()
    short = [[b"end of series"], [b"a", b"b" * 100_000]]
    for message in [b"", b"", records], *short:
        producer.send_multipart(message)
    assert consumer.recv_multipart() == [b"", b"", kinematics(records)]
    assert [consumer.recv_multipart() for _ in short] == short


@pytest.mark.parametrize("table", [1, 5000, 2_000_000])
def test_messages_with_different_parameters_share_batches(serve, transform_file, table):
    daemon = serve(
        transform_file(SCALED),
        f"transform.define=TABLE={table}",
        "input.params_frame=0",
        "params.offset=100",
        "engine.max_delay=30ms",
    )
    rng = np.random.default_rng(table)
    base = np.concatenate([[2, 100], np.arange(table)]).astype("<i4")
    producer, consumer, expected = daemon.producer(), daemon.consumer(), []
    for _ in range(60):
        values = rng.integers(0, 10_000, rng.choice([0, 1, 7, 3000, 50_000]), dtype="<i4")
        own = rng.integers(-9, 9, rng.choice([0, 1, 2, len(base)], p=[0.3, 0.3, 0.3, 0.1]), "<i4")
        params = np.concatenate([own, base[len(own) :]])
        result = values * params[0] + params[1] + params[2:][values % table]
        producer.send_multipart([own, values])
        expected.append([own.tobytes(), result.tobytes()])
    for frames in expected:
        assert consumer.recv_multipart() == frames
    if table == 1:
        assert daemon.metrics()["batches_total"] < 40


@pytest.mark.parametrize(("size", "cause"), [(6, "offset"), (16, "12")])
def test_a_params_frame_must_end_on_a_field(start, transform_file, size, cause):
    daemon = start(transform_file(SCALED), "transform.define=TABLE=1", "input.params_frame=0")
    daemon.producer().send_multipart([bytes(size), bytes(4)])
    daemon.wait_for_log(f"rejected a message: .*{cause}")
    assert daemon.roundtrip(np.int32([21])) == np.int32(42).tobytes()
    assert daemon.metrics()['messages_rejected_total{reason="bad_params"}'] == 1
