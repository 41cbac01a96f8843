"""What the CPU rows are set beside. Each peer takes a file of records, and returns the results or,
if they are not wanted, discards them."""

import ctypes
import subprocess

import numpy as np

from jobs import HERE, TAPS, vlp16

BLOCK_PACKETS = 64


def compiler_flags(product, folder):
    """Those that structpipe gives the compiler for the lidar, seen by standing between the two."""
    spy, log = folder / "cc", folder / "cc.log"
    spy.write_text('#!/bin/sh\necho "$@" >>"$0.log"\nexec cc "$@"\n')
    spy.chmod(0o700)
    settings = f"transform.compiler={spy}", f"transform.cache={folder / 'cache'}"
    product.call("run", "lidar", "one_core", *(f"--set={s}" for s in settings), *["/dev/null"] * 2)
    (words,) = (line.split() for line in log.read_text().splitlines() if "-O3" in line)
    return words[: next(k for k, word in enumerate(words) if word.endswith("unit.c"))]


def plain_lidar(product, folder):
    library = folder / "plain_lidar.so"
    command = ["cc", *compiler_flags(product, folder), HERE / "plain_lidar.c", "-lm", "-lc"]
    subprocess.run([*command, "-o", library], check=True)
    decode = ctypes.CDLL(str(library)).decode
    decode.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_void_p
    decode.restype = ctypes.c_size_t
    settings = np.concatenate([vlp16.POSE.ravel(), vlp16.LOW, vlp16.HIGH], dtype=np.float32)
    packets = np.zeros(BLOCK_PACKETS * vlp16.PACKET.itemsize, np.uint8)
    points = np.zeros(BLOCK_PACKETS * 384, vlp16.POINT)

    def run(path, wanted):
        results = []
        with path.open("rb", buffering=0) as file:
            while count := file.readinto(packets) // vlp16.PACKET.itemsize:
                kept = decode(packets.ctypes.data, count, settings.ctypes.data, points.ctypes.data)
                if wanted:
                    results.append(points[:kept].tobytes())
        return b"".join(results)

    return run


def gnuradio_fir():
    from gnuradio import blocks, filter, gr

    def run(path, wanted):
        graph = gr.top_block()
        source = blocks.file_source(gr.sizeof_gr_complex, str(path))
        fir = filter.fir_filter_ccf(1, TAPS.tolist())
        sink = blocks.vector_sink_c() if wanted else blocks.null_sink(gr.sizeof_gr_complex)
        graph.connect(source, fir, sink)
        graph.run()
        return np.array(sink.data() if wanted else [], np.complex64).tobytes()

    return run
