"""Arrays that a daemon on this host can read and write where they lie."""

import fcntl
import math
import mmap
import operator
import os
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Region(mmap.mmap):
    """A sealed memfd. Every view of its array keeps it alive."""

    descriptor: int
    address: int


class Place(NamedTuple):
    region: Region
    offset: int


def shared_array(shape: int | Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
    """Like numpy.zeros, but Client.transform passes it, or a slice of it, by reference.

    The memory is freed, here and in the daemons, when the last view of it goes.
    """
    kind = np.dtype(dtype)
    lengths = [operator.index(n) for n in (shape if isinstance(shape, Sequence) else [shape])]
    if kind.hasobject:
        raise ValueError("Python objects cannot live in shared memory")
    if any(length < 0 for length in lengths):
        raise ValueError(f"the shape {shape} has a negative length")
    pages = max(1, -(-math.prod(lengths) * kind.itemsize // mmap.PAGESIZE))

    descriptor = os.memfd_create("structpipe", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    try:
        os.ftruncate(descriptor, pages * mmap.PAGESIZE)
        seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, seals)
        region = Region(descriptor, pages * mmap.PAGESIZE)
    except BaseException:
        os.close(descriptor)
        raise
    weakref.finalize(region, os.close, descriptor).atexit = False
    region.descriptor = descriptor
    whole = np.frombuffer(region, np.uint8)
    region.address = whole.ctypes.data
    return np.ndarray(lengths, kind, buffer=whole)


def locate(array: NDArray[Any]) -> Place | None:
    """Where the array starts, if that is in shared memory."""
    owner: object = array
    while owner is not None and not isinstance(owner, Region):
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    return None if owner is None else Place(owner, array.ctypes.data - owner.address)
