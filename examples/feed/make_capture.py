#!/usr/bin/env python3
"""Writes a capture of a made-up exchange's feed: heartbeats, quotes and trades."""

import argparse
import random
import struct

DATAGRAMS = 1000
PORT = 31001
SYMBOLS = (b"ACME", b"BOLT", b"CORN")
RAW_IP = 101


def message(rng: random.Random, number: int, time_ns: int) -> bytes:
    kind = rng.choice([b"H", b"Q", b"Q", b"T"])
    head = struct.pack(">cIQ", kind, number, time_ns)
    symbol, price = rng.choice(SYMBOLS), rng.randrange(990_000, 1_010_000)
    size = rng.randrange(1, 500)
    if kind == b"Q":
        return head + struct.pack(">8s4I", symbol, price - 100, price + 100, size, size)
    return head + struct.pack(">8s2I", symbol, price, size) if kind == b"T" else head


def packet(payload: bytes) -> bytes:
    loopback = bytes([127, 0, 0, 1])
    ip = struct.pack(">BxH4xBB2x", 0x45, 28 + len(payload), 64, 17) + 2 * loopback
    return ip + struct.pack(">3H2x", PORT, PORT, 8 + len(payload)) + payload


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    path = parser.parse_args().path
    rng, number = random.Random(0), 1
    with open(path, "wb") as file:
        file.write(struct.pack("<I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, RAW_IP))
        for time_us in range(0, 200 * DATAGRAMS, 200):
            messages = [message(rng, number + i, 1000 * time_us) for i in range(rng.randint(1, 8))]
            header = struct.pack(">10sQH", b"EXAMPLE", number, len(messages))
            data = packet(header + b"".join(struct.pack(">H", len(m)) + m for m in messages))
            file.write(struct.pack("<4I", *divmod(time_us, 10**6), len(data), len(data)) + data)
            number += len(messages)
    print(f"wrote {number - 1} messages in {DATAGRAMS} datagrams to {path}")


if __name__ == "__main__":
    main()
