"""What is measured: each job's settings, its input, and NumPy's answer to that."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
sys.path.append(str(ROOT / "tests/e2e"))
import vlp16  # noqa: E402

# Not symmetric, so that taps in the wrong order would show.
TAPS = np.random.default_rng(1).normal(0, 1 / 16, 256).astype(np.float32)
BINS = 4096
SAMPLE_BYTES = 5 << 20  # More than a batch.


def assert_close(results, expected):
    np.testing.assert_allclose(results, expected, rtol=0, atol=1e-5 * abs(expected).max())


@dataclass
class Job:
    settings: list[str]
    records: np.ndarray
    expected: np.ndarray
    compare: Callable[[np.ndarray, np.ndarray], None] = assert_close

    def check(self, results):
        """Takes bytes."""
        self.compare(np.frombuffer(results, self.expected.dtype), self.expected.ravel())


def example(name):
    return ["-c", str(ROOT / "examples" / name / f"{name}.conf")]


def own(file, *settings):
    return [f"--set={setting}" for setting in (f"transform.file={HERE / file}", *settings)]


def make_samples(count=SAMPLE_BYTES // 8):
    return np.random.default_rng(0).standard_normal(2 * count, np.float32).view(np.complex64)


def make_rows():
    return np.random.default_rng(0).random((SAMPLE_BYTES // 32, 8), np.float32)


def fir():
    samples = make_samples()
    size = 1 << (len(samples) + len(TAPS)).bit_length()
    spectrum = np.fft.fft(samples.astype(complex), size) * np.fft.fft(TAPS.astype(float), size)
    settings = ["transform.steps=fir", "step.fir.history=TAPS", "transform.math=fast"]
    taps = f"params.tap={','.join(map(str, TAPS))}"
    expected = np.fft.ifft(spectrum)[: len(samples)].astype(np.complex64)
    return Job(own("fir.c", *settings, taps), samples, expected)


def spectrometer():
    samples = make_samples()
    window = np.hanning(BINS + 1)[:-1]
    power = abs(np.fft.fft(samples.reshape(-1, BINS) * window / window.sum())) ** 2
    return Job(example("spectrometer"), samples, power.astype(np.float32))


def lidar():
    packets = vlp16.make_packets(1200)  # Their points are more than a batch.
    return Job(example("lidar"), packets, vlp16.decode(packets), vlp16.assert_same_points)


def rare():
    rows = make_rows()
    kept = rows[rows[:, 0] < np.float32(0.01)]
    return Job(own("rows.c", "transform.steps=rare"), rows, kept, np.testing.assert_array_equal)


def maps(count):
    expected = rows = make_rows()
    names = [f"map{k}" for k in range(count)]
    for _ in names:
        expected = np.float32(0.75) * expected + np.roll(expected, -1, axis=1)
    functions = (f"step.{name}.function=map" for name in names)
    return Job(own("rows.c", f"transform.steps={','.join(names)}", *functions), rows, expected)


JOBS = {
    "fir": fir,
    "spectrometer": spectrometer,
    "lidar": lidar,
    "filter": rare,
    "one_map": lambda: maps(1),
    "five_maps": lambda: maps(5),
}
