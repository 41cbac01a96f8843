"""Made-up packets of a Velodyne VLP-16, and the lidar example's answer by NumPy, in float64."""

import numpy as np

ECHO = np.dtype([("distance", "<u2"), ("reflectivity", "u1")])
BLOCK = np.dtype([("flag", "<u2"), ("azimuth", "<u2"), ("echo", ECHO, (2, 16))])
PACKET = np.dtype([("block", BLOCK, 12), ("time_us", "<u4"), ("mode", "u1"), ("model", "u1")])
POINT = np.dtype([("xyz", "<f4", 3), ("time_us", "<u4"), ("laser", "<u2"), ("reflectivity", "<u2")])
STRONGEST, DUAL = 0x37, 0x39
ELEVATION = np.radians([-15, 1, -13, 3, -11, 5, -9, 7, -7, 9, -5, 11, -3, 13, -1, 15])
# The values in lidar.conf.
POSE = np.array([[0.96, 0, 0.28, 1.2], [0, 1, 0, 0], [-0.28, 0, 0.96, 1.8]])
LOW, HIGH = np.array([-20, -10, -1]), np.array([40, 10, 4])


def moments(packets):
    """For each block, how many blocks' time has passed since the packet's first."""
    return np.arange(12) // np.where(packets["mode"] == DUAL, 2, 1)[:, None]


def locate(packets):
    """Where each echo is in the vehicle's frame, and its microseconds into the packet."""
    azimuth = np.unwrap(np.radians(packets["block"]["azimuth"] / 100))
    start = 110.592 * moments(packets)
    speed = (azimuth[:, -1] - azimuth[:, 0]) / start[:, -1]
    delay = 55.296 * np.arange(2)[:, None] + 2.304 * np.arange(16)
    heading = np.exp(-1j * (azimuth[..., None, None] + speed[:, None, None, None] * delay))
    distance = packets["block"]["echo"]["distance"] / 500
    ground = distance * np.cos(ELEVATION) * heading
    up = distance * np.sin(ELEVATION) - 0.04191 * np.tan(ELEVATION)
    seen = np.stack([ground.real, ground.imag, up], axis=-1)
    return seen @ POSE[:, :3].T + POSE[:, 3], start[..., None, None] + delay


def make_packets(count, mode=STRONGEST):
    """At 10 turns a second. A quarter of the echoes are missing; the rest are within 16 m."""
    rng = np.random.default_rng(0)
    packets = np.zeros(count, PACKET)
    packets["mode"], packets["model"], packets["block"]["flag"] = mode, 0x22, 0xEEFF
    within = moments(packets)
    time_us = 110.592 * (np.arange(count)[:, None] * (within[0, -1] + 1) + within)
    packets["time_us"] = time_us[:, 0]
    packets["block"]["azimuth"] = (35_000 + 0.36 * time_us) % 36_000
    echo = packets["block"]["echo"]
    echo["reflectivity"] = rng.integers(0, 256, echo.shape)
    echo["distance"] = rng.integers(500, 8000, echo.shape) * (rng.random(echo.shape) < 0.75)
    # On the box's faces, rounding would decide what is kept.
    xyz, _ = locate(packets)
    echo["distance"][(np.minimum(abs(xyz - LOW), abs(xyz - HIGH)) < 1e-3).any(axis=-1)] = 0
    return packets


def decode(packets):
    xyz, delay = locate(packets)
    echo = packets["block"]["echo"]
    points = np.zeros(echo.shape, POINT)
    points["xyz"], points["laser"], points["reflectivity"] = xyz, range(16), echo["reflectivity"]
    points["time_us"] = packets["time_us"][:, None, None, None] + delay
    return points[(echo["distance"] > 0) & ((xyz >= LOW) & (xyz <= HIGH)).all(axis=-1)]


def assert_same_points(points, expected):
    np.testing.assert_array_equal(points["laser"], expected["laser"])
    np.testing.assert_array_equal(points["reflectivity"], expected["reflectivity"])
    np.testing.assert_allclose(points["xyz"], expected["xyz"], rtol=0, atol=1e-4)
    np.testing.assert_allclose(points["time_us"].astype(int), expected["time_us"], rtol=0, atol=1)
