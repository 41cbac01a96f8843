"""Runs arrays and tables through the engine in this process."""

import contextlib
import mmap
import os
import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from . import _convert, _tables
from ._convert import Array, Bytes
from ._engine import Call, Engine
from ._errors import LayoutError, LossWarning

_MOST_ENGINES = 4
_STOP_SECONDS = 1.0
_POLL_SECONDS = 0.1
_LARGE = 4 << 20

# The arguments of an Engine, after the folder that their relative paths start from.
Recipe = tuple[str, bytes | None, tuple[bytes, ...], bytes | None, bytes | None]


class _Engines:
    """The latest engines, and the one thread that uses them, so that callers can be interrupted."""

    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1, "structpipe")
        self.idle: dict[Recipe, Engine] = {}

    def take(self, recipe: Recipe) -> Engine:
        if engine := self.idle.pop(recipe, None):
            if engine.is_current():
                return engine
            engine.close()
        if len(self.idle) == _MOST_ENGINES:
            self.idle.pop(next(iter(self.idle))).close()
        return Engine(*recipe[1:])


_engines = _Engines()
# A child has none of the engines' threads.
os.register_at_fork(after_in_child=_engines.__init__)  # type: ignore[misc]


def _spell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(map(_spell, np.ravel(value) if isinstance(value, np.ndarray) else value))
    return os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value)


def _encode(text: str | os.PathLike[str] | None) -> bytes | None:
    encoded = None if text is None else os.fsencode(text)
    if encoded is not None and b"\0" in encoded:
        raise ValueError(f"{encoded[:60]!r} holds a NUL")
    return encoded


def _allocate(size: int) -> Bytes:
    """A filter may touch little of it, so the system must not set all of it aside."""
    if size < _LARGE:
        return np.empty(size, np.uint8)
    no_reserve = 0x4000
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | no_reserve)
    with contextlib.suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.uint8)


def _prepare(engine: Engine, records: Any, out: Array | None, call: Call) -> tuple[Bytes, Bytes]:
    if _tables.is_table(records):
        source = _tables.pack(records, engine.input, engine.time_units)
    else:
        source = _convert.pack(records, engine.input)
    call.count = len(source) // engine.input.itemsize
    room = engine.room(call.count)
    if out is not None:
        _convert.check_output(out, engine.output, room)
    target = _allocate(room * engine.output.itemsize) if out is None else _convert.bytes_of(out)
    if np.may_share_memory(source, target):
        raise LayoutError("out overlaps the records")
    call.records, call.results = source.ctypes.data, target.ctypes.data
    return source, target


def _run(recipe: Recipe, records: Any, out: Array | None, call: Call) -> tuple[Array, str | None]:
    engine = _engines.idle[recipe] = _engines.take(recipe)
    _source, target = _prepare(engine, records, out, call)
    try:
        grown, losses = engine.run(call)
    except BaseException:
        _engines.idle.pop(recipe).close()
        raise
    if out is None:
        memory = target if grown is None else grown
        return np.frombuffer(memory.data, engine.output, call.result_count), losses
    if grown is not None:
        _convert.check_output(out, engine.output, call.result_count)
        target[: len(grown)] = grown
    return out[: call.result_count], losses


def run(
    records: Any,
    /,
    *,
    source: str | None = None,
    file: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    output: str | None = None,
    out: Array | None = None,
) -> Array:
    """Returns the results of the records, taken as one whole stream.

    records is an array as for Client.transform, a pandas or Arrow table, or a dict of columns. The
    steps are the C text in source, or in file, or those that the settings name. config is a
    settings file, and settings has keys such as "transform.steps" that override it. output names
    the [output.NAME] to return. With out, the results are written there.
    """
    if source is not None and file is not None:
        raise ValueError("give source or file, not both")
    if isinstance(records, str | os.PathLike):
        raise TypeError("records must be an array or a table, so read the file first")
    chosen = {**(settings or {}), **({} if file is None else {"transform.file": file})}
    overrides = tuple(_encode(f"{key}={_spell(value)}") or b"" for key, value in chosen.items())
    recipe = (os.getcwd(), _encode(config), overrides, _encode(source), _encode(output))
    call = Call()
    future = _engines.thread.submit(_run, recipe, records, out, call)
    try:
        # A signal that another thread takes does not wake this one.
        while not wait([future], _POLL_SECONDS).done:
            pass
        results, losses = future.result()
    finally:
        call.cancel = 1
        if not future.cancel():
            wait([future], _STOP_SECONDS)
    if losses:
        warnings.warn(losses, LossWarning, stacklevel=2)
    return results
