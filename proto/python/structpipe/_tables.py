"""Between records and tables. A nested field is a column such as "bar.open"."""

import importlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from . import _column
from ._convert import Array, Bytes, assign, bytes_of
from ._errors import LayoutError, suggest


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


def _places(records: Array, columns: Mapping[str, Any]) -> Iterator[tuple[str, Array]]:
    """The fields, but the elements of those that the table has as CSV files do: "p[0]", "p[1]"."""
    for name, view in _leaves(records):
        if name in columns or name + "[0]" * (view.ndim - 1) not in columns:
            yield name, view
            continue
        for index in np.ndindex(view.shape[1:]):
            yield name + "".join(f"[{i}]" for i in index), view[(slice(None), *index)]


def _check_names(places: Mapping[str, Array], columns: Mapping[str, Any]) -> None:
    given = [places[name] for name in columns if name in places]
    for name, view in places.items():
        if name in columns and columns[name] is None:
            raise LayoutError(f"the table has two columns named {name!r}")
        if name in columns and (
            np.isscalar(columns[name]) or not hasattr(columns[name], "__len__")
        ):
            raise LayoutError(f"column {name!r} is one value, and must have one for each row")
        # One member of a union is enough.
        if not any(np.shares_memory(view, other) for other in given):
            spare = [other for other in columns if other not in places]
            hint = f"; of its other columns, {suggest(name, spare)}" if spare else ""
            raise LayoutError(f"the table has no column {name!r}{hint}")


def pack(table: Any, dtype: np.dtype[Any], time_units: Mapping[str, str]) -> Bytes:
    """Fields take the columns of their names. A float field rounds; no other changes a value."""
    columns = _columns(table)
    places = dict(_places(np.zeros(1, dtype), columns))
    if len(places) == len(columns) == 1 and dtype.base.names is None:
        columns = dict(zip(places, columns.values(), strict=True))
    _check_names(places, columns)
    count = max(len(columns[name]) for name in places if name in columns)
    records = np.zeros(count, dtype)
    for name, view in _places(records, columns):
        if name not in columns or count == 0:
            continue
        unit = time_units.get(name, name.rpartition("_")[2])
        values = _column.read(name, columns[name], view.dtype, unit)
        if values.shape not in (view.shape, (count, view[0].size)):
            raise LayoutError(
                f"column {name!r} has shape {values.shape}, but must have {view.shape}"
            )
        assign(view, values.reshape(view.shape), name, rounding=True)
    return bytes_of(records)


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
