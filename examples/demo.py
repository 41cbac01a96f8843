"""Starts structpipe, streams particles through it with stock pyzmq, and checks what comes back."""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import zmq
from numpy.typing import NDArray

# What `structpipe describe` prints for the default transform.
PARTICLE = np.dtype(
    [
        ("position", "f8", 3),
        ("velocity", "f8", 3),
        ("acceleration", "f8", 3),
        ("id", "i4"),
        ("dt_us", "i4"),
    ]
)

RECORDS = 16384  # In each message.
MESSAGES = 2000
DISTINCT_MESSAGES = 7
IN_FLIGHT = 8
PATIENCE = 60  # Seconds.


def random_particles(first_id: int) -> NDArray[np.void]:
    random = np.random.default_rng()
    particles = np.zeros(RECORDS, PARTICLE)
    for field, limit in ("position", 1000), ("velocity", 50), ("acceleration", 10):
        particles[field] = random.uniform(-limit, limit, (RECORDS, 3))
    particles["id"] = first_id + np.arange(RECORDS)
    particles["dt_us"] = random.integers(100_000, 1_000_000, RECORDS)
    return particles


def moved(particles: NDArray[np.void]) -> NDArray[np.float64]:
    t = particles["dt_us"][:, None] * 1e-6
    mean_velocity = particles["velocity"] + 0.5 * t * particles["acceleration"]
    return np.asarray(particles["position"] + t * mean_velocity)


def two_free_endpoints() -> list[str]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return [f"tcp://127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]


@contextmanager
def running_daemon(binary: Path, settings: list[str]) -> Iterator[None]:
    """Shows the daemon's log up to the line that says it is ready, and on which back end."""
    command = [str(binary), "serve", *(word for item in settings for word in ("--set", item))]
    print("$", *command, flush=True)
    with tempfile.NamedTemporaryFile() as log_file:
        log = Path(log_file.name)
        daemon = subprocess.Popen(command, stderr=log_file)
        try:
            deadline = time.monotonic() + PATIENCE
            while "\nready" not in f"\n{log.read_text()}":
                if daemon.poll() is not None or time.monotonic() > deadline:
                    sys.exit("The daemon did not start.")
                time.sleep(0.02)
            print(log.read_text(), end="", flush=True)
            yield
            daemon.terminate()
            if daemon.wait(PATIENCE) != 0:
                sys.exit(f"The daemon exited with status {daemon.returncode}.")
        except BaseException:
            print(log.read_text(), end="", file=sys.stderr)
            raise
        finally:
            daemon.kill()
            daemon.wait()


def show(particles: NDArray[np.void], points: NDArray[np.float64]) -> None:
    def vector(values: NDArray[np.float64]) -> str:
        return "".join(f"{value:9.2f}" for value in values)

    print(f"\n{'id':>4}{'position':>27}{'dt_us':>9}    {'new position':>27}")
    for i in range(4):
        before, dt_us = vector(particles["position"][i]), particles["dt_us"][i]
        print(f"{particles['id'][i]:4}{before}{dt_us:9}  ->{vector(points[i])}")


def stream(input_endpoint: str, output_endpoint: str) -> float:
    """Returns the seconds from the first send to the last result."""
    messages = [random_particles(k * RECORDS) for k in range(DISTINCT_MESSAGES)]
    answers = [moved(particles).tobytes() for particles in messages]

    context = zmq.Context(io_threads=2)
    try:
        producer = context.socket(zmq.PUSH)
        producer.connect(input_endpoint)
        consumer = context.socket(zmq.SUB)
        consumer.rcvtimeo = PATIENCE * 1000
        consumer.subscribe(b"")
        consumer.connect(output_endpoint)

        start = time.perf_counter()
        sent = 0
        for received in range(MESSAGES):
            while sent < min(received + IN_FLIGHT, MESSAGES):
                producer.send(messages[sent % DISTINCT_MESSAGES].data, copy=False)
                sent += 1
            result = consumer.recv()
            if result != answers[received % DISTINCT_MESSAGES]:
                sys.exit(f"The result of message {received} differs from NumPy's.")
            if received == 0:
                show(messages[0], np.frombuffer(result, np.float64).reshape(-1, 3))
        return time.perf_counter() - start
    except zmq.Again:
        sys.exit(f"No result came for {PATIENCE} s.")
    finally:
        context.destroy(linger=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the structpipe program")
    parser.add_argument("--set", action="append", default=[], metavar="SECTION.KEY=VALUE")
    options = parser.parse_args()

    input_endpoint, output_endpoint = two_free_endpoints()
    settings = [f"input.bind={input_endpoint}", f"output.bind={output_endpoint}"]
    # A daemon that is already running keeps its control socket.
    settings += ["control.enabled=false", *options.set]
    with running_daemon(options.binary.resolve(), settings):
        seconds = stream(input_endpoint, output_endpoint)

    records = MESSAGES * RECORDS
    print(f"\n{records:,} records came back in order, each with the same bits as NumPy's answer.")
    print(
        f"That took {seconds:.2f} s: {records / seconds / 1e6:.1f} million records a second, "
        "from one Python process over tcp."
    )


if __name__ == "__main__":
    main()
