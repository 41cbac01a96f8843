"""Record layouts: as a daemon describes them, and as fingerprints."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._convert import members
from ._errors import LayoutError

_FNV_START = 0xCBF29CE484222325
_FNV_PRIME = 0x100000001B3


@dataclass(frozen=True, kw_only=True)
class Description:
    """A daemon's transform. form is "record", "filter", "element" or "steps".

    A record gives at most most_results results.
    """

    name: str
    form: str
    input: np.dtype[Any]
    output: np.dtype[Any]
    params: np.dtype[Any] | None
    most_results: int = 1


@dataclass(frozen=True, kw_only=True)
class Greeting:
    """A daemon's reply to a layout request. Sizes are in bytes."""

    description: Description
    params_layout: Mapping[str, Any] | None
    fingerprint: int
    out_fingerprint: int
    instance: str
    max_message: int
    client_buffer: int
    payload_frame: int | None
    params_frame: int | None
    control: str | None

    @property
    def filters(self) -> bool:
        return self.description.form in ("filter", "steps")

    @property
    def layouts(self) -> tuple[object, ...]:
        """What daemons must agree on to share a call."""
        described = self.description
        # NumPy takes None for float64, so the parameters' dtype would not do.
        results = described.output, described.most_results
        return described.form, described.input, *results, self.params_layout


def to_dtype(spec: Any) -> np.dtype[Any]:
    """The dtype for a layout's "dtype" member in `structpipe describe --json`."""
    dtype: np.dtype[Any]
    if isinstance(spec, list):
        dtype = np.dtype((to_dtype(spec[0]), tuple(spec[1])))
    elif isinstance(spec, dict):
        fields: Any = {**spec, "formats": [to_dtype(each) for each in spec["formats"]]}
        dtype = np.dtype(fields)
    else:
        dtype = np.dtype(spec)
    return dtype


def parse_greeting(frames: Sequence[bytes]) -> Greeting:
    """Takes a reply's last two frames, and raises ValueError unless they hold the layouts."""
    try:
        reply = json.loads(frames[1])
        params = reply["params"]
        description = Description(
            name=reply["name"],
            form=reply["form"],
            input=_checked(to_dtype(reply["input"]["dtype"])),
            output=_checked(to_dtype(reply["output"]["dtype"])),
            params=params and _checked(to_dtype(params["dtype"])),
            most_results=max(int(reply.get("most_results", 1)), 1),
        )
        return Greeting(
            description=description,
            params_layout=params,
            fingerprint=int(reply["input"]["fingerprint"], 16),
            out_fingerprint=int(reply["output"]["fingerprint"], 16),
            instance=reply["instance"],
            max_message=reply["max_message"],
            client_buffer=reply["client_buffer"],
            payload_frame=reply["payload_frame"],
            params_frame=reply["params_frame"],
            control=reply["control"],
        )
    except (LookupError, TypeError, ValueError) as error:
        found = [frame[:200] for frame in frames]
        raise ValueError(f"it answered a request for the layouts with {found!r}") from error


def _checked(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Bytes from the network must never be taken for pointers to Python objects."""
    if dtype.hasobject or dtype.itemsize == 0:
        raise LayoutError(f"{dtype} is not the type of a C record")
    return dtype


def _lines(name: str, dtype: np.dtype[Any], offset: int) -> Iterator[tuple[int, bytes, str]]:
    count = 1
    while dtype.shape:
        count *= math.prod(dtype.shape)
        dtype = dtype.base
    if dtype.names is not None:
        if count != 1:
            yield offset, name.encode(), f"s {dtype.itemsize} {count}"
        for inner, kind, start in members(dtype):
            yield from _lines(f"{name}.{inner}" if name else inner, kind, offset + start)
    elif dtype.kind == "S":
        yield offset, name.encode(), f"c 1 {count * dtype.itemsize}"
    elif dtype.kind == "u" or (dtype.kind in "bif" and dtype == dtype.newbyteorder("<")):
        yield offset, name.encode(), f"{dtype.kind} {dtype.itemsize} {count}"
    elif dtype.str in ("<c8", "<c16"):
        yield offset, name.encode(), f"f {dtype.itemsize // 2} {2 * count}"
    else:
        what = f"field {name!r}" if name else "the record"
        raise LayoutError(
            f"{what} is {dtype}, but records hold little-endian numbers and bytes, "
            "and big-endian unsigned integers"
        )


def fingerprint(dtype: np.dtype[Any]) -> int:
    """docs/protocol.md defines it. Raises LayoutError for a type that no record can have."""
    text = f"{_checked(dtype).itemsize}\n"
    for offset, name, rest in sorted(_lines("", dtype, 0)):
        text += f"{name.decode()} {offset} {rest}\n"
    value = _FNV_START
    for byte in text.encode():
        value = (value ^ byte) * _FNV_PRIME % 2**64
    return value
