"""Moves particles with no copy: a daemon on this host reads and writes the arrays where they lie.

structpipe serve --set input.socket=router &
python3 examples/shared_memory.py [ENDPOINT]
"""

import sys

import structpipe

with structpipe.Client(sys.argv[1:] or "tcp://127.0.0.1:5555") as client:
    layouts = client.describe()
    particles = structpipe.shared_array(100_000, layouts.input)
    points = structpipe.shared_array(100_000, layouts.output)
    particles["velocity"] = 1, 2, 3
    particles["dt_us"] = 100_000
    for _ in range(5):
        client.transform(particles, out=points)
        particles["position"] = points["position"]

print(len(points), "points; the last is at", points["position"][-1])
