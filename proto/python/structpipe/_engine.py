"""The engine as a library. daemon/embed/embed.h says what its functions do."""

import ctypes
import functools
import json
import os
import re
import time
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ._convert import Bytes
from ._errors import CompileError, Error
from ._layout import to_dtype

_ERROR_SIZE = 8192
_SOURCE_NAME = "<source>"


class Call(ctypes.Structure):
    _fields_ = (
        ("records", ctypes.c_void_p),
        ("count", ctypes.c_size_t),
        ("results", ctypes.c_void_p),
        ("cancel", ctypes.c_int),
        ("result_count", ctypes.c_size_t),
        ("grown", ctypes.c_void_p),
        ("losses", ctypes.c_void_p),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    shipped = Path(__file__).with_name("libstructpipe-engine.so")
    path = Path(os.environ.get("STRUCTPIPE_ENGINE", shipped))
    if not path.exists():
        raise Error(
            f"structpipe.run needs the engine, and there is no {path}: "
            "pip install the repository's root, in place of proto/python"
        )
    library = ctypes.CDLL(str(path))
    library.embed_describe.restype = ctypes.c_char_p
    library.embed_room.restype = ctypes.c_size_t
    return library


def _failure(text: bytes, config: bytes | None = None) -> Error:
    message = text.decode(errors="backslashreplace").replace("<structpipe>/source.c", _SOURCE_NAME)
    pattern = r"(?m)(?:^|: )([^:\n]+):(\d+):(?:\d+: (?:fatal )?error:| )"
    for place in re.finditer(pattern, message):
        if config is None or Path(place[1]).name != Path(os.fsdecode(config)).name:
            return CompileError(message, place[1], int(place[2]))
    return Error(message.removeprefix("--set "))


def _changed_at(path: bytes) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_ino


class Engine:
    """A compiled pipeline with its threads. One thread at a time may use it."""

    def __init__(
        self,
        config: bytes | None,
        overrides: Sequence[bytes],
        source: bytes | None,
        output: bytes | None,
    ) -> None:
        self._handle = ctypes.c_void_p()
        self._opened_at = time.time_ns()
        error = ctypes.create_string_buffer(_ERROR_SIZE)
        listed = (ctypes.c_char_p * (len(overrides) + 1))(*overrides)
        if _library().embed_open(config, listed, source, output, ctypes.byref(self._handle), error):
            raise _failure(error.value, config)
        summary = json.loads(_library().embed_describe(self._handle))
        self.input = to_dtype(summary["input"])
        self.output = to_dtype(summary["output"])
        self.time_units: dict[str, str] = summary["time_units"]
        self._files = {path: _changed_at(path) for path in map(bytes, summary["files"])}

    def is_current(self) -> bool:
        """Whether the files that it was made from are as they were before it read them."""
        return all(
            _changed_at(path) == stamp and (stamp is None or stamp[0] <= self._opened_at)
            for path, stamp in self._files.items()
        )

    def room(self, count: int) -> int:
        return int(_library().embed_room(self._handle, ctypes.c_size_t(count)))

    def run(self, call: Call) -> tuple[Bytes | None, str | None]:
        """The results, unless they are in the call's own memory, and the losses."""
        library = _library()
        error = ctypes.create_string_buffer(_ERROR_SIZE)
        if library.embed_run(self._handle, ctypes.byref(call), error):
            raise _failure(error.value)
        losses = ctypes.string_at(call.losses).decode() if call.losses else None
        library.embed_free(ctypes.c_void_p(call.losses))
        if not call.grown:
            return None, losses
        memory = (ctypes.c_uint8 * (call.result_count * self.output.itemsize)).from_address(
            call.grown
        )
        weakref.finalize(memory, library.embed_free, ctypes.c_void_p(call.grown)).atexit = False
        return np.frombuffer(memory, np.uint8), losses

    def close(self) -> None:
        _library().embed_close(self._handle)
