"""Kinematics with pyzmq and NumPy, a message at a time."""

import numpy as np
from numpy.typing import NDArray

from pipe import ZERO_COPY_BYTES, Pipe

PARTICLE = np.dtype(
    [
        ("position", "f8", 3),
        ("velocity", "f8", 3),
        ("acceleration", "f8", 3),
        ("id", "i4"),
        ("dt_us", "i4"),
    ]
)

# From about here on, long inner loops save more than the extra calls cost.
BY_AXIS_RECORDS = 256


def kinematics(particles: NDArray[np.void]) -> NDArray[np.float64]:
    position, velocity = particles["position"], particles["velocity"]
    acceleration = particles["acceleration"]
    t = particles["dt_us"] * 1e-6
    if len(particles) < BY_AXIS_RECORDS:
        t = t[:, None]
        return np.asarray(position + t * (velocity + 0.5 * t * acceleration))

    points = np.empty((len(particles), 3))
    half_t = 0.5 * t
    for k in range(3):
        step = half_t * acceleration[:, k]
        step += velocity[:, k]
        step *= t
        np.add(position[:, k], step, out=points[:, k])
    return points


def main() -> None:
    pipe = Pipe()
    while True:
        points = kinematics(np.frombuffer(pipe.receive(), PARTICLE))
        pipe.output.send(points.data, 0, copy=points.nbytes < ZERO_COPY_BYTES)


if __name__ == "__main__":
    main()
