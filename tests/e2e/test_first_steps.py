"""What a newcomer meets: examples, made-up records, JSON, and hints."""

import json
import re
import shlex
import subprocess

import numpy as np
import pytest

import market_fixtures as market
import structpipe
from harness import ROOT, command_line, particles, run

EXAMPLES = sorted(
    {path.parent.name for path in [*ROOT.glob("examples/*/*.conf"), *ROOT.glob("config/*/*.conf")]}
    | {path.stem for path in ROOT.glob("config/*.conf")} - {"structpipe"}
)
KINDS = """
#include <complex.h>
#include <stdbool.h>
enum side { BUY, SELL };
struct all { char name[6]; bool on; enum side side; unsigned long big; int bits : 3;
             struct { float x[2]; } inner; double complex z; };
void transform(const struct all *in, struct all *out) { *out = *in; }
"""


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_as_init_says(folder, name):
    made = run("init", "--example", name, cwd=folder)
    assert made.returncode == 0, made.stderr
    (line,) = re.findall(r"(?m)^  structpipe (run .*)", made.stdout)
    result = run(*shlex.split(line), cwd=folder / name)
    assert result.returncode == 0, result.stderr
    assert len(np.load(folder / name / "results.npy")) > 0
    again = run("init", "--example", name, cwd=folder)
    assert again.returncode != 0
    assert "exists" in again.stderr


def test_an_unknown_example_lists_them(folder):
    result = run("init", "--example", "radar", cwd=folder)
    assert result.returncode == 2
    assert result.stderr == f"error: there is no example 'radar'; there are {', '.join(EXAMPLES)}\n"
    assert list(folder.iterdir()) == []


def test_settings_beside_a_command_are_not_used_in_silence(folder):
    (folder / "structpipe.conf").write_text("")
    assert "not using" in run("describe", "--set=transform.name=kepler", cwd=folder).stderr
    assert run("describe", "-c", "structpipe.conf", cwd=folder).stderr == ""


def test_generated_records_suit_a_pipeline_with_windows(folder):
    for name, seed in ("a.npy", 0), ("b.npy", 0), ("c.npy", 1):
        assert (
            run(
                "generate", "-c", market.CONFIG, "--count=2500", f"--seed={seed}", folder / name
            ).returncode
            == 0
        )
    a, b, c = (np.load(folder / name) for name in ("a.npy", "b.npy", "c.npy"))
    assert (len(a), a.dtype) == (2500, market.TRADE)
    assert a.tolist() == b.tolist() != c.tolist()
    assert 1 < len(set(a["symbol"])) < 10
    result = run("run", "-c", market.CONFIG, folder / "a.npy", folder / "bars.npy")
    assert "dropped" not in result.stderr
    assert len(np.load(folder / "bars.npy")) == len(market.bars(a)) > 25


def test_generated_records_fill_an_fft(folder):
    settings = "-c", ROOT / "examples/spectrometer/spectrometer.conf"
    assert run("generate", *settings, folder / "in.npy").returncode == 0
    assert len(np.load(folder / "in.npy")) == 4096


def test_a_misspelt_step_gets_the_nearest_name():
    result = run(
        "describe",
        f"--set=transform.file={market.CONFIG.with_suffix('.c')}",
        "--set=transform.steps=barz",
    )
    assert "did you mean bars?" in result.stderr


def test_json_lines(folder, transform_file):
    (folder / "in.csv").write_text(
        "name,on,side,big,bits,inner.x[0],inner.x[1],z.re,z.im\n"
        '"é""\\",1,SELL,18446744073709551615,-4,0.1,nan,1e300,-0.0\n'
    )
    expected = {"name": 'é"\\', "on": True, "side": "SELL", "big": 2**64 - 1, "bits": -4}
    expected |= {"inner": {"x": [0.1, None]}, "z": {"re": 1e300, "im": 0}}
    command = ["run", f"--set={transform_file(KINDS)}", folder / "in.csv"]
    printed = run(*command, "-", "--output-format=json")
    assert json.loads(printed.stdout) == expected, printed.stderr
    assert run(*command, folder / "out.jsonl").returncode == 0
    assert (folder / "out.jsonl").read_text() == printed.stdout


