#!/usr/bin/env python3
"""Writes a made-up band to a .npy file: two FM stations that each play a tone, and noise."""

import argparse

import numpy as np

RADIO_HZ = 1_920_000
DEVIATION_HZ = 75_000
SAMPLES = 48 * 4096  # About a tenth of a second.
TONES_HZ = {300_000: 1000, -450_000: 2500}  # By station.
LOUDNESS = 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    path = parser.parse_args().path
    time = np.arange(SAMPLES) / RADIO_HZ
    band = np.random.default_rng(0).normal(0, 0.01, 2 * SAMPLES).view(np.complex128)
    for station, tone in TONES_HZ.items():
        swing = LOUDNESS * DEVIATION_HZ / tone * np.sin(2 * np.pi * tone * time)
        band += np.exp(1j * (2 * np.pi * station * time + swing))
    np.save(path, band.astype(np.complex64))
    print(f"wrote {SAMPLES} samples to {path}")


if __name__ == "__main__":
    main()
