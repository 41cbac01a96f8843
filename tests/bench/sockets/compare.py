"""Runs structpipe and the pipelines that it replaces under one load generator, over loopback tcp.

Exits with 1 if a contender failed. A missed target is only reported.
"""

import argparse
import json
import re
import signal
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path

import machine
import report
from contenders import ContenderError, Daemon, Layout, Servers, available_peers
from measure import LARGE, Meter, Sample
from rows import EngineRow, Plan, SocketRow

# Inside the build folder.
PROGRAMS = Path("tests/bench/sockets")
SHM_PRODUCER = Path("tests/bench/shm/producer")


def parse_variant(text: str) -> tuple[str, dict[str, str]]:
    label, _, rest = text.partition(":")
    # A comma inside a value, as in engine.devices=0,1, does not start a setting.
    pairs = [setting.partition("=") for setting in re.split(r",(?=\w+\.\w+=)", rest)]
    if not label or not all(equals for _, equals, _ in pairs):
        raise argparse.ArgumentTypeError("expected LABEL:section.key=value[,section.key=value...]")
    return label, {key: value for key, _, value in pairs}


def parse_names(text: str) -> list[str]:
    return text.split(",")


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("expected a whole number above 0")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=Path("build"), help="the build folder (%(default)s)")
    add("--binary", type=Path, help="the daemon (structpipe in the build folder)")
    add(
        "--rows",
        type=parse_names,
        help="some of tiny,small,large,parallel,kepler,crowd,latency,idle,scaling,engine,shm,"
        "shm-python,shm-kepler; the last three take the PCIe limit from engine and the best peer "
        "from large and parallel",
    )
    add(
        "--contenders",
        type=parse_names,
        help="some of structpipe,structpipe-cpu,cuda-loop,cupy,numpy,relay,one-stream,mapped",
    )
    add(
        "--variant",
        type=parse_variant,
        action="append",
        default=[],
        metavar="LABEL:KEY=VALUE,...",
        help="also measure structpipe with these settings; may repeat",
    )
    add("--baseline", type=Path, help="also measure this binary, such as the last release's")
    add("--repeats", type=parse_count, default=3, help="samples for each median (%(default)s)")
    add("--seconds", type=float, default=0.5, help="length of a sample (%(default)s)")
    add("--warm-up", type=float, default=0.12, help="seconds before each sample (%(default)s)")
    add(
        "--records",
        type=parse_count,
        default=LARGE,
        help="in a message of large, parallel, kepler and crowd (%(default)s)",
    )
    add("--producers", type=parse_count, default=8, help="in rows with several (%(default)s)")
    add("--inputs", type=parse_count, default=8, help="endpoints in those rows (%(default)s)")
    add("--outputs", type=parse_count, default=4, help="endpoints in those rows (%(default)s)")
    add("--no-gpu", action="store_true", help="run as on a machine without one")
    add("--json", type=Path, help="write every sample and the machine's description here")
    return parser


def make_plan(options: argparse.Namespace, gpu: bool) -> Plan:
    binary = (options.binary or options.build / "structpipe").resolve()
    daemon = Daemon("structpipe", binary, {"engine.backend": "cuda" if gpu else "cpu"})
    daemons = [daemon, *(daemon.with_settings(*variant) for variant in options.variant)]
    if options.baseline:
        daemons.append(replace(daemon, name="baseline", binary=options.baseline.resolve()))
    programs = options.build.resolve() / PROGRAMS
    return Plan(
        Meter(
            programs / "load",
            options.build.resolve() / SHM_PRODUCER,
            options.seconds,
            options.warm_up,
        ),
        gpu,
        daemons,
        available_peers(programs, gpu),
        options.records,
        options.producers,
        Layout(options.inputs, options.outputs),
    )


def select_rows(plan: Plan, options: argparse.Namespace) -> list[SocketRow | EngineRow]:
    rows = plan.rows()
    for row in rows:
        if len({contender.name for contender in row.contenders}) < len(row.contenders):
            raise ValueError("each --variant needs a label that no other contender has")
    row_names = [row.name for row in rows]
    names = sorted({contender.name for row in rows for contender in row.contenders})
    for asked, known in (options.rows, row_names), (options.contenders, names):
        if unknown := set(asked or []) - set(known):
            raise ValueError(f"no {', '.join(unknown)} here; choose from {', '.join(known)}")

    wanted = {*(options.contenders or names), "baseline", *(label for label, _ in options.variant)}
    rows = [
        replace(
            row,
            subjects=[subject for subject in row.subjects if subject.name in wanted],
            others=[other for other in row.others if other.name in wanted],
        )
        for row in rows
        if row.name in (options.rows or row_names)
    ]
    return [row for row in rows if row.contenders]


def run_row(row: SocketRow | EngineRow, servers: Servers, repeats: int) -> dict[str, list[Sample]]:
    """Contenders take turns, so that a slow spell of the machine falls on them all."""
    samples: dict[str, list[Sample]] = {contender.name: [] for contender in row.contenders}
    layout = row.layout if isinstance(row, SocketRow) else None
    for _ in range(repeats):
        for contender in [c for c in row.contenders if c.name in samples]:
            name = contender.name
            try:
                if isinstance(row, EngineRow):
                    assert isinstance(contender, Daemon)
                    samples[name].append(row.measure(contender))
                elif server := servers.find(name, row.layout):
                    samples[name].append(row.measure(server))
                else:
                    del samples[name]
            except (ContenderError, OSError) as error:
                servers.fail(name, layout, f"{row.name}: {error}")
                del samples[name]
    return samples


def main() -> int:
    started = time.monotonic()
    parser = make_parser()
    options = parser.parse_args()
    gpu = None if options.no_gpu else machine.find_gpu()
    plan = make_plan(options, gpu is not None)
    if not plan.meter.load.exists():
        parser.error(f"{plan.meter.load} is missing: run ./dev build, or give --build")
    try:
        rows = select_rows(plan, options)
    except ValueError as error:
        parser.error(str(error))

    description = machine.describe(plan.daemons[0].binary, plan.meter.load, gpu)
    print(f"{gpu or 'No GPU'}, {description['cores']} cores of {description['cpu']}", flush=True)
    servers = Servers()
    results: list[report.Result] = []

    def save() -> None:
        if options.json:
            document = {
                "command": sys.argv,
                "machine": description,
                "repeats": options.repeats,
                "seconds": options.seconds,
                "rows": [asdict(result) for result in results],
                "failures": servers.failures,
            }
            options.json.write_text(json.dumps(document, indent=1) + "\n")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        socket_rows = [row for row in rows if isinstance(row, SocketRow)]
        servers.start([(c, row.layout) for row in socket_rows for c in row.contenders])
        for row in rows:
            results.append(report.summarise(row, run_row(row, servers, options.repeats), results))
            print(
                f"[{time.monotonic() - started:3.0f} s]", report.progress(results[-1]), flush=True
            )
            save()
    finally:
        servers.stop()
        save()

    print(f"\n{report.table(results, [daemon.name for daemon in plan.daemons])}\n")
    print(f"M/s is millions of records a second. Medians of {options.repeats}.")
    for failure in dict.fromkeys(text.partition("\n")[0] for text in servers.failures):
        print("FAILED", failure)
    return 1 if servers.failures else 0


if __name__ == "__main__":
    sys.exit(main())
