"""Several hosts on one machine: network namespaces joined to a hub, where the client runs.

with namespaces.network(3) as net:
    with net.hosts[0].enter():
        daemon = serve("input.socket=router", f"input.bind=tcp://{net.hosts[0].address}:5555")
    with net.hub.enter():
        ...
"""

import contextlib
import ctypes
import os
import secrets
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from harness import wait_for

CLONE_NEWNET = 0x40000000


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


def set_namespace(file):
    if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "setns failed")


@dataclass
class Host:
    name: str
    address: str | None = None

    @contextlib.contextmanager
    def enter(self):
        """Moves this thread there. Threads and processes that it starts meanwhile stay there."""
        with (
            open("/proc/thread-self/ns/net", "rb") as home,
            open(f"/var/run/netns/{self.name}", "rb") as there,
        ):
            set_namespace(there)
            try:
                yield
            finally:
                set_namespace(home)

    def add_ipv6(self, device, address):
        """Returns when the link carries multicast, which is up to a second after it came up."""
        if not os.path.exists("/proc/sys/net/ipv6"):
            pytest.skip("this kernel has no IPv6")
        ip("-n", self.name, "address", "add", f"{address}/64", "dev", device, "nodad")
        wait_for(lambda: "fe80:" in ip("-n", self.name, "address", "show", device), "IPv6")

    def cut_off(self):
        """Pulls the cable: packets vanish, and no connection is told."""
        ip("-n", self.name, "link", "set", "dev", "uplink", "down")


@dataclass
class Network:
    hub: Host
    hosts: list[Host]


@contextlib.contextmanager
def network(count):
    """Skips the test where it cannot be made. The machine's own network is not touched."""
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2")
    prefix = f"structpipe-{secrets.token_hex(4)}"
    hub = Host(f"{prefix}-hub")
    hosts = [Host(f"{prefix}-{i}", f"10.77.{i}.2") for i in range(count)]
    with contextlib.ExitStack() as cleanup:
        try:
            for host in [hub, *hosts]:
                ip("netns", "add", host.name)
                cleanup.callback(ip, "netns", "delete", host.name)
                ip("-n", host.name, "link", "set", "dev", "lo", "up")
            for i, host in enumerate(hosts):
                peer = ["peer", "name", "uplink", "netns", host.name]
                ip("-n", hub.name, "link", "add", "name", f"port{i}", "type", "veth", *peer)
                ends = (hub, f"port{i}", f"10.77.{i}.1"), (host, "uplink", host.address)
                for side, device, address in ends:
                    ip("-n", side.name, "address", "add", f"{address}/24", "dev", device)
                    ip("-n", side.name, "link", "set", "dev", device, "up")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot make network namespaces here: {error.stderr.strip()}")
        yield Network(hub, hosts)
