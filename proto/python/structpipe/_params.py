"""Turns named parameters into patches of the transform's Params."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ._convert import assign, members
from ._errors import LayoutError, suggest

# A layout or a field, as `structpipe describe --json` prints it.
Node = Mapping[str, Any]
Patches = Iterator[tuple[int, bytes]]


def patch_struct(
    values: Mapping[str, Any], node: Node, dtype: np.dtype[Any], offset: int = 0, prefix: str = ""
) -> Patches:
    """Covers only the fields that are named, so the others keep the daemon's values."""
    fields = {field["name"]: field for field in node["fields"]}
    for name in values:
        if name not in fields:
            raise LayoutError(f"unknown parameter {prefix + name!r}; {suggest(name, fields)}")
    for column, kind, start in members(dtype):
        group = [fields[name] for name in column.split("+")]
        if not any(field["name"] in values for field in group):
            continue
        if "bit_width" in group[0]:
            bits = _pack_bits(values, group, prefix) >> 8 * start
            yield offset + start, bits.to_bytes(kind.itemsize, "little")
        else:
            yield from _patch(values[column], group[0], kind, offset + start, prefix + column)


def _pack_bits(values: Mapping[str, Any], group: list[Node], prefix: str) -> int:
    bits = 0
    for field in group:
        path = prefix + field["name"]
        if field["name"] not in values:
            raise LayoutError(f"parameter {path!r} shares a byte with one that is set: set it too")
        value = _resolve(values[field["name"]], field, path)
        span = 1 << field["bit_width"]
        low = -span // 2 if field["kind"] == "int" else 0
        if not isinstance(value, int | np.integer | np.bool_) or not low <= int(value) < low + span:
            raise LayoutError(f"parameter {path!r} takes an integer from {low} to {low + span - 1}")
        bits |= int(value) % span << 8 * field["offset"] + field["bit_offset"]
    return bits


def _resolve(value: Any, node: Node, path: str) -> Any:
    """Replaces text by the enumerator that it names, or by its bytes."""
    if isinstance(value, list | tuple):
        return [_resolve(item, node, path) for item in value]
    if not isinstance(value, str):
        return value
    if "enumerators" not in node:
        return value.encode()
    if value not in node["enumerators"]:
        hint = suggest(value, node["enumerators"])
        raise LayoutError(f"parameter {path!r} has no value {value!r}; {hint}")
    return int(node["enumerators"][value])


def _patch(value: Any, node: Node, dtype: np.dtype[Any], offset: int, path: str) -> Patches:
    if dtype.names is not None and isinstance(value, Mapping):
        yield from patch_struct(value, node, dtype, offset, f"{path}.")
    elif dtype.base.names is not None and dtype.shape and isinstance(value, list | tuple):
        if len(value) != dtype.shape[0]:
            raise LayoutError(f"parameter {path!r} takes {dtype.shape[0]} items, not {len(value)}")
        item = np.dtype((dtype.base, dtype.shape[1:]))
        for i, each in enumerate(value):
            yield from _patch(each, node, item, offset + i * item.itemsize, f"{path}[{i}]")
    else:
        yield offset, _pack(_resolve(value, node, path), dtype, path)


def _pack(value: Any, dtype: np.dtype[Any], path: str) -> bytes:
    target = np.zeros((), dtype)
    try:
        source = np.asarray(value)
    except ValueError as error:
        raise LayoutError(f"parameter {path!r} must have shape {target.shape}") from error
    if source.shape != target.shape and not (target.ndim and source.shape == (target.size,)):
        raise LayoutError(f"parameter {path!r} must have shape {target.shape}, not {source.shape}")
    try:
        assign(target, source.reshape(target.shape), path, rounding=True)
    except LayoutError as error:
        raise LayoutError(f"bad parameter: {error}") from None
    return target.tobytes()
