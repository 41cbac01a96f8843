"""The example in config/detector, followed the way its own comments say."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from harness import ROOT, run

SHAPE = (512, 1024)
SATURATED = 0xFFFF
IMAGE = np.dtype(
    [
        ("frame_number", "<u8"),
        ("exposure_us", "<u4"),
        ("pedestal", "<u2"),
        ("module_and_attenuation", "<u2"),
        ("temperature", "<u2"),
        ("pixels", "<u2", SHAPE),
    ]
)


@pytest.fixture
def config(folder):
    example = shutil.copytree(ROOT / "config/detector", folder / "detector")
    subprocess.run([sys.executable, example / "make_gain.py"], check=True, capture_output=True)
    return example / "detector.conf"


def images(count, seed=0):
    rng = np.random.default_rng(seed)
    records = np.frombuffer(rng.bytes(count * IMAGE.itemsize), IMAGE).copy()
    records["pedestal"] = rng.integers(900, 1100, count)
    records["pixels"][:, 17, 1000] = SATURATED
    return records


def assert_corrected(payload, records, gain):
    counts = records["pixels"].astype(np.float64) - records["pedestal"][:, None, None]
    attenuation = 2.0 ** (records["module_and_attenuation"] & 7)[:, None, None]
    expected = np.where(records["pixels"] == SATURATED, np.nan, counts * attenuation * gain)
    found = np.frombuffer(payload, np.float32).reshape(-1, *SHAPE)
    np.testing.assert_allclose(found, expected, rtol=1e-7)


def test_a_series_keeps_its_order_headers_and_trailers(serve, config):
    daemon = serve(config=config)
    producer, consumer = daemon.producer(), daemon.consumer()
    series = [images(count, seed=count) for count in (1, 3, 2)]
    messages = [
        [json.dumps({"image": number}).encode(), records.tobytes(), b'{"ok": true}']
        for number, records in enumerate(series)
    ]
    for message in [[b'{"series": "start"}'], *messages, [b'{"series": "end"}']]:
        producer.send_multipart(message)

    assert consumer.recv_multipart() == [b'{"series": "start"}']
    for message, records in zip(messages, series, strict=True):
        header, payload, trailer = consumer.recv_multipart()
        assert (header, trailer) == (message[0], message[2])
        assert_corrected(payload, records, np.load(config.with_name("gain.npy")))
    assert consumer.recv_multipart() == [b'{"series": "end"}']


def test_a_reload_takes_up_a_new_calibration(serve, config):
    daemon = serve(config=config)
    gain = np.random.default_rng(1).uniform(1, 2, SHAPE).astype(np.float32)
    np.save(config.with_name("gain.npy"), gain)
    result = daemon.command("reload")
    assert result.returncode == 0, result.stderr

    records = images(1)
    _, payload, _ = daemon.roundtrip([b"{}", records.tobytes(), b"{}"])
    assert_corrected(payload, records, gain)


def test_a_transposed_gain_table_is_refused(config):
    table = config.with_name("gain.npy")
    np.save(table, np.load(table).T.copy())
    result = run("check", "-c", config, "--set", "engine.backend=cpu")
    assert result.returncode == 2
    assert "gain" in result.stderr
    assert "shape" in result.stderr
