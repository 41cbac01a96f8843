"""structpipe.run: the engine inside Python. tests/install/pip has pandas and Arrow."""

import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import market_fixtures as market
import structpipe
from harness import PATIENCE, ROOT, kinematics, particles

TWICE = "void transform(const float *in, float *out) { *out = 2 * *in; }"
GAIN = """
#include "gain.h"
struct params { float table[2]; };
void transform(const float *in, float *out, const struct params *p)
{ *out = GAIN * *in + p->table[1]; }
"""
ONE = np.ones(1, "f4")


@pytest.fixture(params=["cpu", "auto", pytest.param("cuda", marks=pytest.mark.gpu)])
def run(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")

    def call(records, settings=None, **options):
        chosen = {"engine.backend": request.param, **(settings or {})}
        return structpipe.run(records, settings=chosen, **options)

    return call


@pytest.mark.parametrize("count", [0, 1, 300_000])
def test_the_default_transform(run, count):
    records = particles(count)
    assert run(records).tobytes() == kinematics(records)


def test_each_call_is_a_whole_stream(run):
    for count in (200_000, 250, 0, 1):
        made = market.trades(count)
        found = run(made, market.BARS, source=market.SOURCE)
        assert sorted(found.tolist(), key=lambda bar: (bar[1], bar[0])) == market.bars(made)


def test_state_starts_from_zeros(run):
    source = "void total(const int *in, long *sum, long *out) { *out = *sum += *in; }"
    for _ in range(2):
        found = run(np.arange(100_000), {"transform.steps": "total"}, source=source)
        assert (found == np.arange(100_000).cumsum()).all()


def test_a_filter_and_out(run):
    source = "_Bool transform(const int *in, int *out) { *out = *in; return *in % 3 == 0; }"
    numbers, out = np.arange(3_000_000, dtype="i4"), np.zeros(3_000_000, "i4")
    assert (run(numbers, source=source) == numbers[::3]).all()
    found = run(numbers, source=source, out=out)
    assert found.base is out
    assert (found == numbers[::3]).all()
    with pytest.raises(structpipe.LayoutError, match="overlaps"):
        run(numbers, source=source, out=numbers)
    with pytest.raises(structpipe.LayoutError, match="needs at least"):
        run(numbers, source=source, out=out[:5])


def test_another_output_of_a_settings_file(run):
    frames = np.random.default_rng(0).integers(100, 110, (250, 1024), "u2")
    config = ROOT / "examples/xray/xray.conf"
    spectra = run(frames, config=config, output="spectra")
    assert spectra["window_start"].tolist() == [0, 100, 200]
    assert run(frames, config=config).shape == (3 * 1024,)
    with pytest.raises(structpipe.Error, match=r"no \[output.spectrum]"):
        run(frames, config=config, output="spectrum")


def test_drops_are_warned_of(run):
    made = market.trades(500)
    made["time_ns"][-3:] = 0
    for _ in range(2):
        with pytest.warns(structpipe.LossWarning, match="^step bars dropped 3 records as late$"):
            run(made, market.BARS, source=market.SOURCE)
    pairs = "typedef int two[2]; void a(const int *in, int *out) { *out = *in; }"
    pairs += "void b(const two *in, int *out) { *out = (*in)[0] + (*in)[1]; }"
    with pytest.warns(structpipe.LossWarning, match="dropped 1 records as incomplete"):
        assert run([1, 2, 3], {"transform.steps": ["a", "b"]}, source=pairs).tolist() == [3]


def test_a_changed_file_header_table_or_setting_is_seen(folder):
    (folder / "own.c").write_text(GAIN)
    (folder / "gain.h").write_text("#define GAIN 2")
    (folder / "own.conf").write_text("[transform]\nfile = own.c\n[params]\ntable = @table.npy")
    np.save(folder / "table.npy", np.array([0, 10], "f4"))

    def result():
        first, second = (structpipe.run(ONE, config=folder / "own.conf") for _ in range(2))
        assert first == second
        return first[0]

    assert result() == 12
    (folder / "gain.h").write_text("#define GAIN 3")
    assert result() == 13
    np.save(folder / "table.npy", np.array([0, 20], "f4"))
    assert result() == 23
    (folder / "own.c").write_text(GAIN.replace("+", "-"))
    assert result() == -17
    (folder / "own.conf").write_text("[transform]\nfile = own.c")
    assert result() == 3
    assert (
        structpipe.run(ONE, file=folder / "own.c", settings={"params.table": np.array([0, 0.5])})
        == 2.5
    )


def test_a_second_call_starts_no_compiler(folder):
    (folder / "cc").write_text(f'#!/bin/sh\necho >>{folder}/calls\nexec gcc "$@"\n')
    (folder / "cc").chmod(0o755)
    for _ in range(2):
        (folder / "calls").write_text("")
        assert (
            structpipe.run(ONE, source=TWICE, settings={"transform.compiler": folder / "cc"}) == 2
        )
    assert (folder / "calls").read_text() == ""


def test_a_compiler_error_has_its_line(folder):
    source = "\n\n" + TWICE.replace("2 *", "2 * nothing *")
    (folder / "bad.c").write_text(source)
    for options, name in (
        ({"source": source}, "<source>"),
        ({"file": folder / "bad.c"}, f"{folder}/bad.c"),
    ):
        with pytest.raises(structpipe.CompileError, match="nothing") as raised:
            structpipe.run(ONE, **options)
        assert (raised.value.file, raised.value.line) == (name, 3)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"transform.compiler": "no-such-cc"}, "no-such-cc"),
        ({"transform.steps": "transfrom"}, "transfrom"),
        ({"engine.thread": 2}, "did you mean"),
        ({"params.gain": 2}, "gain"),
        ({"output.from": "input"}, "input"),
    ],
)
def test_a_bad_setting_is_one_sentence(settings, cause):
    with pytest.raises(structpipe.Error, match=cause) as raised:
        structpipe.run(ONE, source=TWICE, settings=settings)
    assert type(raised.value) is structpipe.Error
    assert "\n" not in str(raised.value)


