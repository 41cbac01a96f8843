"""The pipelines in examples/, as they stand, each against an independent answer."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.fft
import scipy.signal

import vlp16
from harness import ROOT, arguments, run

EXAMPLES = ROOT / "examples"
RADIO_HZ = 1_920_000


@pytest.fixture
def example(backend, folder):
    def results_of(name, path, *overrides, options=()):
        settings = [f"engine.backend={backend}", *overrides]
        (config,) = EXAMPLES.glob(f"*/{name}.conf")
        result = run("run", *arguments(settings, config), path, folder / "out.npy", *options)
        assert result.returncode == 0, result.stderr
        return np.load(folder / "out.npy")

    return results_of


def script(name, *words):
    subprocess.run([sys.executable, EXAMPLES / name, *words], check=True)


def test_lidar_on_made_up_packets(example, folder):
    packets = np.concatenate(
        [vlp16.make_packets(40, mode) for mode in (vlp16.STRONGEST, vlp16.DUAL)]
    )
    packets.tofile(folder / "packets.bin")
    expected = vlp16.decode(packets)
    assert 0 < len(expected) < np.count_nonzero(packets["block"]["echo"]["distance"])
    vlp16.assert_same_points(example("lidar", folder / "packets.bin").view(vlp16.POINT), expected)


def test_occupancy(example, folder):
    packets = vlp16.make_packets(100)
    low, high, cells = np.array([-20, -10, 0.3]), np.array([40, 10, 2.5]), (120, 40, 1)
    xyz, _ = vlp16.locate(packets)
    distance = packets["block"]["echo"]["distance"]
    # On a cell's faces, rounding would decide.
    place = (xyz - low) / (high - low) * cells
    distance[(abs(place - place.round()) < 1e-3).any(axis=-1)] = 0
    packets.tofile(folder / "packets.bin")
    grids = example("occupancy", folder / "packets.bin")

    assert grids["window_start"].tolist() == [0, 76]
    for grid, turn in zip(grids, (slice(76), slice(76, None)), strict=True):
        points = xyz[turn][distance[turn] > 0]
        expected, _ = np.histogramdd(points, cells, list(zip(low, high, strict=True)))
        assert expected.sum() > 100
        np.testing.assert_array_equal(grid["bins"], expected[..., 0])
        assert grid["outside"] == distance[turn].size - expected.sum()


def test_lidar_on_a_real_capture(example, data_file, folder):
    decoder = pytest.importorskip("velodyne_decoder", reason="needs PyPI's velodyne-decoder")
    capture = data_file("vlp16.pcap")
    scans = decoder.read_pcap(capture, decoder.Config(min_range=0), as_pcl_structs=True)
    theirs = np.concatenate([points for _, points in scans])
    everything = "params.low=-300,-300,-300", "params.high=300,300,300"
    ours = example("lidar", capture, *everything).view(vlp16.POINT)

    assert len(ours) == len(theirs) == 73_486
    np.testing.assert_array_equal(ours["reflectivity"], theirs["intensity"])
    np.testing.assert_array_equal(np.argsort(vlp16.ELEVATION)[theirs["ring"]], ours["laser"])
    seen = np.column_stack([theirs[axis] for axis in "xyz"])
    apart = np.linalg.norm(ours["xyz"] - seen @ vlp16.POSE[:, :3].T - vlp16.POSE[:, 3], axis=1)
    # It rounds each azimuth to a hundredth of a degree.
    assert np.degrees(apart / np.linalg.norm(seen, axis=1)).max() < 0.01


@pytest.fixture(scope="module")
def radio(tmp_path_factory):
    path = tmp_path_factory.mktemp("radio") / "radio.npy"
    script("fm_radio/make_signal.py", path)
    return path


def decimate(samples, cutoff_hz, rate_hz, stride):
    taps = scipy.signal.firwin(128, cutoff_hz, fs=rate_hz)
    return scipy.signal.lfilter(taps, 1, samples)[::stride]


def test_fm_radio(example, radio):
    band = np.load(radio)
    mixed = band * np.exp(-2j * np.pi * 300_000 / RADIO_HZ * np.arange(len(band)))
    channel = decimate(mixed, 100_000, RADIO_HZ, 8)
    hz = np.diff(np.unwrap(np.angle(channel)), prepend=0) * 240_000 / (2 * np.pi)
    sound = example("fm_radio", radio)
    # The first sample has no phase before it, and the audio filter spreads that over 26.
    np.testing.assert_allclose(
        sound[26:], decimate(hz / 75_000, 15_000, 240_000, 5)[26:], atol=1e-5
    )

    amplitudes = abs(np.fft.rfft(sound[-4800:])) / 2400  # 10 Hz apart.
    assert (amplitudes.argmax(), amplitudes.max()) == (100, pytest.approx(0.5, abs=0.01))


def test_spectrometer(example, radio):
    options = {"detrend": False, "return_onesided": False, "scaling": "spectrum"}
    rows = np.load(radio).astype(complex).reshape(-1, 4096)
    _, expected = scipy.signal.periodogram(rows, window="hann", **options)
    power = example("spectrometer", radio).reshape(-1, 4096)
    np.testing.assert_allclose(np.sqrt(power), np.sqrt(expected), atol=1e-6)


@pytest.mark.parametrize("shape", [(511, 511), (6, 10)])
def test_sine_transform(shape, example, folder):
    matrices = np.random.default_rng(0).normal(size=(2, *shape)).astype("f4")
    matrices.tofile(folder / "matrices.bin")
    defines = [f"transform.define=ROWS={shape[0]}", f"transform.define=COLS={shape[1]}"]
    sines = example("sine_transform", folder / "matrices.bin", *defines * (shape != (511, 511)))
    expected = scipy.fft.dstn(matrices.astype(float), type=1, axes=(1, 2))
    np.testing.assert_allclose(sines, expected.ravel(), atol=1e-6 * abs(expected).max())


def test_market(example, folder):
    script("market/make_trades.py", folder / "trades.npy")
    trades, results = np.load(folder / "trades.npy"), example("market", folder / "trades.npy")
    starts = trades["time_ns"] // 10**9 * 10**9
    assert (np.diff(starts) < 0).any(), "some trades should need the lateness"
    expected = []
    for start, symbol in sorted(set(zip(starts, trades["symbol"], strict=True))):
        own = trades[(starts == start) & (trades["symbol"] == symbol)]
        price = own["price"]
        expected.append(
            (symbol, start, price[0], max(price), min(price), price[-1], sum(own["size"]))
        )
    assert results["bar"].tolist() == expected

    for symbol in set(trades["symbol"]):
        own = results[results["bar"]["symbol"] == symbol]
        close = own["bar"]["close"]
        average, _ = scipy.signal.lfilter([1 / 8], [1, -7 / 8], close, zi=[7 / 8 * close[0]])
        np.testing.assert_allclose(own["average"], average, rtol=1e-12)


def test_xray(example, folder):
    script("xray/make_frames.py", folder / "frames.bin")
    counts = np.fromfile(folder / "frames.bin", "<u2").reshape(-1, 1024).astype(float)
    pedestal, kev = counts[:32].mean(axis=0), np.zeros_like(counts)
    for frame in range(32, len(counts)):
        above = counts[frame] - pedestal
        lit = above * 0.025 >= 3
        kev[frame, lit] = above[lit] * 0.025
        pedestal[~lit] += above[~lit] / 32
    kev = kev.reshape(-1, 100, 1024)
    options = "--output", f"spectra={folder / 'spectra.npy'}"
    sums = example("xray", folder / "frames.bin", options=options)
    np.testing.assert_allclose(sums, kev.sum(axis=1).ravel(), atol=1e-3)

    edges = np.arange(1, 201) / 10
    for spectrum, energies in zip(np.load(folder / "spectra.npy"), kev, strict=True):
        # Rounding decides the bin of a photon on an edge.
        fewest, most = np.sort(energies[energies > 0]).searchsorted([edges - 1e-4, edges + 1e-4])
        below = spectrum["bins"].cumsum()
        assert ((fewest <= below) & (below <= most)).all()
        assert spectrum["bins"].argmax() == 80


def test_fence(example, folder):
    script("fence/make_positions.py", folder / "positions.csv")
    vehicles, times, x, y = np.loadtxt(folder / "positions.csv", delimiter=",", skiprows=1).T
    east, north = [4.40, 4.46, 4.47, 4.43, 4.43, 4.39], [51.90, 51.89, 51.92, 51.92, 51.94, 51.93]
    corners = np.array(east) + 1j * np.array(north) - (x + 1j * y)[:, None]
    # From inside, the corners are seen to go once around.
    insides = abs(np.angle(np.roll(corners, -1, axis=1) / corners).sum(axis=1)) > np.pi
    expected, known, forgotten = [], {}, 0
    for vehicle, time, inside in zip(vehicles, times, insides, strict=True):
        last_time, was_inside = known.get(vehicle, (time, False))
        forgotten += was_inside and time - last_time >= 600
        if inside != (was_inside and time - last_time < 600):
            expected.append((vehicle, time, inside))
        known[vehicle] = time, inside
    assert forgotten > 0
    assert (
        example("fence", folder / "positions.csv")[["vehicle", "time_s", "entered"]].tolist()
        == expected
    )


@pytest.mark.parametrize("config", sorted(EXAMPLES.glob("*/*.conf")), ids=lambda path: path.stem)
def test_examples_compile_for_the_gpu(config, nvrtc):
    assert "GPU build  compiles" in run("check", "-c", config).stdout
