"""Receives the results of produce.py until the daemon stops, and fails if any are missing.

python3 examples/consume.py [ENDPOINT]
"""

import sys

import numpy as np

import structpipe

POINT = np.dtype([("position", "f8", (3,))])

endpoint = sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5556"
with structpipe.Consumer(endpoint, POINT, topics="particles") as consumer:
    for points in consumer:
        print(len(points), "points; the last is at", points["position"][-1], flush=True)
