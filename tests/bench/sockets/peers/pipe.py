"""The sockets of the Python peers, which are started like the C ones."""

import argparse
import sys

import zmq

# Below this size pyzmq copies a message faster than it can share it.
ZERO_COPY_BYTES = 65536


class Pipe:
    """A PULL and a PUSH socket, with an I/O thread for each endpoint."""

    def __init__(self) -> None:
        parser = argparse.ArgumentParser()
        parser.add_argument("queue", type=int, help="high-water mark each way, in messages")
        parser.add_argument("inputs", help="endpoints, separated by commas")
        parser.add_argument("outputs", help="endpoints, separated by commas")
        arguments = parser.parse_args()
        inputs, outputs = arguments.inputs.split(","), arguments.outputs.split(",")

        context = zmq.Context(io_threads=len(inputs) + len(outputs))
        self.input = context.socket(zmq.PULL)
        self.output = context.socket(zmq.PUSH)
        self.input.rcvhwm = self.output.sndhwm = arguments.queue
        for thread, endpoint in enumerate(inputs + outputs):
            socket = self.input if thread < len(inputs) else self.output
            socket.affinity = 1 << thread
            socket.bind(endpoint)
        self._small = True
        print("ready", file=sys.stderr, flush=True)

    def receive(self, flags: int = 0) -> bytes | memoryview:
        """Takes a message in the way that would have been fastest for the one before."""
        message: bytes | memoryview
        if self._small:
            message = self.input.recv(flags)
        else:
            message = self.input.recv(flags, copy=False).buffer
        self._small = len(message) < ZERO_COPY_BYTES
        return message
