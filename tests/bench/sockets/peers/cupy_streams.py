"""Kinematics with pyzmq and CuPy: pinned buffers, and a message in flight on each stream."""

from collections import deque
from pathlib import Path

import cupy
import cupyx
import numpy as np
import zmq
from cupy.cuda import runtime

from pipe import Pipe

STREAMS = 3
BLOCK_THREADS = 256
IN_SIZE, OUT_SIZE = 80, 24


def load_kernel() -> cupy.RawKernel:
    here = Path(__file__).resolve().parent
    source = (here.parent / "records.h").read_text() + (here / "naive_kernel.cuh").read_text()
    return cupy.RawKernel(source.replace("#pragma once", ""), "kinematics")


class Slot:
    """A stream and its buffers."""

    def __init__(self, kernel: cupy.RawKernel) -> None:
        self._kernel = kernel
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self._count = 0
        self._allocate(1)
        # Compiles and loads the kernel before anything is timed.
        self.start(bytes(IN_SIZE))
        self.finish()

    def _allocate(self, records: int) -> None:
        self._capacity = records
        pinned_in = cupyx.empty_pinned((records * IN_SIZE,), np.uint8)
        pinned_out = cupyx.empty_pinned((records * OUT_SIZE,), np.uint8)
        self._host_in, self._host_in_address = pinned_in.data, pinned_in.ctypes.data
        self._host_out, self._host_out_address = pinned_out.data, pinned_out.ctypes.data
        self._device_in = cupy.empty(records * IN_SIZE, np.uint8)
        self._device_out = cupy.empty(records * OUT_SIZE, np.uint8)

    def start(self, message: bytes | memoryview) -> None:
        count = self._count = len(message) // IN_SIZE
        self._stream.use()
        if count > self._capacity:
            self._allocate(count)
        self._host_in[: len(message)] = message
        # The runtime's own copies, because ndarray.set and get cost more for each call.
        runtime.memcpyAsync(
            self._device_in.data.ptr,
            self._host_in_address,
            count * IN_SIZE,
            runtime.memcpyHostToDevice,
            self._stream.ptr,
        )
        self._kernel(
            ((count + BLOCK_THREADS - 1) // BLOCK_THREADS,),
            (BLOCK_THREADS,),
            (self._device_in, self._device_out, np.uint32(count)),
        )
        runtime.memcpyAsync(
            self._host_out_address,
            self._device_out.data.ptr,
            count * OUT_SIZE,
            runtime.memcpyDeviceToHost,
            self._stream.ptr,
        )

    def finish(self) -> memoryview:
        """The results, valid until the next start."""
        self._stream.synchronize()
        results: memoryview = self._host_out[: self._count * OUT_SIZE]
        return results


def main() -> None:
    kernel = load_kernel()
    free = deque(Slot(kernel) for _ in range(STREAMS))
    busy: deque[Slot] = deque()
    pipe = Pipe()
    while True:
        if free:
            try:
                message = pipe.receive(zmq.DONTWAIT if busy else 0)
            except zmq.Again:
                pass
            else:
                busy.append(free.popleft())
                busy[-1].start(message)
                continue
        pipe.output.send(busy[0].finish())
        free.append(busy.popleft())


if __name__ == "__main__":
    main()
