"""What the tests of UDP, captures and framings share."""

import socket

import numpy as np

UDP = "input.bind=udp://127.0.0.1:*"
COPY = """
#include <stdint.h>
struct record { uint32_t number, value; };
void transform(const struct record *in, struct record *out) { *out = *in; }
"""


def numbered(first, count=1):
    numbers = np.arange(first, first + count, dtype="<u4")
    return np.column_stack([numbers, numbers * np.uint32(2654435761)]).tobytes()


def connect(daemon, index=0):
    host, _, port = daemon.inputs[index].removeprefix("udp://").rpartition(":")
    sender = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    sender.connect((host.strip("[]"), int(port)))
    return sender


def receive(consumer, size):
    data = b""
    while len(data) < size:
        data += consumer.recv()
    return data