def test_a_crash_is_an_exception():
    source = "void transform(const int *in, int *out) { *out = 12 / *in; }"
    with pytest.raises(structpipe.Error, match="divided by zero"):
        structpipe.run([1, 0], source=source)
    assert structpipe.run([1, 2], source=source).tolist() == [12, 6]


def test_columns_go_by_name():
    made = market.trades(300)
    table = {name: made[name] for name in reversed(made.dtype.names)}
    table |= {
        "symbol": made["symbol"].astype(str),
        "time_ns": made["time_ns"].view("M8[ns]").astype("M8[ms]"),
        "note": "longer than the table " * 20,
    }
    options = {"source": market.SOURCE, "settings": market.BARS}
    assert structpipe.run(table, **options).tolist() == structpipe.run(made, **options).tolist()
    for change, cause in [
        ({"size": made["price"]}, "'size' is float64, and a cast to uint64 would lose"),
        ({"size": made["size"][:5]}, r"'size' has shape \(5,\)"),
        ({"size": table["time_ns"]}, "'size' holds times"),
        ({"symbol": ["MUCH TOO LONG"] * 300}, "'symbol'"),
        ({"symbol": ["a", 1.5] * 150}, "'symbol' is not all of one type"),
        ({"size": ["5"] * 300}, "'size' holds text"),
        ({"size": 5}, "'size' is one value"),
        ({"size": np.ma.masked_array(made["size"], np.arange(300) < 2)}, "'size' lacks 2 of"),
    ]:
        with pytest.raises(structpipe.LayoutError, match=cause):
            structpipe.run(table | change, **options)
    table["prize"] = table.pop("price")
    with pytest.raises(structpipe.LayoutError, match=r"no column 'price'; .* did you mean 'prize'"):
        structpipe.run(table, **options)


def test_missing_floats_and_a_column_for_each_element():
    source = """struct r { float p[2]; double v; };
        void transform(const struct r *in, struct r *out) { *out = *in; }"""
    table = {"p[1]": [None, 4], "p[0]": [1, 3], "v": np.ma.masked_equal([5, -999], -999)}
    found = structpipe.run(table, source=source)
    assert (
        str([found["p"].tolist(), found["v"].tolist()]) == "[[[1.0, nan], [3.0, 4.0]], [5.0, nan]]"
    )


def test_a_bad_settings_file_is_no_compiler_error(folder):
    (folder / "bad.ini").write_text("[engine]\nstrems = 2\n")
    with pytest.raises(structpipe.Error, match=r"bad\.ini:2") as caught:
        structpipe.run(ONE, config=folder / "bad.ini")
    assert not isinstance(caught.value, structpipe.CompileError)


def doubled(value):
    return float(structpipe.run(value * ONE, source=TWICE)[0])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forked_children():
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(doubled, range(40))) == list(range(0, 80, 2))
    with multiprocessing.get_context("fork").Pool(1) as children:
        assert children.map_async(doubled, [1, 2]).get(PATIENCE) == [2, 4]


ENDLESS = """
import sys, numpy, structpipe
source = '''void transform(const float *in, float *out)
{ *out = 0; for (int i = 0; i < *in; i++) *out = *out / 3 + 1; }'''
settings = {"engine.backend": sys.argv[1], "engine.batch_size": "4KiB"}
options = {"source": source, "settings": settings}
structpipe.run(numpy.ones(1, "f4"), **options)
hours = numpy.full(50_000_000, 1e5, "f4")
try:
    print("running", flush=True)
    structpipe.run(hours, **options)
except KeyboardInterrupt:
    print(structpipe.run(numpy.ones(1, "f4"), **options)[0])
"""


@pytest.mark.parametrize("choice", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_an_interrupt_stops_it(request, choice):
    if choice == "cuda":
        request.getfixturevalue("gpu")
    command = [sys.executable, "-c", ENDLESS, choice]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=ROOT / "proto/python"
    ) as child:
        try:
            assert child.stdout.readline() == "running\n"
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.3)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=PATIENCE)[0] == "1.0\n"
            assert child.returncode == 0
        finally:
            child.kill()


def test_without_the_engine_it_says_what_to_install(monkeypatch):
    monkeypatch.delenv("STRUCTPIPE_ENGINE")
    command = [sys.executable, "-c", "import structpipe; structpipe.run([])"]
    result = subprocess.run(
        command, capture_output=True, text=True, cwd=ROOT / "proto/python", check=False
    )
    assert "pip install the repository's root" in result.stderr
