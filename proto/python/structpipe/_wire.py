"""structpipe's own frames. docs/protocol.md specifies them byte by byte."""

import enum
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

MAGIC = b"\x89SPP"
VERSION = 1
NO_TOKEN = bytes(16)
STALE_TOKEN = b"ERROR: unknown shared-memory token"

_HEADER = struct.Struct("<4sBBH")
_SEQUENCE = struct.Struct("<QQQ")
_REFERENCE = struct.Struct("<16sQ16sQQ")
_LONG_REFERENCE = struct.Struct("<16sQ16sQQQ")
_PATCH = struct.Struct("<II")
_NUMBER = struct.Struct("<Q")

Payload = TypeVar("Payload")


class Kind(enum.IntEnum):
    SEQUENCE = 1
    END = 2
    FINGERPRINT = 3
    LAYOUT_REQUEST = 4
    REFERENCE = 5
    PARAMETERS = 6
    TAG = 7


class Position(NamedTuple):
    """A sequence or end frame. The counts are of what the stream held before its message."""

    end: bool
    stream: int
    run: int
    messages: int
    records: int


class Reference(NamedTuple):
    """Offsets are in bytes. room is for results, and 0 means one for each record."""

    in_token: bytes
    in_offset: int
    out_token: bytes
    out_offset: int
    records: int
    room: int = 0


def encode(kind: Kind, body: bytes = b"") -> bytes:
    return _HEADER.pack(MAGIC, VERSION, kind, 0) + body


def encode_number(kind: Kind, number: int) -> bytes:
    return encode(kind, _NUMBER.pack(number))


def encode_reference(reference: Reference) -> bytes:
    room = _NUMBER.pack(reference.room) if reference.room else b""
    return encode(Kind.REFERENCE, _REFERENCE.pack(*reference[:-1]) + room)


def encode_parameters(patches: Iterable[tuple[int, bytes]]) -> bytes:
    """Each patch is an offset in Params and the bytes to put there."""
    body = b"".join(_PATCH.pack(offset, len(data)) + data for offset, data in patches)
    return encode(Kind.PARAMETERS, body)


def _decode(frame: bytes, kind: Kind, body: struct.Struct) -> bytes | None:
    if len(frame) == _HEADER.size + body.size and frame.startswith(encode(kind)):
        return frame[_HEADER.size :]
    return None


# Each decoder returns None for any other frame, one of an unknown version included.


def decode_number(kind: Kind, frame: bytes) -> int | None:
    body = _decode(frame, kind, _NUMBER)
    return None if body is None else int.from_bytes(body, "little")


def decode_reference(frame: bytes) -> Reference | None:
    for layout in _REFERENCE, _LONG_REFERENCE:
        if (body := _decode(frame, Kind.REFERENCE, layout)) is not None:
            return Reference(*layout.unpack(body))
    return None


def decode_position(frame: bytes) -> Position | None:
    if len(frame) != _HEADER.size + _SEQUENCE.size:
        return None
    magic, version, kind, stream = _HEADER.unpack_from(frame)
    if (magic, version) != (MAGIC, VERSION) or kind not in (Kind.SEQUENCE, Kind.END):
        return None
    return Position(kind == Kind.END, stream, *_SEQUENCE.unpack_from(frame, _HEADER.size))


def arrange(
    leading: Sequence[bytes], own: Sequence[bytes], payload: Payload, payload_frame: int | None
) -> list[bytes | Payload]:
    """A message with its payload where input.payload_frame wants it; None means last."""
    if payload_frame is None:
        return [*leading, *own, payload]
    if len(leading) > payload_frame:
        raise ValueError(f"{len(leading)} frames do not fit before payload frame {payload_frame}")
    return [*leading, *[b""] * (payload_frame - len(leading)), payload, *own]
