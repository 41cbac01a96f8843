"""Moves particles and gets every result back, even if a daemon restarts.

structpipe serve --set input.socket=router &
python3 examples/client.py [ENDPOINT...]
"""

import sys

import numpy as np

import structpipe

with structpipe.Client(sys.argv[1:] or "tcp://127.0.0.1:5555") as client:
    particles = np.zeros(100_000, client.describe().input)
    particles["velocity"] = 1, 2, 3
    particles["dt_us"] = 500_000
    points = client.transform(particles)

print(len(points), "points; the last is at", points["position"][-1])
