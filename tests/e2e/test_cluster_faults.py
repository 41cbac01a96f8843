"""Random faults in a group on three servers leave each output as `run` would have made it."""

import contextlib
import os
import random
import signal
import threading
import time

import numpy as np
import pytest

from harness import wait_for
from nats_fixtures import (
    MARKET,
    Client,
    by_run,
    client_of,
    closing_trades,
    servers_in,
    side,
    trades,
)
from proxy import Proxy

PARTITIONS, MEMBERS = 8, 3
FAULTS = int(os.environ.get("STRUCTPIPE_CLUSTER_FAULTS", "7"))
SEEDS = range(*map(int, os.environ.get("STRUCTPIPE_CLUSTER_SEEDS", "0:1").split(":")))
SOURCE = f"""#include "{MARKET.with_suffix(".c")}"
void smooth(const struct trade *in, double *average, double *out)
{{
    *out = *average += 0.25 * (in->price - *average);
}}
"""
STEPS = "transform.steps=smooth, bars, trend", "step.smooth.key=symbol", "step.bars.from=input"


class Producer(threading.Thread):
    def __init__(self, ports, seed):
        super().__init__(daemon=True)
        self.client, self.rng, self.stopping = Client(ports), random.Random(seed), False
        self.sent = [[] for _ in range(PARTITIONS)]

    def run(self):
        while not self.stopping:
            k = self.rng.randrange(PARTITIONS)
            start = sum(map(len, self.sent[k]))
            records = trades(self.rng.randrange(1, 600), self.rng.getrandbits(32), start=start)
            if self.rng.random() < 0.03:
                self.client.publish(f"in.{k}", records.tobytes()[:-1])
            self.client.publish(f"in.{k}", records.tobytes())
            self.sent[k].append(records)
            time.sleep(0.02)


class Faults:
    """Each lasts for a while, and a member's may overlap with the next."""

    def __init__(self, nats, start_member, rng):
        self.nats, self.start_member, self.rng = nats, start_member, rng
        self.members, self.proxies, self.cures = [], {}, {}
        for _ in range(MEMBERS):
            self.add()

    def add(self):
        proxy = Proxy(self.nats.servers.ports)
        self.members.append(self.start_member(proxy.urls))
        self.proxies[self.members[-1]] = proxy

    def pick(self):
        member = self.rng.choice(self.members)
        self.cures.pop(member, lambda: None)()
        assert member.process.poll() is None, member.log
        return member

    def remove(self, number):
        member = self.pick()
        self.members.remove(member)
        member.process.send_signal(number)
        if len(self.members) < MEMBERS:
            self.add()

    def kill(self):
        self.remove(signal.SIGKILL)

    def terminate(self):
        self.remove(signal.SIGTERM)

    def join(self):
        self.add() if len(self.members) <= MEMBERS else self.kill()

    def freeze(self):
        member = self.pick()
        member.process.send_signal(signal.SIGSTOP)
        self.cures[member] = lambda: member.process.send_signal(signal.SIGCONT)

    def cut(self):
        member = self.pick()
        self.proxies[member].flowing.clear()
        self.cures[member] = self.proxies[member].flowing.set

    def restart(self, index):
        self.nats.servers.kill(index)
        time.sleep(self.rng.uniform(0, 2))
        self.nats.servers.start(index)
        wait_for(self.is_replicated, "the server to catch up")

    def is_replicated(self):
        """A second server that went before this would be more than three replicas promise."""
        streams = self.nats.api("STREAM.LIST").get("streams") or []
        clusters = [stream.get("cluster", {}) for stream in streams]
        whole = [
            c for c in clusters if c.get("leader") and all(r["current"] for r in c["replicas"])
        ]
        time.sleep(0.2)
        return len(whole) == 3 * PARTITIONS + 1

    def kill_server(self):
        self.restart(self.rng.randrange(3))

    def kill_leader(self):
        stream = self.rng.choice(["structpipe_groups_test", "in_0", "out_0", "smooth_0"])
        leader = wait_for(
            lambda: self.nats.api(f"STREAM.INFO.{stream}").get("cluster", {}).get("leader"), stream
        )
        self.restart(int(leader[1:]))

    def inflict(self, count):
        kinds = [
            self.kill,
            self.terminate,
            self.join,
            self.freeze,
            self.cut,
            self.kill_server,
            self.kill_leader,
        ]
        for number in range(count):
            if number % len(kinds) == 0:
                self.rng.shuffle(kinds)
            print(number, kinds[number % len(kinds)].__name__, time.strftime("%X"), flush=True)
            kinds[number % len(kinds)]()
            time.sleep(self.rng.uniform(0.3, 2.5))
            for member in [m for m in self.cures if self.rng.random() < 0.6]:
                self.cures.pop(member)()

    def cure(self):
        while self.cures:
            self.cures.popitem()[1]()

    def close(self):
        self.cure()
        for proxy in self.proxies.values():
            proxy.close()


@pytest.mark.peer
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "backends", ["cpu simulated", pytest.param("cpu cuda cuda", marks=pytest.mark.gpu)]
)
def test_every_result_once_and_in_order(start, folder, transform_file, request, seed, backends):
    request.getfixturevalue("gpu" if "cuda" in backends else "simulator")
    pipeline, rng = [transform_file(SOURCE), *STEPS], random.Random(seed)

    def start_member(urls):
        settings = side(
            "input", urls, "in", group="test", partitions=PARTITIONS, replicas=3, takeover="1s"
        )
        settings += side("output", urls, "out") + side(
            "output.smooth", urls, "smooth", **{"from": "smooth"}
        )
        backend = f"engine.backend={rng.choice(backends.split())}"
        return start(*settings, *pipeline, "state.interval=700ms", backend, config=MARKET)

    with (
        client_of(servers_in(folder, 3)) as nats,
        contextlib.closing(Faults(nats, start_member, rng)) as faults,
    ):
        producer = Producer(nats.servers.ports, seed)
        wait_for(faults.is_replicated, "the streams")
        producer.start()
        faults.inflict(FAULTS)
        faults.cure()
        assert producer.is_alive()
        producer.stopping = True
        producer.join()
        producer.client.close()

        inputs = [np.concatenate(parts) for parts in producer.sent]
        for k, records in enumerate(inputs):
            nats.publish(f"in.{k}", closing_trades(records).tobytes())
        settings = "-c", MARKET, *(f"--set={item}" for item in pipeline)
        for k, records in enumerate(inputs):
            whole = np.concatenate([records, closing_trades(records)])
            for subject, expected in (
                (f"out.{k}", by_run(folder, records, *settings, "--set=output.rest.from=smooth")),
                (
                    f"smooth.{k}",
                    by_run(
                        folder,
                        whole,
                        *settings,
                        "--set=output.from=smooth",
                        "--set=output.rest.from=trend",
                    ),
                ),
            ):
                is_right = b"".join(nats.wait_for_bytes(subject, len(expected))) == expected
                assert is_right, subject
        assert [member.log for member in faults.members if member.process.poll() is not None] == []
