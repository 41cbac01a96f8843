"""The FIR in each plausible way that CuPy offers, from pinned memory to pinned memory.

It compiles and warms up, prints a line, and waits for one with the seconds for each way. Then it
prints JSON: for each way its samples a second, or why it failed.
"""

import functools
import json
import time

import cupy
import cupyx
import numpy as np

from jobs import TAPS, assert_close, make_samples

HISTORY = len(TAPS)
CHUNK = 546 * 3840  # 16 MiB, and a whole number of hops for each FFT's size.
CHUNKS = 8
IN_FLIGHT = 4


# Each of these returns a function from HISTORY + CHUNK samples to CHUNK results.
def overlap_save(size):
    response = cupy.asarray(np.fft.fft(TAPS, size).astype(np.complex64))
    hop = size - HISTORY

    def apply(samples):
        blocks = cupy.lib.stride_tricks.as_strided(samples, (CHUNK // hop, size), (8 * hop, 8))
        spectra = cupy.fft.fft(blocks)
        spectra *= response
        return cupy.fft.ifft(spectra)[:, HISTORY:]

    return apply


def convolve1d():
    from cupyx.scipy import ndimage

    taps = cupy.asarray(TAPS)

    def apply(samples):
        parts = samples.view(np.float32).reshape(-1, 2)
        centred = ndimage.convolve1d(parts, taps, axis=0, mode="constant")
        return centred[HISTORY // 2 : HISTORY // 2 + CHUNK]

    return apply


def oaconvolve():
    from cupyx.scipy import signal

    taps = cupy.asarray(TAPS)
    return lambda samples: signal.oaconvolve(samples[1:], taps, mode="valid")


WAYS = {
    "overlap-save by 1024": functools.partial(overlap_save, 1024),
    "overlap-save by 4096": functools.partial(overlap_save, 4096),
    "convolve1d": convolve1d,
    "oaconvolve": oaconvolve,
}


class Pipeline:
    """A stream each for uploads, work and downloads, since an FFT's plan serves one at a time."""

    def __init__(self):
        self.samples = cupyx.empty_pinned(HISTORY + CHUNKS * CHUNK, np.complex64)
        self.samples[:] = make_samples(len(self.samples))
        self.results = cupyx.empty_pinned((CHUNKS, CHUNK), np.complex64)
        self.buffers = cupy.empty((IN_FLIGHT, HISTORY + CHUNK), np.complex64)
        self.up, self.work, self.down = (cupy.cuda.Stream(non_blocking=True) for _ in range(3))

    def submit(self, apply, number):
        """Returns an event for the end, and the results, which must live until then."""
        buffer, chunk = self.buffers[number % IN_FLIGHT], number % CHUNKS
        buffer.set(self.samples[chunk * CHUNK :][: len(buffer)], stream=self.up)
        self.work.wait_event(self.up.record())
        with self.work:
            results = cupy.ascontiguousarray(apply(buffer))
        self.down.wait_event(self.work.record())
        place = self.results[chunk]
        assert results.nbytes == place.nbytes, f"{results.dtype} results of shape {results.shape}"
        results.data.copy_to_host_async(place.ctypes.data, place.nbytes, self.down)
        return self.down.record(), results

    def measure(self, apply, seconds):
        self.results[:] = 0
        cupy.cuda.Device().synchronize()
        flying, count, start = [], 0, time.perf_counter()
        while count < CHUNKS or time.perf_counter() - start < seconds:
            if len(flying) == IN_FLIGHT:
                flying[0][0].synchronize()
                del flying[0]
            flying.append(self.submit(apply, count))
            count += 1
        self.down.synchronize()
        rate = count * CHUNK / (time.perf_counter() - start)
        self.check()
        return rate

    def check(self):
        at = np.linspace(0, CHUNKS * CHUNK - 1, 5000).astype(int)
        past = self.samples[at[:, None] + HISTORY - np.arange(len(TAPS))]
        assert_close(self.results.ravel()[at], (past * TAPS.astype(float)).sum(axis=1))


def main():
    pipeline = Pipeline()
    ready, report = {}, {}
    for name, make in WAYS.items():
        try:
            apply = make()
            pipeline.measure(apply, 0)
            ready[name] = apply
        except Exception as error:
            report[name] = repr(error)
    print("ready", flush=True)
    seconds = float(input())
    report |= {name: pipeline.measure(apply, seconds) for name, apply in ready.items()}
    print(json.dumps(report))


if __name__ == "__main__":
    main()
