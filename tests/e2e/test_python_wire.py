"""The Python package's frames and fingerprints, against the vectors that the C library shares."""

import json

import numpy as np
import pytest

import structpipe
from harness import ROOT
from structpipe import _layout, _wire
from structpipe._wire import Kind

VECTORS = json.loads((ROOT / "proto/vectors.json").read_text())


def each(section):
    return pytest.mark.parametrize("vector", VECTORS[section], ids=lambda vector: vector["name"])


@each("frames")
def test_frames(vector):
    frame, kind = bytes.fromhex(vector["hex"]), Kind(vector["kind"])
    if kind in (Kind.SEQUENCE, Kind.END):
        counts = vector["messages"], vector["records"]
        expected = (kind == Kind.END, vector["stream"], int(vector["run"], 16), *counts)
        assert _wire.decode_position(frame) == expected
    elif kind == Kind.FINGERPRINT:
        number = int(vector["fingerprint"], 16)
        assert _wire.encode_number(kind, number) == frame
        assert _wire.decode_number(kind, frame) == number
    elif kind == Kind.REFERENCE:
        tokens = {name: bytes.fromhex(vector[name]) for name in ("in_token", "out_token")}
        numbers = {name: vector[name] for name in ("in_offset", "out_offset", "records")}
        reference = _wire.Reference(**tokens, **numbers, room=vector.get("room", 0))
        assert _wire.encode_reference(reference) == frame
        assert _wire.decode_reference(frame) == reference
    elif kind == Kind.PARAMETERS:
        patches = [(patch["offset"], bytes.fromhex(patch["bytes"])) for patch in vector["patches"]]
        assert _wire.encode_parameters(patches) == frame
    else:
        assert _wire.encode(kind, bytes.fromhex(vector.get("tag", ""))) == frame


@each("malformed")
def test_malformed_frames_decode_as_nothing(vector):
    frame = bytes.fromhex(vector["hex"])
    assert _wire.decode_position(frame) is None
    assert _wire.decode_reference(frame) is None
    assert _wire.decode_number(Kind.FINGERPRINT, frame) is None


@each("fingerprints")
def test_fingerprints(vector):
    dtype = structpipe.to_dtype(vector["dtype"])
    assert f"{_layout.fingerprint(dtype):016x}" == vector["fingerprint"]


@pytest.mark.parametrize("kind", [">f4", ">c8", "U3", "O", "M8[s]"])
def test_a_type_that_no_record_has_is_refused(kind):
    with pytest.raises(structpipe.LayoutError):
        structpipe.Producer("ipc://unused", np.dtype([("x", kind)]))
