#!/usr/bin/env python3
"""Writes made-up raw frames: pedestals that drift, noise, and a spot of 8.05 keV photons."""

import argparse

import numpy as np

SHAPE = 300, 32, 32
DARK_FRAMES = 32
PHOTON_COUNTS = 8.05 / 0.025


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    path = parser.parse_args().path
    random = np.random.default_rng(0)
    frame, row, col = np.indices(SHAPE)
    pedestal = random.uniform(900, 1100, SHAPE[1:]) + 0.02 * frame
    light = 0.2 * np.exp(-((row - 16) ** 2 + (col - 16) ** 2) / 50) * (frame >= DARK_FRAMES)
    counts = pedestal + random.normal(0, 4, SHAPE) + PHOTON_COUNTS * random.poisson(light)
    counts.round().astype("<u2").tofile(path)
    print(f"wrote {SHAPE[0]} frames to {path}")


if __name__ == "__main__":
    main()
