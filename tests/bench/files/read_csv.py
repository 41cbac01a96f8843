#!/usr/bin/env python3
"""Times `structpipe run` and DuckDB as they read the same CSV files, on one core."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np

ROOT = Path(__file__).resolve().parents[3]
BLOCK = 10_007
C_TYPES = {"f8": "double {}", "f4": "float {}", "i8": "long {}", "S8": "char {}[8]"}
SQL_TYPES = {"f8": "DOUBLE", "f4": "FLOAT", "i8": "BIGINT", "S8": "VARCHAR"}


def make_tables():
    """Each column is a type and its values."""
    random = np.random.default_rng(0)
    return {
        "doubles": [("f8", random.uniform(-1e3, 1e3, BLOCK)) for _ in range(9)],
        "sensor": [("f4", random.normal(size=BLOCK).round(4)) for _ in range(9)],
        "trades": [
            ("S8", random.choice(["ACME", "GLOBEX", "INITECH"], BLOCK)),
            ("i8", 10**18 + random.integers(10**12, size=BLOCK)),
            ("f8", random.uniform(1, 500, BLOCK).round(2)),
            ("i8", random.integers(500, size=BLOCK)),
        ],
    }


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def compare(options, folder, columns):
    kinds = {f"c{i}": kind for i, (kind, _) in enumerate(columns)}
    rows = list(zip(*(values.tolist() for _, values in columns), strict=True))
    block = "".join(",".join(map(str, row)) + "\n" for row in rows)
    blocks = options.megabytes * 10**6 // len(block)
    (folder / "in.csv").write_text(",".join(kinds) + "\n" + block * blocks)
    fields = "".join(C_TYPES[kind].format(name) + ";" for name, kind in kinds.items())
    copy = "void transform(const struct row *in, struct row *out) { *out = *in; }"
    (folder / "copy.c").write_text(f"struct row {{ {fields} }};\n{copy}")
    command = [
        options.binary,
        "run",
        f"--set=transform.file={folder}/copy.c",
        "--set=log.level=error",
    ]
    command += ["--set=engine.backend=cpu", folder / "in.csv"]
    expected = np.array(rows, list(kinds.items()))
    if subprocess.check_output([*command, "-"]) != expected.tobytes() * blocks:
        sys.exit("structpipe read wrong values")

    database = duckdb.connect(config={"threads": 1})
    types = {name: SQL_TYPES[kind] for name, kind in kinds.items()}
    query = "CREATE OR REPLACE TABLE t AS FROM "
    query += f"read_csv('{folder}/in.csv', header = true, columns = {types})"
    ours, theirs = [], []
    for _ in range(options.repeats):
        ours.append(timed(lambda: subprocess.run([*command, "/dev/null"], check=True)))
        theirs.append(timed(lambda: database.execute(query)))
    if (
        np.array(database.execute(f"FROM t LIMIT {BLOCK}").fetchall(), expected.dtype).tobytes()
        != expected.tobytes()
    ):
        sys.exit("DuckDB read wrong values")
    return [len(block) * blocks / 1e6 / np.median(seconds) for seconds in (ours, theirs)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=ROOT / "build/structpipe")
    parser.add_argument("--megabytes", type=int, default=300, help="of each file (300)")
    parser.add_argument("--repeats", type=int, default=3, help="the median counts (3)")
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as folder:
        for name, columns in make_tables().items():
            ours, theirs = compare(options, Path(folder), columns)
            print(f"{name}: {ours:.0f} MB/s, DuckDB {theirs:.0f}: {ours / theirs:.2f}x", flush=True)


if __name__ == "__main__":
    main()
