"""A connection to a daemon's control socket, and the regions that are attached through it."""

import json
import logging
import socket
import weakref
from typing import Any

from ._shared import Region

_MAX_REPLY = 65536

_log = logging.getLogger("structpipe")


class Control:
    """Never blocks, so a daemon that hangs holds up no other. Worker thread only."""

    def __init__(self, path: str, instance: str) -> None:
        self.instance = instance
        self.has_attached = False
        # By region; a dead key is one to detach, and a token of None is a refusal.
        self._tokens: dict[weakref.ref[Region], bytes | None] = {}
        self._attaching: weakref.ref[Region] | None = None
        self._busy = False
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.setblocking(False)
        try:
            self.socket.connect(path)
        except OSError:
            self.close()

    @property
    def closed(self) -> bool:
        return self.socket.fileno() < 0

    def close(self) -> None:
        self.socket.close()

    def prepare(self, region: Region) -> bool:
        """Works towards attaching the region, and tells whether token() has its final answer."""
        if weakref.ref(region) in self._tokens:
            return True
        self._detach_one()
        if not self._busy and not self.closed:
            self._attaching = weakref.ref(region)
            hash(self._attaching)  # Only a live reference can be given its hash.
            self._ask({"command": "attach"}, [region.descriptor])
        return self.closed

    def token(self, region: Region) -> bytes | None:
        return None if self.closed else self._tokens.get(weakref.ref(region))

    def forget(self, token: bytes) -> None:
        """For a token that the daemon says it does not know."""
        self._tokens = {region: held for region, held in self._tokens.items() if held != token}

    def service(self) -> None:
        """Reads a reply if there is one, and releases what has been freed."""
        if self.closed:
            return
        try:
            self._note(json.loads(self.socket.recv(_MAX_REPLY)))
        except BlockingIOError:
            pass
        except (OSError, ValueError, KeyError, TypeError):
            self.close()
        self._detach_one()

    def _ask(self, request: dict[str, str], descriptors: list[int]) -> None:
        packet = json.dumps(request).encode()
        self._busy = True
        try:
            if descriptors:
                socket.send_fds(self.socket, [packet], descriptors)
            else:
                self.socket.send(packet)
        except OSError:
            # The next read sees the end of the connection.
            self.socket.shutdown(socket.SHUT_RD)

    def _note(self, reply: dict[str, Any]) -> None:
        region, self._attaching, self._busy = self._attaching, None, False
        if region is None:
            return
        if not reply["ok"]:
            self._tokens[region] = None
            _log.warning("copying a shared array, which the daemon refused: %r", reply["error"])
        elif reply["instance"] == self.instance:
            self._tokens[region] = bytes.fromhex(reply["token"])
            self.has_attached = True
        else:
            # The daemon is on another host, and one here has a control socket at the same path.
            self.close()

    def _detach_one(self) -> None:
        for region in [region for region in self._tokens if region() is None]:
            if self._busy or self.closed:
                return
            if (token := self._tokens.pop(region)) is not None:
                self._ask({"command": "detach", "token": token.hex()}, [])
                # There may now be room for what was refused.
                self._tokens = {other: held for other, held in self._tokens.items() if held}
                return
