#!/usr/bin/python3
"""Times `structpipe run` against `cp` on a raw file, and on CSV at two sizes. Prints JSON."""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

ROOT = Path(__file__).resolve().parents[3]
PARTICLE = np.dtype([("state", "<f8", (3, 3)), ("id", "<i4"), ("dt_us", "<i4")])
# Files repeat one block. Its length is prime, so that a misplaced chunk cannot pass the check.
BLOCK_RECORDS = 10_007
MAX_RATIO_TO_CP = 1.5
MAX_MIB = 512
MAX_CSV_GROWTH = 12  # For ten times the rows.


@dataclass
class Run:
    seconds: float
    peak_mib: float
    log: str


def make_block() -> tuple[npt.NDArray[np.void], npt.NDArray[np.float64]]:
    """Records for the default transform, and its results by NumPy."""
    rng = np.random.default_rng(0)
    records = np.zeros(BLOCK_RECORDS, PARTICLE)
    records["state"] = state = rng.uniform(-1e3, 1e3, (BLOCK_RECORDS, 3, 3))
    records["dt_us"] = steps = rng.integers(0, 10**6, BLOCK_RECORDS)
    t = (steps * 1e-6)[:, None]
    return records, state[:, 0] + t * (state[:, 1] + 0.5 * t * state[:, 2])


def write_blocks(path: Path, header: bytes, block: bytes, blocks: int) -> None:
    with path.open("wb") as file:
        file.write(header)
        for _ in range(blocks):
            file.write(block)
        # Otherwise writing it back would compete with whatever is timed first.
        file.flush()
        os.fsync(file.fileno())


def check_blocks(path: Path, block: bytes, blocks: int, *, header: bool = False) -> None:
    with path.open("rb") as file:
        if header:
            file.readline()
        if any(file.read(len(block)) != block for _ in range(blocks)) or file.read(1):
            sys.exit(f"{path.name} holds wrong results")


def timed(*command: str | Path) -> Run:
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr is not None
        log = process.stderr.read().strip()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{command[0]} failed: {log}")
    return Run(seconds, usage.ru_maxrss / 1024, log)


def median_seconds(runs: list[Run]) -> float:
    return round(statistics.median(run.seconds for run in runs), 3)


def measure_raw(options: argparse.Namespace, folder: Path) -> tuple[dict[str, object], bool]:
    records, results = make_block()
    blocks = max(1, round(options.gigabytes * 1e9 / records.nbytes))
    source, out = folder / "in.bin", folder / "out.bin"
    write_blocks(source, b"", records.tobytes(), blocks)
    commands: dict[str, list[str | Path]] = {"cp": ["cp", "--reflink=never"]}
    for backend in options.backends.split(","):
        commands[backend] = [options.binary, "run", f"--set=engine.backend={backend}"]
        timed(*commands[backend], "/dev/null", "/dev/null")  # Fills the transform cache.
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    for _ in range(options.repeats):
        for name, command in commands.items():
            runs[name].append(timed(*command, source, out))
            if name != "cp":
                check_blocks(out, results.tobytes(), blocks)
            out.unlink()
    source.unlink()

    cp_seconds = median_seconds(runs.pop("cp"))
    report: dict[str, object] = {"bytes": blocks * records.nbytes, "cp_seconds": cp_seconds}
    met = True
    for name, own in runs.items():
        ratio = median_seconds(own) / cp_seconds
        peak = max(run.peak_mib for run in own)
        met &= ratio <= MAX_RATIO_TO_CP and peak < MAX_MIB
        report[name] = {
            "seconds": median_seconds(own),
            "ratio_to_cp": round(ratio, 2),
            "peak_mib": round(peak),
            "ran_on": own[-1].log.rpartition(" on ")[2],
        }
    return report, met


def measure_csv(options: argparse.Namespace, folder: Path) -> tuple[dict[str, object], bool]:
    records, results = make_block()
    names = [f"{name}[{k}]" for name in ("position", "velocity", "acceleration") for k in range(3)]
    header = ",".join([*names, "id", "dt_us\n"]).encode()
    table = np.column_stack([records["state"].reshape(-1, 9), records["id"], records["dt_us"]])
    block = "".join(",".join(map(repr, row)) + "\n" for row in table.tolist()).encode()
    source, out = folder / "in.csv", folder / "out.csv"
    command = [options.binary, "run", "--set=engine.backend=cpu", source, out]

    write_blocks(source, header, block, 1)
    timed(*command)
    if not np.array_equal(np.loadtxt(out, delimiter=",", skiprows=1), results):
        sys.exit("out.csv holds wrong results")
    expected = out.read_bytes().partition(b"\n")[2]

    least = max(1, round(options.rows / BLOCK_RECORDS))
    sizes = []
    for blocks in (least, 10 * least):
        write_blocks(source, header, block, blocks)
        out.unlink()
        run = timed(*command)
        check_blocks(out, expected, blocks, header=True)
        rows = blocks * BLOCK_RECORDS
        sizes.append(
            {"rows": rows, "seconds": round(run.seconds, 3), "peak_mib": round(run.peak_mib)}
        )
    growth = sizes[1]["seconds"] / sizes[0]["seconds"]
    return {"sizes": sizes, "growth": round(growth, 1)}, growth <= MAX_CSV_GROWTH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--binary", default=os.environ.get("STRUCTPIPE_BINARY", ROOT / "build/structpipe")
    )
    parser.add_argument("--gigabytes", type=float, default=4, help="size of the raw file (4)")
    parser.add_argument(
        "--rows", type=int, default=100_000, help="of the smaller CSV file (100000)"
    )
    parser.add_argument("--backends", default="auto", help="any of auto,cpu,cuda (auto)")
    parser.add_argument(
        "--repeats", type=int, default=3, help="of each raw run; the median counts (3)"
    )
    parser.add_argument("--folder", help="for the files, which take twice the raw file's size")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        raw, raw_met = measure_raw(options, Path(folder))
        csv, csv_met = measure_csv(options, Path(folder))
    machine = {"cores": len(os.sched_getaffinity(0)), "kernel": platform.release()}
    met = raw_met and csv_met
    print(json.dumps({"machine": machine, "raw": raw, "csv": csv, "targets_met": met}, indent=2))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
