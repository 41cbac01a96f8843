"""The shipped transforms, each through its example in config/, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy.fft import dstn

from harness import ROOT, kinematics, particles

# The values in the examples.
AFFINE_MATRIX = [[0, -1, 0, 10], [1, 0, 0, 20], [0, 0, 1, 30]]
WAVE_MATRIX = [[2, 0, 0, 0], [0, 2, 0, 0], [0, 0, 2, -5]]
CLIP_MIN, CLIP_MAX = [-0.25, -0.5, 0], [0.25, 0.5, 1]

PICTURE = """
    0 0 0 0 0 0 0 0
    0 1 2 3 0 3 2 1
    0 4 5 6 0 6 5 4
    0 7 8 9 0 9 8 7
    0 0 0 0 0 0 0 0
    0 7 8 9 0 0 0 0
    0 4 5 6 0 0 0 0
    0 1 2 3 0 0 0 0
"""


@pytest.fixture
def example(serve):
    return lambda name, *overrides: serve(*overrides, config=ROOT / f"config/{name}.conf")


@pytest.fixture(params=["mesh", "random"])
def points(request, data_file):
    if request.param == "random":
        return np.random.default_rng(0).uniform(-1, 1, (10_007, 3)).astype(np.float32)
    # Spot, by Keenan Crane (public domain).
    lines = data_file("spot.obj").read_text().splitlines()
    vertices = np.array([line.split()[1:] for line in lines if line.startswith("v ")], np.float32)
    assert vertices.shape == (2930, 3)
    return vertices


def through(daemon, values, *shape):
    payload = daemon.roundtrip(np.asarray(values, np.float32).tobytes())
    return np.frombuffer(payload, np.float32).reshape(-1, *shape)


def sized(rows, cols):
    return f"transform.define=ROWS={rows}", f"transform.define=COLS={cols}"


def times(matrix, points):
    return np.column_stack([points, np.ones(len(points))]) @ np.transpose(matrix)


def wave(points, amplitude):
    x, _, z = points.astype(np.float64).T
    return np.column_stack([x, amplitude * np.sin(2 * np.pi * (x + 10) / 10), z])


def test_kinematics_is_the_default(serve):
    records = particles(1001)
    assert serve().roundtrip(records.tobytes()) == kinematics(records)


def test_affine(example, points):
    found = through(example("affine"), points, 3)
    np.testing.assert_allclose(found, times(AFFINE_MATRIX, points), rtol=1e-6)


def test_wave(example, points):
    found = through(example("wave"), points, 3)
    np.testing.assert_allclose(found, times(WAVE_MATRIX, wave(points, 0.5)), rtol=0, atol=2e-6)


def test_wave_takes_an_amplitude_with_each_message(example):
    daemon = example("wave", "input.params_frame=0")
    points = np.linspace(-5, 5, 300, dtype=np.float32).reshape(-1, 3)
    for amplitude in (0.0, 0.25, -1.0):
        _, payload = daemon.roundtrip([np.float32(amplitude).tobytes(), points.tobytes()])
        found = np.frombuffer(payload, np.float32).reshape(-1, 3)
        expected = times(WAVE_MATRIX, wave(points, amplitude))
        np.testing.assert_allclose(found, expected, rtol=0, atol=4e-6)


@pytest.mark.parametrize("name", ["affine", "clip"])
def test_the_default_parameters_change_nothing(serve, name):
    points = np.float32([[1, 2, 3], [-3e38, 1e-30, 3e38]])
    assert np.array_equal(through(serve(f"transform.name={name}"), points, 3), points)


def test_gather(example, points):
    assert np.array_equal(through(example("gather"), points), points[:, 2])


def test_gather_gives_nan_for_a_component_that_does_not_exist(example):
    daemon = example("gather", "input.params_frame=0")
    for component, expected in [(0, 10), (1, 11), (2, 12), (3, np.nan), (2**32 - 1, np.nan)]:
        frames = [np.uint32(component).tobytes(), np.float32([10, 11, 12]).tobytes()]
        found = np.frombuffer(daemon.roundtrip(frames)[1], np.float32)
        np.testing.assert_array_equal(found, [expected])


def test_clip(example, points):
    inside = points[((points >= CLIP_MIN) & (points <= CLIP_MAX)).all(axis=1)]
    assert 0 < len(inside) < len(points)
    assert np.array_equal(through(example("clip"), points, 3), inside)


def test_clip_keeps_the_faces_and_drops_nan(example):
    corners = np.float32([CLIP_MIN, CLIP_MAX])
    step = np.eye(3, dtype=bool)
    outside = [
        np.where(step, np.nextafter(corners[0], np.float32(-2)), corners[0]),
        np.where(step, np.nextafter(corners[1], np.float32(2)), corners[1]),
        np.where(step, np.nan, corners[0]),
    ]
    found = through(example("clip"), np.vstack([corners[0], *outside, corners[1]]), 3)
    assert np.array_equal(found, corners)


def test_mirror_pad_draws_the_picture(example):
    found = through(example("mirror_pad", *sized(3, 3)), np.arange(1, 10))
    assert found.tobytes() == np.array(PICTURE.split(), np.float32).tobytes()


@pytest.mark.parametrize(("rows", "cols"), [(1, 1), (6, 37)])
def test_the_odd_extension_gives_a_sine_transform(example, rows, cols):
    matrices = np.random.default_rng(0).normal(size=(5, rows, cols)).astype(np.float32)
    daemon = example("mirror_pad", "params.odd=true", *sized(rows, cols))
    spectra = np.fft.fft2(through(daemon, matrices, 2 * rows + 2, 2 * cols + 2).astype(np.float64))
    expected = dstn(matrices.astype(np.float64), type=1, axes=(1, 2))
    np.testing.assert_allclose(-spectra[:, 1 : rows + 1, 1 : cols + 1], expected, atol=1e-10)


def test_mirror_unpad_undoes_mirror_pad(example):
    matrices = np.random.default_rng(0).normal(size=(3, 511, 511)).astype(np.float32)
    expected = np.zeros((3, 1024, 1024), np.float32)
    expected[:, 1:512, 1:512] = matrices
    expected[:, 1:512, 513:] = matrices[:, :, ::-1]
    expected[:, 513:, 1:512] = matrices[:, ::-1, :]

    padded = through(example("mirror_pad"), matrices, 1024, 1024)
    assert np.array_equal(padded, expected)
    assert np.array_equal(through(example("mirror_unpad"), padded, 511, 511), matrices)


def test_mirror_unpad_on_an_oblong(example):
    padded = np.arange(4 * 6 * 12, dtype=np.float32).reshape(4, 6, 12)
    found = through(example("mirror_unpad", *sized(2, 5)), padded, 2, 5)
    assert np.array_equal(found, padded[:, 1:3, 1:6])