@pytest.mark.parametrize(("c_type", "dtype"), [("float", "f4"), ("double", "f8")])
def test_any_float_is_printed_shortest_and_read_back(folder, transform_file, c_type, dtype):
    copy = f"void transform(const {c_type} *in, {c_type} *out) {{ *out = *in; }}"
    source = f"--set={transform_file(copy)}"
    random = np.random.default_rng(0)
    values = np.frombuffer(random.bytes(80_000), dtype)
    values = np.concatenate(
        [
            values[np.isfinite(values)],
            (random.integers(10**4, size=5000) * 10.0 ** random.integers(-9, 18, 5000)).astype(
                dtype
            ),
        ]
    )
    np.save(folder / "in.npy", values)
    for names in ("in.npy", "out.csv"), ("out.csv", "back.npy"):
        assert run("run", source, *(folder / name for name in names)).returncode == 0
    assert np.load(folder / "back.npy").tobytes() == values.tobytes()
    printed = (folder / "out.csv").read_text().split()[1:]
    longer = [
        text
        for text, value in zip(printed, values, strict=True)
        if not 1 < abs(value) < 1e22 and float(text) != float(str(value))
    ]
    assert longer == []


def test_plain_and_padded_rows_give_the_same(folder, transform_file):
    """Padding keeps a row from the quick path."""
    random = np.random.default_rng(1)
    floats = [
        "1",
        "-0",
        "+2.5",
        ".5",
        "5.",
        "1e3",
        "1E-46",
        "1e-400",
        "inf",
        "-nan",
        "0x10",
        "1.234",
        "16777217",
        '"3.5"',
    ]
    integers = ["0", "-0", "+7", "010", "1e2", "3.0", "0x7f", "127", '"5"']
    choices = [
        ["a", '"b,c"', "12"],
        ["0", "1", "true"],
        ["BUY", "1"],
        integers,
        ["-4", "3"],
        *[floats] * 4,
    ]
    rows = [["a", "1", "1", "1", "1", "0.5", "0.5", "0.5", "0.5"]]
    rows += [[random.choice(cells) for cells in choices] for _ in range(2000)]
    for name, comma in ("plain", ","), ("padded", " ,"):
        lines = [
            "name,on,side,big,bits,inner.x[0],inner.x[1],z.re,z.im",
            *(comma.join(row) for row in rows),
        ]
        (folder / f"{name}.csv").write_text("\n".join(lines))
        result = run(
            "run", f"--set={transform_file(KINDS)}", folder / f"{name}.csv", folder / f"{name}.raw"
        )
        assert result.returncode == 0, result.stderr
    assert (folder / "plain.raw").read_bytes() == (folder / "padded.raw").read_bytes()


def test_send_says_that_it_is_waiting(start, folder):
    np.save(folder / "in.npy", particles(3))
    bind = f"input.bind=ipc://{folder}/in"
    command = command_line("send", f"--set={bind}", folder / "in.npy")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sender:
        try:
            assert sender.stderr.readline().startswith("connecting")
            assert sender.stderr.readline() == f"waiting for a daemon at ipc://{folder}/in\n"
            start(bind).wait_for_metric("records_in_total", 3)
        finally:
            sender.kill()


def test_a_client_of_a_pull_daemon_is_told_the_setting(start):
    client = structpipe.Client(start().inputs[0], timeout=1)
    with client, pytest.raises(structpipe.Error, match=r"input\.socket = router"):
        client.describe()


def test_a_stop_without_a_consumer_says_why_it_is_slow(start):
    daemon = start()
    daemon.producer().send(particles(5).tobytes())
    daemon.wait_for_metric("records_in_total", 5)
    daemon.terminate()
    daemon.wait_for_log(r"5 records are waiting for a consumer.*output\.drain_timeout, 30 s")
