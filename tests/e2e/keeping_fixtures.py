"""Pipelines of the functions in keeping.c, and records for them."""

from pathlib import Path

import numpy as np
import pytest

from harness import arguments, run, wait_for

SOURCE = Path(__file__).with_name("keeping.c")
EVENT = np.dtype(
    [("time", "<i8"), ("seconds", "<f8"), ("key", "<i4"), ("value", "<i4"), ("name", "S8")]
)
TALLY = np.dtype(
    [("window_start", "<i8"), ("window_end", "<i8")]
    + [(name, "<i4") for name in ("key", "count", "first", "last")]
)
PUSH = "output.socket=push"


def events(**columns):
    """Unless they are given, the values count from 1."""
    records = np.zeros(max(map(np.size, columns.values())), EVENT)
    records["value"] = 1 + np.arange(len(records))
    for name, column in columns.items():
        records[name] = column
    return records


def steps(names, **keys):
    """The overrides for a list of steps. The keys are the first one's."""
    first = names.split(",")[0]
    own = (f"step.{first}.{key}={value}" for key, value in keys.items())
    return [f"transform.file={SOURCE}", f"transform.steps={names}", *own]


def tallies(payload):
    return np.frombuffer(payload, TALLY).tolist()


def step_status(daemon, name, records_in):
    """Once the step has had so many records."""

    def arrived():
        step = daemon.status()["steps"][name]
        return step["records_in"] == records_in and step

    return wait_for(arrived, f"{records_in} records to reach {name}")


@pytest.fixture(name="transform")
def transform_fixture(backend, folder):
    """`structpipe run` on each back end. Returns the results as a list, and the log."""

    def transform(overrides, records):
        records.tofile(folder / "in.raw")
        settings = arguments([f"engine.backend={backend}", *overrides])
        done = run("run", *settings, folder / "in.raw", folder / "out.npy")
        assert done.returncode == 0, done.stderr
        results = np.load(folder / "out.npy")
        if results.dtype.names and "bins" in results.dtype.names:
            return [(*row[:-1], row[-1].tolist()) for row in results.tolist()], done.stderr
        return results.tolist(), done.stderr

    return transform
