#!/usr/bin/env python3
"""Writes the raw packets that a VLP-16, mounted as in lidar.conf, sees in a made-up yard."""

import argparse

import numpy as np

PACKETS = 152  # Two turns.
BLOCK_US, TURN_US = 110.592, 152 * 12 * 110.592 / 2
ROTATION = np.array([[0.96, 0, 0.28], [0, 1, 0], [-0.28, 0, 0.96]])
ORIGIN = np.array([1.2, 0, 1.8])
# The corners of the walls, of two parked vans and of the ground.
BOXES = [
    ([-15, -9, 0], [25, -8, 3]),
    ([-15, 8, 0], [25, 9, 3]),
    ([25, -9, 0], [26, 9, 3]),
    ([6, 3, 0], [11, 5, 2]),
    ([14, -6, 0], [19, -4, 2.4]),
    ([-99, -99, -1], [99, 99, 0]),
]
ECHO = np.dtype([("distance", "<u2"), ("reflectivity", "u1")])
BLOCK = np.dtype([("flag", "<u2"), ("azimuth", "<u2"), ("echo", ECHO, 32)])
PACKET = np.dtype([("block", BLOCK, 12), ("time_us", "<u4"), ("mode", "u1"), ("model", "u1")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    path = parser.parse_args().path
    packet, block, echo = np.indices((PACKETS, 12, 32))
    laser = echo % 16
    time_us = (12 * packet + block) * BLOCK_US + echo // 16 * 55.296 + laser * 2.304
    azimuth = 2 * np.pi * time_us / TURN_US
    up = np.radians(np.where(laser % 2, laser, laser - 15))
    level = np.cos(up)
    rays = np.stack([level * np.cos(azimuth), -level * np.sin(azimuth), np.sin(up)], -1)
    rays = rays @ ROTATION.T + 1e-9
    ranges = np.full(laser.shape, np.inf)
    for corners in BOXES:
        ends = np.stack([(np.array(corner) - ORIGIN) / rays for corner in corners])
        near, far = ends.min(0).max(-1), ends.max(0).min(-1)
        ranges = np.where((near > 0) & (near < far), np.minimum(near, ranges), ranges)
    ranges += np.random.default_rng(0).normal(0, 0.01, ranges.shape)

    packets = np.zeros(PACKETS, PACKET)
    packets["time_us"], packets["mode"], packets["model"] = time_us[:, 0, 0], 0x37, 0x22
    blocks = packets["block"]
    blocks["flag"], blocks["azimuth"] = 0xEEFF, np.degrees(azimuth[..., 0]) % 360 * 100
    blocks["echo"]["distance"] = np.where(ranges < 100, ranges / 0.002, 0)
    blocks["echo"]["reflectivity"] = np.where(ranges < 100, 100 - ranges, 0)
    packets.tofile(path)
    print(f"wrote {PACKETS} packets to {path}")


if __name__ == "__main__":
    main()
