"""GNU Radio's own blocks as producer and consumer. `./dev test-peers` installs it."""

import subprocess
import sys

import numpy as np
import pytest

from harness import PATIENCE, ROOT, wait_for

pytestmark = pytest.mark.peer
CONJUGATE = """#include <complex.h>
void transform(const float complex *in, float complex *out) { *out = conjf(*in); }"""


@pytest.fixture
def radio():
    return pytest.importorskip("gnuradio", reason="needs Debian's gnuradio")


def every_kind_of_value(pmt):
    numbers = "u8 s8 u16 s16 u32 s32 u64 s64 f32 f64 c32 c64".split()  # noqa: SIM905
    return [
        *(pmt.PMT_T, pmt.PMT_F, pmt.PMT_NIL, pmt.intern("text"), pmt.from_long(-5)),
        *(pmt.from_long(1 << 40), pmt.from_uint64(5), pmt.from_double(0.5), pmt.from_complex(1j)),
        pmt.make_tuple(pmt.from_uint64(7), pmt.from_double(0.25)),
        pmt.cons(pmt.make_vector(2, pmt.PMT_T), pmt.to_pmt({"a": 1, "b": {"c": "d"}})),
        *(getattr(pmt, f"make_{kind}vector")(3, 1) for kind in numbers),
    ]


@pytest.mark.parametrize("kind", ["pull", "sub"])
@pytest.mark.parametrize("tags", [(False, False), (True, True), (True, False), (False, True)])
def test_samples_and_tags(radio, start, transform_file, folder, kind, tags):
    import pmt
    from gnuradio import blocks, gr, zeromq

    samples = np.random.default_rng(0).normal(size=200_000).astype("f4").view("c8")
    sent = [
        gr.python_to_tag((4001 * i, pmt.intern(f"key{i}"), value, pmt.intern("test")))
        for i, value in enumerate(every_kind_of_value(pmt))
    ]
    framings = ["gnuradio" if on else "records" for on in tags]
    daemon = start(
        transform_file(CONJUGATE),
        f"input.connect=ipc://{folder}/samples",
        f"output.socket={'push' if kind == 'pull' else 'pub'}",
        f"input.framing={framings[0]}",
        f"output.framing={framings[1]}",
    )
    graph, sink = gr.top_block(), blocks.vector_sink_c()
    graph.connect(
        blocks.vector_source_c(samples, tags=sent),
        zeromq.push_sink(8, 1, f"ipc://{folder}/samples", pass_tags=tags[0]),
    )
    source = getattr(zeromq, f"{kind}_source")
    graph.connect(source(8, 1, daemon.outputs[0][1], pass_tags=tags[1]), sink)
    graph.start()
    try:
        wait_for(lambda: len(sink.data()) >= len(samples), "the samples")
    finally:
        graph.stop()
        graph.wait()

    def described(some):
        return [(t.offset, str(t.key), pmt.serialize_str(t.value), str(t.srcid)) for t in some]

    np.testing.assert_array_equal(sink.data(), samples.conj())
    assert described(sink.tags()) == described(sent if all(tags) else [])
    assert "warning" not in daemon.log


def test_the_flowgraph_around_the_fm_receiver(radio, start, folder):
    example, samples = ROOT / "examples/fm_radio", f"ipc://{folder}/samples"
    daemon = start(f"input.connect={samples}", config=example / "gnuradio.conf")
    endpoints = "--samples", samples, "--sound", daemon.outputs[0][1]
    command = [sys.executable, example / "flowgraph.py", *endpoints]
    printed = subprocess.check_output(command, text=True, timeout=PATIENCE)
    assert printed == "heard 24000 samples of a tone of 1000 Hz\n"
