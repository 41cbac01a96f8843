#!/usr/bin/env python3
"""Writes two hours of made-up positions to a CSV file. The vehicles wander and report at random."""

import argparse

import numpy as np

VEHICLES = 50
COUNT = 2000
START_S = 1_767_600_000
CENTRE = 4.43, 51.915


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    path = parser.parse_args().path
    random = np.random.default_rng(0)
    places = random.normal(CENTRE, 0.02, (VEHICLES, 2))
    with open(path, "w") as file:
        print("vehicle,time_s,longitude,latitude", file=file)
        for time_s in START_S + np.sort(random.integers(7200, size=COUNT)):
            vehicle = random.integers(VEHICLES)
            places[vehicle] += random.normal(0, 0.005, 2)
            print(
                f"{vehicle},{time_s},{places[vehicle, 0]:.6f},{places[vehicle, 1]:.6f}", file=file
            )
    print(f"wrote {COUNT} positions to {path}")


if __name__ == "__main__":
    main()
