#!/usr/bin/env python3
"""Writes gain.npy beside this script: a made-up calibration for detector.conf."""

from pathlib import Path

import numpy as np

ROWS, COLS = 512, 1024
CHIP = 256  # The pixels along one side of a readout chip, which share an amplifier.


def main() -> None:
    rng = np.random.default_rng(0)
    chips = rng.normal(1 / 40, 0.001, (ROWS // CHIP, COLS // CHIP))
    gain = np.kron(chips, np.ones((CHIP, CHIP))) * rng.normal(1, 0.02, (ROWS, COLS))
    path = Path(__file__).with_name("gain.npy")
    np.save(path, gain.astype(np.float32))
    print(f"wrote {path}")


if __name__ == "__main__":
    main()
