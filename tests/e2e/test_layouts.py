"""Any layout, count and split into messages gives the bytes that a plain loop gives."""

import os

import numpy as np
import pytest

from random_transform import PlainLoop, make_source

# Both sides of each size at which the kernel changes its plan.
SIZES = [1, 2, 3, 6, 12, 22, 32, 64, 100, 128, 130, 256, 1023, 1024, 5000, 30_001, 70_000]
SEEDS = int(os.environ.get("STRUCTPIPE_LAYOUT_SEEDS", len(SIZES)))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_layout_matches_a_plain_loop(serve, folder, transform_file, seed):
    rng = np.random.default_rng(seed)
    form = ["void", "bool", "element"][seed % 3]
    index = seed % len(SIZES)
    out_size = SIZES[np.clip(index + rng.integers(-3, 4), 0, len(SIZES) - 1)]
    source, fill = make_source(rng, form, SIZES[index], out_size)
    loop = PlainLoop(folder, form, source, fill)
    daemon = serve(
        transform_file(source),
        "input.params_frame=0",
        "params.salt=5",
        f"engine.batch_size={rng.integers(150_000, 600_000)}",
        f"engine.transfer={rng.choice(['copy', 'copy', 'mapped'])}",
    )

    most = 700_000 // max(loop.in_size, loop.out_size)
    counts = [0, 1, most, *(most ** rng.random(20)).astype(int)]
    producer, consumer, expected = daemon.producer(), daemon.consumer(), []
    for count in rng.permutation(counts):
        own = rng.integers(0, 1000, rng.integers(0, 2), dtype="<u4")
        records, results = loop.make_case(rng, count, int(own[0]) if len(own) else 5)
        expected.append(([own, records], results))
    for message, _ in expected:
        producer.send_multipart(message)
    for _, results in expected:
        assert consumer.recv_multipart()[1] == results, source


@pytest.mark.gpu
@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("form", ["void", "bool", "element"])
@pytest.mark.parametrize("size", [22, 128, 1024, 30_001])
def test_a_mapped_batch_of_several_windows(start, folder, transform_file, form, size):
    rng = np.random.default_rng(size)
    source, fill = make_source(rng, form, size, size)
    loop = PlainLoop(folder, form, source, fill)
    settings = ["engine.backend=cuda", "engine.transfer=mapped", "engine.streams=1"]
    daemon = start(transform_file(source), "params.salt=5", "engine.batch_size=48MiB", *settings)
    count = max(3_500_000 // max(loop.in_size, loop.out_size), 1100)
    records, results = loop.make_case(rng, count, 5)
    assert daemon.roundtrip(records) == results, source


HUGE = """
#include <stdint.h>
struct image { uint16_t pixel[12 << 20]; uint8_t tail; } __attribute__((packed));
struct output { uint16_t pixel[12 << 20]; };
"""
HUGE_FORMS = {
    "record": """void transform(const struct image *in, struct output *out)
        { for (int i = 0; i < 12 << 20; i += 4096) out->pixel[i] = in->pixel[i] + in->tail; }""",
    "element": """uint16_t element(const struct image *in, uint32_t i)
        { return i % 4096 ? 0 : in->pixel[i] + in->tail; }""",
}


@pytest.mark.parametrize("form", HUGE_FORMS)
def test_records_of_tens_of_mebibytes(serve, transform_file, form):
    daemon = serve(transform_file(HUGE + HUGE_FORMS[form]))
    image = np.dtype([("pixel", "<u2", 12 << 20), ("tail", "u1")])
    images = np.frombuffer(np.random.default_rng(0).bytes(2 * image.itemsize), image)
    expected = np.zeros((2, 12 << 20), "<u2")
    expected[:, ::4096] = images["pixel"][:, ::4096] + images["tail"][:, None]
    assert daemon.roundtrip(images.tobytes()) == expected.tobytes()


def test_the_language_means_the_same_on_both_back_ends(serve, transform_file):
    source = """
        #include <arpa/inet.h>
        #include <math.h>
        #include <stdint.h>
        #include <string.h>
        enum kind { LOW = -1, HIGH = 7 };
        static const double table[] = {0.5, INFINITY, M_PI};
        typedef struct { float x, y, z; } float3;
        struct result { char sign; double looked_up, root; uint32_t swapped; enum kind class;
                        uint8_t moved[3]; };
        static int min(int a, int b) { return a < b ? a : b; }
        void transform(const float3 *in, struct result *out)
        {
            struct result local;
            local.sign = (char)200 < 0;
            local.looked_up = table[min((int)in->x, 2)];
            local.root = sqrt(in->y);
            local.swapped = ntohl((uint32_t)in->z);
            local.class = in->x > 0 ? HIGH : LOW;
            memcpy(local.moved, "abc", 3);
            memmove(local.moved + 1, local.moved, 2);
            *out = local;
        }
    """
    fields = [("sign", "i1"), ("looked_up", "f8"), ("root", "f8"), ("swapped", ">u4")]
    expected = np.zeros(3, np.dtype([*fields, ("class", "i4"), ("moved", "S3")], align=True))
    points = np.float32([[0, 2, 1], [1, 3, 258], [9, 5, 70_000]])
    expected["sign"], expected["moved"] = 1, b"aab"
    expected["looked_up"], expected["class"] = [0.5, np.inf, np.pi], [-1, 7, 7]
    expected["root"], expected["swapped"] = np.sqrt(points[:, 1].astype("f8")), points[:, 2]
    assert serve(transform_file(source)).roundtrip(points) == expected.tobytes()


def test_fast_maths_stays_close(serve):
    points = np.random.default_rng(0).uniform(-10, 10, (10_001, 3)).astype("f4")
    daemon = serve("transform.name=wave", "transform.math=fast", "params.amplitude=2")
    waved = np.frombuffer(daemon.roundtrip(points), "f4").reshape(-1, 3)
    expected = 2 * np.sin(2 * np.pi * (points[:, 0].astype("f8") + 10) / 10)
    np.testing.assert_allclose(waved[:, 1], expected, atol=1e-5)


def test_small_enums_keep_the_sign_that_c_gives_them(serve, transform_file):
    source = """
        enum mode { A, B, C, D };
        enum __attribute__((packed)) level { HIGH = 200 };
        struct __attribute__((packed)) flags { enum mode mode : 2; enum level level; };
        void transform(const struct flags *in, int *out) { *out = 1000 * in->mode + in->level; }
    """
    daemon = serve(transform_file(source))
    assert daemon.roundtrip(bytes([3, 200, 2, 7])) == np.int32([3200, 2007]).tobytes()
