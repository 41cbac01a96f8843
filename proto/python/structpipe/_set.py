"""Changes a running daemon's parameters."""

import json
import os
import socket
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ._errors import RejectedError, UnansweredError

_MAX_REPLY = 65536
_TIMEOUT = 30.0


def set_params(
    control_socket: str | os.PathLike[str],
    params: Mapping[str, Any] | None = None,
    /,
    **named_params: Any,
) -> None:
    """Changes parameters of the daemon with that control.socket, at once and until it reloads.

    A name may lead to a part, as "pose[0][3]" does. A string is read as in [params]. If the daemon
    refuses, nothing has changed.
    """
    request(os.fspath(control_socket), None, dict(params or {}, **named_params), _TIMEOUT)


def request(path: str, instance: str | None, values: Mapping[str, Any], timeout: float) -> None:
    texts = dict(pair for name, value in values.items() for pair in _assignments(name, value))
    packet = json.dumps({"command": "set", "params": texts, "instance": instance})
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
            connection.settimeout(timeout)
            connection.connect(path)
            connection.send(packet.encode())
            reply = json.loads(connection.recv(_MAX_REPLY))
    except (OSError, ValueError) as error:
        raise UnansweredError(f"no daemon answers at {path}: {error}") from error
    if not reply["ok"]:
        raise RejectedError(reply["error"])


def _assignments(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for member, part in value.items():
            yield from _assignments(f"{name}.{member}", part)
    else:
        yield name, ",".join(_words(value))


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        for item in value:
            yield from _words(item)
    elif isinstance(value, complex):
        yield from map(repr, (value.real, value.imag))
    elif isinstance(value, bytes):
        yield f'"{value.decode()}"'
    else:
        yield str(int(value) if isinstance(value, bool) else value)
