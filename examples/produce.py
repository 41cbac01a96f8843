"""Streams particles into a daemon; consume.py receives the results.

structpipe serve --set output.sequence=true &
python3 examples/produce.py [ENDPOINT]
"""

import sys

import numpy as np

import structpipe

PARTICLE = np.dtype(
    [
        ("position", "f8", (3,)),
        ("velocity", "f8", (3,)),
        ("acceleration", "f8", (3,)),
        ("id", "i4"),
        ("dt_us", "i4"),
    ],
    align=True,
)

particles = np.zeros(10_000, PARTICLE)
particles["velocity"] = 1, 2, 3
endpoints = sys.argv[1:] or "tcp://127.0.0.1:5555"
with structpipe.Producer(endpoints, PARTICLE, fingerprint=True) as producer:
    for step in range(1, 11):
        particles["dt_us"] = step * 50_000
        producer.send(particles, topic="particles")
