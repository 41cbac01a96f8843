"""Packets and capture files, written from the formats' descriptions."""

import struct

ETHERNET, NULL, RAW, LOOP, COOKED, COOKED2 = 1, 0, 101, 108, 113, 276


def udp(payload, port=2368):
    return struct.pack(">4H", 9, port, 8 + len(payload), 0) + payload


def ipv4(body, ident=0, offset=0, more=False, options=b"", protocol=17):
    size = 20 + len(options)
    fields = 0x40 | size // 4, size + len(body), ident, more << 13 | offset // 8, 64, protocol
    return struct.pack(">Bx3H2B2x", *fields) + bytes([10, 0, 0, 1, 10, 0, 0, 2]) + options + body


def ipv6(body, ident=None, offset=0, more=False, options=b"", protocol=17):
    if ident is not None:
        body, protocol = struct.pack(">BxHI", protocol, offset | more, ident) + body, 44
    if options:
        body, protocol = bytes([protocol, 0]) + options.ljust(6, b"\0") + body, 0
    return struct.pack(">IH2B", 6 << 28, len(body), protocol, 64) + bytes(range(32)) + body


def fragments(ip, datagram, ident, size=1480):
    starts = range(0, len(datagram), size)
    return [ip(datagram[at : at + size], ident, at, at + size < len(datagram)) for at in starts]


def framed(packet, link=ETHERNET, vlans=0):
    is_v4 = packet[0] >> 4 == 4
    kind = b"\x81\0\0\7" * vlans + (b"\x08\0" if is_v4 else b"\x86\xdd")
    family = 2 if is_v4 else 30
    return {
        ETHERNET: (bytes(12) + kind + packet).ljust(60, b"\xaa"),
        COOKED: bytes(14) + kind + packet,
        COOKED2: kind + bytes(18) + packet,
        NULL: struct.pack("<I", family) + packet,
        LOOP: struct.pack(">I", family) + packet,
        RAW: packet,
    }[link]


def pcap(frames, link=ETHERNET, snap=262144, order="<", gap_us=100, nanoseconds=False):
    magic, scale = (0xA1B23C4D, 1000) if nanoseconds else (0xA1B2C3D4, 1)
    parts = [struct.pack(f"{order}I2H4I", magic, 2, 4, 0, 0, snap, link)]
    for index, frame in enumerate(frames):
        seconds, us = divmod(index * gap_us, 10**6)
        sizes = len(frame[:snap]), len(frame)
        parts += struct.pack(f"{order}4I", seconds, us * scale, *sizes), frame[:snap]
    return b"".join(parts)


def pcapng(frames, link=ETHERNET):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<2I", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    parts = [block(0x0A0D0D0A, struct.pack("<I2Hq", 0x1A2B3C4D, 1, 0, -1))]
    parts.append(block(1, struct.pack("<2HI", link, 0, 0)))
    for index, frame in enumerate(frames):
        parts.append(block(6, struct.pack("<5I", 0, 0, index, len(frame), len(frame)) + frame))
    return b"".join(parts)


def of_payloads(payloads, port=2368, **options):
    return pcap([framed(ipv4(udp(payload, port))) for payload in payloads], **options)
