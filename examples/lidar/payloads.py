#!/usr/bin/env python3
"""Copies a VLP-16's data packets out of a .pcap capture of Ethernet, as raw records."""

import argparse
import struct
import sys
from collections.abc import Iterator
from typing import BinaryIO

HEADERS = 14 + 20 + 8  # Ethernet, IPv4 and UDP.
PAYLOAD = 1206
BLOCK_FLAG = b"\xff\xee"
MAGIC = (b"\xd4\xc3\xb2\xa1", b"\x4d\x3c\xb2\xa1")  # With times in us, and in ns.


def frames(capture: BinaryIO) -> Iterator[bytes]:
    while len(header := capture.read(16)) == 16:
        yield capture.read(struct.unpack("<4I", header)[2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=argparse.FileType("rb"))
    parser.add_argument("packets")
    options = parser.parse_args()
    if options.capture.read(24)[:4] not in MAGIC:
        sys.exit(f"{options.capture.name} is no little-endian .pcap file; try editcap -F pcap")
    count = 0
    with open(options.packets, "wb") as packets:
        for frame in frames(options.capture):
            if len(frame) == HEADERS + PAYLOAD and frame.startswith(BLOCK_FLAG, HEADERS):
                packets.write(frame[HEADERS:])
                count += 1
    print(f"wrote {count} packets to {options.packets}")


if __name__ == "__main__":
    main()
