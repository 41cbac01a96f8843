"""Measures the Python client through shared memory, and prints {"records_per_second": N}."""

import argparse
import json
import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "proto/python"))

import structpipe

Array = NDArray[Any]

RECORDS = 6 << 20
SAMPLES = 4096
FILL_STEP = 1 << 16
WARM_UP_CALLS = 3
EARTH_MU = 398600.4418  # km³/s²


def fill_particles(records: Array, rng: np.random.Generator) -> None:
    for name in ("position", "velocity", "acceleration"):
        records[name] = rng.uniform(-1e3, 1e3, (len(records), 3))
    records["dt_us"] = rng.integers(-(10**6), 10**6, len(records))


def move_particles(records: Array) -> Array:
    t = (records["dt_us"] * 1e-6)[:, None]
    return np.asarray(
        records["position"] + t * (records["velocity"] + 0.5 * t * records["acceleration"])
    )


def lengths(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=1, keepdims=True))


def fill_orbits(records: Array, rng: np.random.Generator) -> None:
    """Ellipses from low orbit to geostationary height, to be moved by up to a day."""
    count = len(records)
    up = rng.normal(size=(count, 3))
    up /= lengths(up)
    ahead = np.cross(up, rng.normal(size=(count, 3)))
    ahead /= lengths(ahead)
    radius = rng.uniform(6800, 42200, (count, 1))
    direction = rng.uniform(0.9, 1.2, (count, 1)) * ahead + rng.uniform(-0.2, 0.2, (count, 1)) * up
    records["position"] = radius * up
    records["velocity"] = np.sqrt(EARTH_MU / radius) * direction
    records["target"] = rng.uniform(0, 86400, count)
    records["mu"] = EARTH_MU


def move_orbits(records: Array) -> Array:
    """By bisecting Kepler's equation for the eccentric anomaly, which the daemon does not use."""
    position, velocity, mu = records["position"], records["velocity"], records["mu"][:, None]
    elapsed = (records["target"] - records["epoch"])[:, None]
    radius = lengths(position)
    axis = 1 / (2 / radius - lengths(velocity) ** 2 / mu)
    motion = np.sqrt(mu / axis**3)
    e_cos = 1 - radius / axis
    e_sin = (position * velocity).sum(axis=1, keepdims=True) / np.sqrt(mu * axis)
    low, high = motion * elapsed - 2, motion * elapsed + 2
    for _ in range(60):
        turn = (low + high) / 2
        short = turn - e_cos * np.sin(turn) + e_sin * (1 - np.cos(turn)) < motion * elapsed
        low, high = np.where(short, turn, low), np.where(short, high, turn)
    f = 1 - axis / radius * (1 - np.cos(low))
    g = elapsed - (low - np.sin(low)) / motion
    return np.asarray(f * position + g * velocity)


Fill = Callable[[Array, np.random.Generator], None]
WORKLOADS: dict[str, tuple[Fill, Callable[[Array], Array]]] = {
    "kinematics": (fill_particles, move_particles),
    "kepler": (fill_orbits, move_orbits),
}


def measure(client: structpipe.Client, transform: str, count: int, seconds: float) -> float:
    description = client.describe()
    if description.name != transform:
        sys.exit(f"the daemon runs {description.name}, not {transform}")
    fill, move = WORKLOADS[transform]
    rng = np.random.default_rng(0)
    records = structpipe.shared_array(count, description.input)
    out = structpipe.shared_array(count, description.output)
    for start in range(0, count, FILL_STEP):
        fill(records[start : start + FILL_STEP], rng)
    sample = np.append(rng.integers(0, count, SAMPLES), [0, count - 1])
    expected = move(records[sample])

    def call() -> float:
        """Returns the seconds that one call took, which leave out the checking."""
        out["position"][sample] = np.nan
        start = time.perf_counter()
        results = client.transform(records, out=out)
        elapsed = time.perf_counter() - start
        errors = lengths(results["position"][sample] - expected)
        if not (errors <= 1e-8 * lengths(expected)).all():
            sys.exit(f"wrong results: one is off by {errors.max()}")
        return elapsed

    for _ in range(WARM_UP_CALLS):
        call()
    calls, spent = 0, 0.0
    while calls == 0 or spent < seconds:
        spent += call()
        calls += 1
    return calls * count / spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("endpoint", help="a router daemon on this host")
    parser.add_argument("transform", choices=WORKLOADS)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--records", type=int, default=RECORDS, help="in one call (%(default)s)")
    options = parser.parse_args()
    logging.basicConfig()
    with structpipe.Client(options.endpoint) as client:
        rate = measure(client, options.transform, options.records, options.seconds)
    print(json.dumps({"records_per_second": round(rate)}))


if __name__ == "__main__":
    main()
