"""The loads, who runs under each, and what structpipe must reach."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from contenders import Contender, Daemon, Layout, Peer, Server
from measure import Meter, Sample

RATE = "records_per_second"
DEEP_QUEUES = Layout(peer_queue=1000)  # What peers need to be fast with small messages.

Medians = dict[str, Sample]  # By contender. A target also sees earlier rows, as ROW/CONTENDER.


@dataclass(frozen=True)
class Target:
    """A figure made from one contender's medians and the others'; it may have no bound."""

    text: str  # With {} for the number.
    figure: Callable[[Sample, Medians], float]
    at_least: float | None = None
    at_most: float | None = None


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    subjects: list[Daemon]  # Held to the targets.
    others: list[Contender]
    targets: list[Target]

    @property
    def contenders(self) -> list[Contender]:
        return [*self.subjects, *self.others]


@dataclass(frozen=True)
class SocketRow(Row):
    layout: Layout
    measure: Callable[[Server], Sample]


@dataclass(frozen=True)
class EngineRow(Row):
    measure: Callable[[Daemon], Sample]


def times(what: str, names: list[str], at_least: float | None = None) -> Target:
    """The rate over the best of those named, which must all have run."""
    return Target(
        f"{{}}× {what}",
        lambda own, medians: own[RATE] / max(medians[name][RATE] for name in names),
        at_least,
    )


def own_figure(text: str, key: str, at_most: float | None = None) -> Target:
    return Target(text, lambda own, _: own[key], at_most=at_most)


@dataclass(frozen=True)
class Plan:
    """What the rows are made from."""

    meter: Meter
    gpu: bool
    daemons: list[Daemon]  # structpipe, then its variants.
    peers: list[Peer]
    records: int  # In a large message.
    producers: int
    parallel: Layout

    def rows(self) -> list[SocketRow | EngineRow]:
        # The largest messages come last, because memory that a process has once used counts
        # towards its later peaks.
        rows: list[SocketRow | EngineRow] = [*self._throughput_rows(), *self._behaviour_rows()]
        if self.gpu:
            rows.append(self._engine_row())
        return [*rows, *self._shared_memory_rows()]

    def _on_cpu(self) -> list[Contender]:
        on_cpu = self.daemons[0].with_settings("structpipe-cpu", {"engine.backend": "cpu"})
        return [on_cpu] if self.gpu else []

    def _throughput_rows(self) -> list[SocketRow]:
        def row(
            name: str,
            title: str,
            others: list[Contender],
            targets: list[Target],
            layout: Layout,
            records: int = self.records,
            producers: int = 1,
        ) -> SocketRow:
            measure = partial(self.meter.throughput, records=records, producers=producers)
            return SocketRow(name, title, self.daemons, others, targets, layout, measure)

        def best_peer(on_gpu: float | None, on_cpu: float | None = None) -> Target:
            if self.gpu:
                names = [peer.name for peer in self.peers if not peer.is_relay]
                return times("the best peer", names, on_gpu)
            return times("NumPy", ["numpy"], on_cpu)

        def relay(on_gpu: float | None = None) -> Target:
            return times("the relay", ["relay"], on_gpu if self.gpu else None)

        peers: list[Contender] = list(self.peers)
        cpu = self._on_cpu()
        return [
            row(
                "tiny",
                "1 record a message, one producer",
                peers,
                [best_peer(12, on_cpu=8), relay()],
                DEEP_QUEUES,
                records=1,
            ),
            row(
                "small",
                "64 records a message, one producer",
                peers,
                [best_peer(4), relay()],
                DEEP_QUEUES,
                records=64,
            ),
            row(
                "large",
                f"{self.records:,} records a message, one producer",
                cpu + peers,
                [best_peer(None, on_cpu=1.8), relay(0.95)],
                Layout(),
            ),
            row(
                "parallel",
                f"{self.records:,} records a message, {self.producers} producers, "
                f"{self.parallel.inputs} endpoints in and {self.parallel.outputs} out",
                cpu + peers,
                [best_peer(3.5), relay(0.85)],
                self.parallel,
                producers=self.producers,
            ),
            row(
                "kepler",
                f"kepler, {self.producers} producers, the same endpoints",
                cpu,
                [times("the CPU back end", ["structpipe-cpu"], 3)] if self.gpu else [],
                replace(self.parallel, transform="kepler"),
                producers=self.producers,
            ),
            row(
                "crowd",
                f"{self.producers} producers that connect to one endpoint at once",
                [],
                [],
                replace(self.parallel, inputs=1),
                producers=self.producers,
            ),
        ]

    def _behaviour_rows(self) -> list[SocketRow]:
        above_relay = Target(
            "{} µs above the relay",
            lambda own, medians: own["median_us"] - medians["relay"]["median_us"],
            at_most=60 if self.gpu else None,
        )
        return [
            SocketRow(
                "latency",
                "One 64-record message at a time",
                self.daemons,
                [peer for peer in self.peers if peer.is_relay],
                [above_relay],
                DEEP_QUEUES,
                self.meter.latency,
            ),
            SocketRow(
                "idle",
                "Idle",
                self.daemons,
                [],
                [own_figure("{}% of a core", "cpu_percent", at_most=1)],
                DEEP_QUEUES,
                self.meter.idle,
            ),
            SocketRow(
                "scaling",
                "Ten times the work",
                self.daemons,
                [peer for peer in self.peers if peer.is_relay],
                [
                    own_figure("{}× the time for 10× the records", "more_records", 10),
                    own_figure("{}× the time for 10× the message size", "larger_messages", 10),
                ],
                Layout(),
                self.meter.scaling,
            ),
        ]

    def _engine_row(self) -> EngineRow:
        daemon, *variants = self.daemons
        return EngineRow(
            "engine",
            "The engine fed from pinned memory",
            [daemon.with_settings(daemon.name, {"engine.streams": "2"}), *variants],
            [
                daemon.with_settings("one-stream", {"engine.streams": "1"}),
                daemon.with_settings("mapped", {"engine.transfer": "mapped"}),
            ],
            [
                Target("{}× the PCIe upload", lambda own, _: own[RATE] / own["pcie_upload"], 0.9),
                times("one stream", ["one-stream"], 1.2),
            ],
            self.meter.engine,
        )

    def _shared_memory_rows(self) -> list[SocketRow]:
        def of_upload(at_least: float | None) -> Target:
            upload = f"engine/{self.daemons[0].name}"
            return Target(
                "{}× the PCIe upload",
                lambda own, medians: own[RATE] / medians[upload]["pcie_upload"],
                at_least,
            )

        peers = [peer.name for peer in self.peers if not peer.is_relay]
        best_peer = times(
            "the best socket peer",
            [f"{row}/{peer}" for row in ("large", "parallel") for peer in peers],
            10 if self.gpu else None,
        )
        cores = own_figure("{} cores", "cores", at_most=2 if self.gpu else None)
        router = Layout(outputs=0, router=True)
        return [
            SocketRow(
                "shm",
                "Shared memory, C client",
                self.daemons,
                [],
                [of_upload(0.9), best_peer, cores],
                router,
                self.meter.c_client,
            ),
            SocketRow(
                "shm-python",
                "Shared memory, Python client",
                self.daemons,
                [],
                [of_upload(0.8)],
                router,
                self.meter.python_client,
            ),
            SocketRow(
                "shm-kepler",
                "kepler, shared memory, C client",
                self.daemons,
                self._on_cpu(),
                [times("the CPU back end", ["structpipe-cpu"], 10), of_upload(None)],
                replace(router, transform="kepler"),
                self.meter.c_client,
            ),
        ]
