"""Between records and tables. A nested field is a column such as "bar.open", as in CSV files."""

import importlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ._convert import Array, Bytes, assign, bytes_of
from ._errors import LayoutError, suggest

_UNITS = ("s", "ms", "us", "ns")


def is_table(records: Any) -> bool:
    return isinstance(records, Mapping) or hasattr(records, "columns")


def _leaves(records: Array, path: str = "") -> Iterator[tuple[str, Array]]:
    """Views of the fields, in which an array stays one column."""
    if records.dtype.names is not None:
        for name in records.dtype.names:
            yield from _leaves(records[name], f"{path}.{name}" if path else name)
    elif records.dtype.kind == "c":
        yield f"{path}.re".lstrip("."), records.real
        yield f"{path}.im".lstrip("."), records.imag
    else:
        yield path or "value", records


def _columns(table: Any) -> dict[str, Any]:
    if hasattr(table, "column_names"):
        arrow = importlib.import_module("pyarrow")
        table = arrow.table(table)
        while any(map(arrow.types.is_struct, table.schema.types)):
            table = table.flatten()
        pairs = list(zip(table.column_names, table.columns, strict=True))
    elif hasattr(table, "reset_index") and any(table.index.names):
        named = [name for name in table.index.names if name and name not in table.columns]
        pairs = list(table.reset_index(named).items())
    else:
        pairs = list(
            table.items() if hasattr(table, "items") else zip(table.columns, table, strict=False)
        )
    columns: dict[str, Any] = {}
    for name, column in pairs:
        columns[str(name)] = None if str(name) in columns else column
        if str(getattr(column, "dtype", "")).startswith("complex"):
            values = np.asarray(column)
            columns |= {f"{name}.re": values.real, f"{name}.im": values.imag}
    return columns


def _count_times(name: str, values: Array, unit: str | None) -> Array:
    if unit not in _UNITS:
        raise LayoutError(
            f"column {name!r} holds times, and nothing says what its field counts: set a step's "
            "time_unit, end the name in _s, _ms, _us or _ns, or make the column integers"
        )
    counted = values.astype(f"{values.dtype.kind}8[{unit}]")
    if (counted.astype(values.dtype) != values).any():
        raise LayoutError(f"column {name!r} has times that a 64-bit count of {unit} cannot hold")
    return counted.view(np.int64)


def _count_missing(column: Any) -> int:
    if hasattr(column, "isna"):
        return int(column.isna().sum())
    nulls = getattr(column, "null_count", 0)
    return int(nulls() if callable(nulls) else nulls)


def _values(name: str, column: Any, target: Array, unit: str | None) -> Array:
    """The column as NumPy's own types. A missing float is a NaN, which is what pandas makes it."""
    if column is None:
        raise LayoutError(f"the table has two columns named {name!r}")
    missing = _count_missing(column)
    if getattr(getattr(column, "dtype", None), "tz", None) is not None:
        column = column.dt.tz_convert(None)
    values = np.asarray(column)
    if missing and target.dtype.kind == "f" and values.dtype.kind not in "mM":
        return np.asarray(column.astype(float)) if hasattr(column, "isna") else values
    if missing:
        raise LayoutError(
            f"column {name!r} lacks {missing} of its values; fill them in or drop those rows"
        )
    if values.dtype.kind in "OU":
        values = np.array([_plain(value) for value in values.tolist()])
    return _count_times(name, values, unit) if values.dtype.kind in "mM" else values


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        return [_plain(inner) for inner in value]
    return value.encode() if isinstance(value, str) else value


def pack(table: Any, dtype: np.dtype[Any], time_units: Mapping[str, str]) -> Bytes:
    """Fields take the columns of their names. Floats round; no other value may change."""
    columns = _columns(table)
    count = max((len(column) for column in columns.values() if column is not None), default=0)
    records = np.zeros(max(count, 1), dtype)
    leaves = dict(_leaves(records))
    if len(leaves) == len(columns) == 1 and dtype.base.names is None:
        columns = dict(zip(leaves, columns.values(), strict=True))
    for name, view in leaves.items():
        # One member of a union is enough.
        if name not in columns and not any(
            np.shares_memory(view[:1], leaves[other][:1]) for other in columns if other in leaves
        ):
            spare = [other for other in columns if other not in leaves]
            hint = f"; of its other columns, {suggest(name, spare)}" if spare else ""
            raise LayoutError(f"the table has no column {name!r}{hint}")
    for name, view in leaves.items():
        if name not in columns or count == 0:
            continue
        try:
            values = _values(
                name, columns[name], view, time_units.get(name, name.rpartition("_")[2])
            )
        except LayoutError:
            raise
        except ValueError as error:
            raise LayoutError(f"column {name!r} is not all of one type and shape") from error
        if values.shape not in (view.shape, (count, view[0].size)):
            raise LayoutError(
                f"column {name!r} has shape {values.shape}, but must have {view.shape}"
            )
        assign(view, values.reshape(view.shape), name, rounding=True)
    return bytes_of(records)[: count * dtype.itemsize]


def _native(results: Array) -> Iterator[tuple[str, Array]]:
    for name, view in _leaves(results):
        if view.dtype.kind == "S":
            texts = [
                text.partition(b"\0")[0].decode(errors="backslashreplace")
                for text in view.ravel().tolist()
            ]
            yield name, np.array(texts, object).reshape(view.shape)
        else:
            yield name, np.ascontiguousarray(view, view.dtype.newbyteorder("="))


def to_pandas(results: Array) -> Any:
    """A pandas.DataFrame, with text as strings and an array field as a column of arrays."""
    columns = {
        name: list(values) if values.ndim > 1 else values for name, values in _native(results)
    }
    return importlib.import_module("pandas").DataFrame(columns)


def to_arrow(results: Array) -> Any:
    """A pyarrow.Table, with text as strings and an array field as lists of a fixed size."""
    arrow = importlib.import_module("pyarrow")
    columns = {}
    for name, values in _native(results):
        column = arrow.array(values.ravel(), arrow.string() if values.dtype.kind == "O" else None)
        for length in reversed(values.shape[1:]):
            column = arrow.FixedSizeListArray.from_arrays(column, length)
        columns[name] = column
    return arrow.table(columns)
