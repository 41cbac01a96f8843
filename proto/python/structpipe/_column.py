"""One column of a table, of any library, as NumPy's own types."""

import datetime
import decimal
import importlib
from typing import Any

import numpy as np

from ._convert import Array
from ._errors import LayoutError

_UNITS = ("s", "ms", "us", "ns")
_MIDNIGHT = datetime.datetime.min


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


def _plain(value: Any) -> Any:
    """What NumPy has a type for."""
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        return [_plain(inner) for inner in value]
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = value.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    if isinstance(value, datetime.date):
        return np.datetime64(value.isoformat())
    if isinstance(value, datetime.time):
        return np.timedelta64(datetime.datetime.combine(datetime.date.min, value) - _MIDNIGHT)
    if isinstance(value, decimal.Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value.encode() if isinstance(value, str) else value


def _from_objects(values: Array) -> Array:
    plain = [_plain(value) for value in values.tolist()]
    if len({isinstance(value, bytes) for value in plain}) > 1:
        raise ValueError("NumPy would make text of the numbers")
    return np.array(plain)


def _from_arrow(column: Any) -> tuple[Array, Array]:
    """Those of its values that are there, and which are missing."""
    arrow = importlib.import_module("pyarrow")
    if arrow.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    missing = np.asarray(column.is_null())
    column = column.drop_null() if column.null_count else column
    if arrow.types.is_time64(column.type):
        return np.asarray(column.cast("int64")).view(f"m8[{column.type.unit}]"), missing
    if len(column) > 0 and "string" in str(column.type).split("<")[0]:
        # Words recur, so each is encoded once.
        coded = arrow.table([column], [""])[0].dictionary_encode().combine_chunks()
        return _from_objects(np.asarray(coded.dictionary))[np.asarray(coded.indices)], missing
    return np.asarray(column), missing


def _from_pandas(column: Any) -> tuple[Array, Array]:
    if hasattr(column.dtype, "pyarrow_dtype"):
        return _from_arrow(importlib.import_module("pyarrow").array(column))
    missing = np.asarray(column.isna())
    column = column.dropna() if missing.any() else column
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    if len(column) > 0 and isinstance(column.iloc[0], str):
        codes, words = column.factorize()
        return _from_objects(np.asarray(words))[codes], missing
    return np.asarray(column), missing


def _from_sequence(column: Any) -> tuple[Array, Array]:
    values = np.asarray(column)
    if values.dtype.kind in "SU" and not isinstance(column, np.ndarray):
        values = np.array(column, object)
    missing = np.ma.getmaskarray(column) if np.ma.isMA(column) else np.zeros(values.shape, bool)
    if values.dtype.kind in "OmM":
        missing = missing | (
            np.isnat(values) if values.dtype.kind != "O" else np.equal(values, np.array(None))
        )
    return (values[~missing] if missing.any() else values), missing


def read(name: str, column: Any, dtype: np.dtype[Any], unit: str | None) -> Array:
    """For a field of that type, which may count times in that unit. A missing float is NaN."""
    try:
        if hasattr(column, "drop_null"):
            values, missing = _from_arrow(column)
        elif hasattr(column, "iloc"):
            values, missing = _from_pandas(column)
        else:
            values, missing = _from_sequence(column)
        if values.dtype.kind in "OU":
            values = _from_objects(values)
    except (TypeError, ValueError) as error:
        raise LayoutError(f"column {name!r} is not all of one type and shape") from error
    if missing.any() and dtype.kind != "f":
        raise LayoutError(
            f"column {name!r} lacks {missing.sum()} of its values; fill them in or drop those rows"
        )
    if values.dtype.kind == "S" and dtype.kind != "S":
        raise LayoutError(f"column {name!r} holds text, and its field is {dtype}; make it numbers")
    if values.dtype.kind in "mM":
        values = _count_times(name, values, unit)
    if not missing.any() or values.dtype.kind not in "biuf":
        return values
    filled = np.full(missing.shape + values.shape[1:], np.nan, np.result_type(values, float))
    filled[~missing] = values
    return filled
