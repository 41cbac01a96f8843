"""Puts a user's array into the layout of a C record, by field name and without losing a value."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import LayoutError, suggest

Array = NDArray[Any]
Bytes = NDArray[np.uint8]


def bytes_of(array: Array) -> Bytes:
    """A flat view of a C-contiguous array."""
    return np.ndarray(array.nbytes, np.uint8, buffer=array)


def members(dtype: np.dtype[Any]) -> list[tuple[str, np.dtype[Any], int]]:
    """The name, type and offset of each field."""
    fields: Mapping[str, tuple[Any, ...]] = dtype.fields or {}
    return [(name, fields[name][0], fields[name][1]) for name in dtype.names or ()]


def _uniform_type(dtype: np.dtype[Any]) -> np.dtype[Any] | None:
    """The one type of number that fills the record, field after field, if there is one."""
    if dtype.base.names is None:
        return dtype.base if dtype.base.kind in "biufc" else None
    types = set()
    end = 0
    for _, member, offset in members(dtype.base):
        types.add(_uniform_type(member) if offset == end else None)
        end += member.itemsize
    return types.pop() if len(types) == 1 and end == dtype.base.itemsize else None


def _plain_shapes(dtype: np.dtype[Any], number: np.dtype[Any]) -> list[tuple[int, ...]]:
    """The shapes that one record may have in an array of plain numbers, the most natural first."""
    shape = dtype.shape
    inner = dtype.base
    while len(fields := members(inner)) == 1:
        shape += fields[0][1].shape
        inner = fields[0][1].base
    if fields:
        shape += (inner.itemsize // number.itemsize,)
    return [shape, (math.prod(shape),)]


def _record_shape(array: Array, shapes: list[tuple[int, ...]], what: str) -> tuple[int, ...]:
    """The first of the shapes that the array's own ends with."""
    for shape in shapes:
        if array.shape[max(array.ndim - len(shape), 0) :] == shape:
            return shape
    wanted = ", ".join(["N", *map(str, shapes[0])])
    raise LayoutError(f"{what} has shape {array.shape}, but these records need ({wanted})")


def _as_seen(array: Array, dtype: np.dtype[Any], what: str) -> np.dtype[Any]:
    """The record's type as the array spells it: with fields, or as so many plain numbers."""
    if array.dtype.names is not None or dtype.base.kind == "S":
        return dtype
    number = _uniform_type(dtype)
    if number is None:
        names = ", ".join(dtype.base.names or ())
        raise LayoutError(f"{what} must be a structured array with the fields {names}")
    if number.kind == "c" and array.dtype.kind != "c":
        raise LayoutError(
            f"{what} is {array.dtype}, but must be {number}: "
            "use view for pairs of floats, or astype for real numbers"
        )
    shapes = _plain_shapes(dtype, number)
    if array.shape[1:] in shapes:
        return np.dtype((number, array.shape[1:]))
    return np.dtype((number, _record_shape(array, shapes, what)))


def pack(records: ArrayLike, dtype: np.dtype[Any]) -> Bytes:
    """The records' bytes in that layout: a view if they are already in it, or else a copy."""
    array = np.asarray(records)
    seen = _as_seen(array, dtype, "the array")
    count = array.size // math.prod(_record_shape(array, [seen.shape], "the array"))
    if array.dtype == seen.base and array.flags.c_contiguous:
        return bytes_of(array)
    packed = np.zeros(count * dtype.itemsize, np.uint8)
    assign(np.ndarray(array.shape, seen.base, buffer=packed), array, "")
    return packed


def check_output(out: Array, dtype: np.dtype[Any], count: int) -> None:
    """Results are written straight into out, so it cannot be converted."""
    if not isinstance(out, np.ndarray) or not (out.flags.c_contiguous and out.flags.writeable):
        raise LayoutError("out must be a writable, C-contiguous NumPy array")
    seen = _as_seen(out, dtype, "out")
    if out.dtype != seen.base:
        raise LayoutError(f"out has dtype {out.dtype}, but the results are {seen.base}")
    if out.ndim == 0 or out.shape[1:] != seen.shape or len(out) < count:
        raise LayoutError(f"out has shape {out.shape}, but needs at least {(count, *seen.shape)}")


def assign(target: Array, source: Array, path: str, *, rounding: bool = False) -> None:
    """Copies between arrays of one shape. rounding lets a number become the nearest float."""
    what = f"field {path!r}" if path else "the array"
    if (target.dtype.names is None) != (source.dtype.names is None):
        raise LayoutError(f"{what} is {source.dtype}, but must be {target.dtype}")
    if target.dtype.names is not None:
        _assign_fields(target, source, path, rounding)
    elif _fits(source, target.dtype, rounding):
        target[...] = source
    else:
        raise LayoutError(
            f"{what} is {source.dtype}, and a cast to {target.dtype} would lose information"
        )


def _assign_fields(target: Array, source: Array, path: str, rounding: bool) -> None:
    given = source.dtype.names or ()
    spans = {name: range(at, at + kind.itemsize) for name, kind, at in members(target.dtype)}
    # The members of a union share bytes, so one is enough, and several have to agree.
    shared: list[tuple[str, str, bytes]] = []
    for name, span in spans.items():
        field = f"{path}.{name}" if path else name
        stand_in = any(
            other != name and max(span.start, rival.start) < min(span.stop, rival.stop)
            for other in given
            if (rival := spans.get(other)) is not None
        )
        if name not in given:
            if stand_in:
                continue
            spare = [other for other in given if other not in spans]
            hint = f"; of its other fields, {suggest(name, spare)}" if spare else ""
            raise LayoutError(f"the array has no field {field!r}{hint}")
        wanted, found = target.dtype[name].shape, source.dtype[name].shape
        if wanted != found:
            raise LayoutError(f"field {field!r} has shape {found}, but must have {wanted}")
        assign(target[name], source[name], field, rounding=rounding)
        if stand_in and target[name].dtype.names is None:
            shared.append((name, field, target[name].tobytes()))
    for name, field, written in shared:
        if target[name].tobytes() != written:
            raise LayoutError(f"field {field!r} disagrees with another member of its union")


def _fits(values: Array, dtype: np.dtype[Any], rounding: bool) -> bool:
    """Floats are judged by their type, and integers and strings by their values."""
    kind = values.dtype.kind
    if dtype.kind == "S":
        return kind == "S" and bool((np.char.str_len(values) <= dtype.itemsize).all())
    if dtype.kind == "c":
        parts = (values.real, values.imag) if kind == "c" else (values,)
        return all(_fits(part, np.finfo(dtype).dtype, rounding) for part in parts)
    if kind not in "biuf":
        return False
    if kind == "b" or (kind == dtype.kind and values.itemsize <= dtype.itemsize):
        return True
    if dtype.kind == "f" and rounding:
        with np.errstate(over="ignore"):
            return bool((np.isinf(values.astype(dtype)) == np.isinf(values)).all())
    if values.size == 0 or kind == "f":
        return kind != "f"

    low, high = int(values.min()), int(values.max())
    if dtype.kind == "b":
        return low >= 0 and high <= 1
    if dtype.kind == "f":
        if max(-low, high) <= 2 ** (np.finfo(dtype).nmant + 1):
            return True
        # A long double holds any 64-bit integer, which a cast back or a plain == would not.
        return bool((values.astype(dtype) == values.astype(np.longdouble)).all())
    limits = np.iinfo(dtype)
    return bool(limits.min <= low and high <= limits.max)
