"""Pipelines of the functions in steps.c, and what they should give."""

from pathlib import Path

import numpy as np
import pytest

from harness import run

SOURCE = Path(__file__).with_name("steps.c")
PART = np.dtype([("whole", "<i4"), ("index", "<i4")])
NUMBERS = np.random.default_rng(0).integers(-1000, 1000, 5003).astype("<i4")

LAG = "steps = lag\n[step.lag]\nhistory = TAPS\n"
# Every kind of step that a function can be, on three branches.
TREE = """steps = positive, late, split, odd, copy, total
[step.late]
function = lag
from = positive.filtered
history = TAPS
stride = 2
backend = cpu
[step.split]
from = positive
each = PARTS
[output.late]
from = late
socket = push
bind = ipc://FOLDER/late
[output.odd]
from = copy
socket = push
bind = ipc://FOLDER/odd
"""


@pytest.fixture(name="pipeline")
def pipeline_fixture(folder):
    """Writes a settings file, in which the text follows [transform] from line 3 on."""

    def write(text, source=SOURCE):
        path = folder / "steps.conf"
        path.write_text(f"[transform]\nfile = {source}\n{text.replace('FOLDER', str(folder))}\n")
        return path

    return write


def run_on(config, records, *options, backend="cpu"):
    """`structpipe run`, to out.npy beside the settings."""
    files = config.with_name("in.raw"), config.with_name("out.npy")
    records.tofile(files[0])
    return run("run", "-c", config, f"--set=engine.backend={backend}", *files, *options)


def split(numbers):
    parts = np.empty((len(numbers), 3), PART)
    parts["whole"], parts["index"] = numbers[:, None], range(3)
    return parts.ravel()


def odd(parts):
    sums = parts["whole"] + parts["index"]
    return sums[sums % 2 == 1]


def lag(numbers):
    return np.concatenate([[0, 0], numbers[:-2]]) + 1000 * np.arange(len(numbers))


def tree(numbers):
    """The records of each of TREE's outputs."""
    odds = odd(split(numbers[numbers > 0]))
    return {
        "default": odds[: len(odds) // 4 * 4].reshape(-1, 4).sum(axis=1, dtype="<i8"),
        "late": lag(numbers[numbers <= 0])[::2].astype("<i4"),
        "odd": odds,
    }
