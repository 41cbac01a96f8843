"""Reads a state file as docs/state-file.md describes it, with none of the project's code."""

import hashlib
import json
import struct

import numpy as np

HEADER = struct.Struct("<8sIIQQ")
LETTERS = {"bool": "b", "signed": "i", "unsigned": "u", "float": "f", "complex": "c"}


def dtype(layout):
    """Without bit-fields, which NumPy lacks."""
    if layout["kind"] in LETTERS:
        order = ">" if layout.get("big_endian") else "<"
        return np.dtype(f"{order}{LETTERS[layout['kind']]}{layout['size']}")
    if element := layout.get("element"):
        length = layout["size"] // element["size"]
        return np.dtype(f"S{length}" if element.get("char") else (dtype(element), (length,)))
    fields = [field for field in layout["fields"] if "bits" not in field]
    return np.dtype(
        {
            "names": [field["name"] for field in fields],
            "formats": [dtype(field["type"]) for field in fields],
            "offsets": [field["offset"] for field in fields],
            "itemsize": layout["size"],
        }
    )


def checksum(data):
    return hashlib.blake2b(data, digest_size=32).digest()


def split(data):
    """The description and the body."""
    magic, version, length, size, _ = HEADER.unpack_from(data)
    assert (magic, version, size) == (b"\x89SPSTATE", 1, len(data))
    assert data[-32:] == checksum(data[:-32])
    return json.loads(data[32 : 32 + length]), data[32 + length : -32]


def join(description, body):
    text = json.dumps(description).encode()
    data = HEADER.pack(b"\x89SPSTATE", 1, len(text), 64 + len(text) + len(body), 0) + text + body
    return data + checksum(data)


def read(path):
    """The steps by name, with arrays in place of the counts."""
    description, body = split(path.read_bytes())
    at = 0

    def take(kind, count):
        nonlocal at
        items = np.frombuffer(body, kind, count, at)
        at += items.nbytes
        return items

    for step in description["steps"]:
        if past := step.get("past"):
            past["history"] = take(dtype(past["in"]), past["history"])
            past["incomplete"] = take("u1", past["incomplete"]).tobytes()
        if store := step.get("store"):
            key = [("key", dtype(store["key"]))] if "key" in store else []
            entry = [("time", "<i8"), *key, ("cells", dtype(store["cell"]), (store["cells"],))]
            store["closed"] = take(entry, store["closed"])
            store["open"] = take(entry, store["open"])
    assert at == len(body)
    return {step["name"]: step for step in description["steps"]}
