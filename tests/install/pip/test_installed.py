"""The package as pip installs it. check_pip.sh runs this outside the checkout."""

import importlib.metadata
import json
import os
import re
import subprocess
import sys
import sysconfig
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import structpipe

COMMAND = Path(sysconfig.get_path("scripts")) / "structpipe"
BACKEND = os.environ.get("STRUCTPIPE_BACKEND", "cpu")
SCRIPT = """
import pyarrow.parquet as pq
import structpipe

trades = pq.read_table("trades.parquet")
bars = structpipe.run(trades, source=open("market.c").read(), settings={
    "transform.steps": "bars", "step.bars.key": "symbol", "step.bars.window": "1s",
    "step.bars.time": "time_ns", "step.bars.time_unit": "ns", "engine.backend": "BACKEND"})
pq.write_table(structpipe.to_arrow(bars), "bars.parquet")
"""
COPY = """
#include <complex.h>
struct all { char name[4]; struct { float x; long at_ms; } inner;
             short grid[2][2]; float complex z; };
void transform(const struct all *in, struct all *out) { *out = *in; }
"""
ROWS = {
    "name": ["é", "abcd"],
    "inner.x": [0.5, 2.0],
    "inner.at_ms": [1000, 2000],
    "grid": [[[1, 2], [3, 4]], [[5, 6], [7, 8]]],
    "z.re": [1.0, 2.0],
    "z.im": [3.0, 4.0],
}


def command(*words, **options):
    return subprocess.run([COMMAND, *words], capture_output=True, text=True, check=False, **options)


def test_a_short_script_makes_bars_from_parquet(tmp_path):
    assert command("init", "--example", "market", tmp_path).returncode == 0
    trades = pd.DataFrame(
        np.load(tmp_path / "sample.npy").tolist(), columns=["symbol", "time_ns", "price", "size"]
    )
    trades["symbol"] = trades["symbol"].str.decode("ascii").astype("category")
    trades["time_ns"] = pd.to_datetime(trades["time_ns"] // 1000, unit="us", utc=True)
    trades = trades.sort_values("time_ns", kind="stable")
    trades.to_parquet(tmp_path / "trades.parquet")
    subprocess.run(
        [sys.executable, "-c", SCRIPT.replace("BACKEND", BACKEND)], cwd=tmp_path, check=True
    )

    found = pd.read_parquet(tmp_path / "bars.parquet").sort_values(["symbol", "window_start"])
    groups = trades.groupby(["symbol", trades["time_ns"].dt.floor("1s")], observed=True)
    assert (
        found[["open", "high", "low", "close"]].to_numpy().tolist()
        == groups["price"].ohlc().to_numpy().tolist()
    )
    assert found["volume"].tolist() == groups["size"].sum().tolist()
    assert list(zip(found["symbol"], found["window_start"], strict=True)) == [
        (symbol, time.value) for symbol, time in groups.size().index
    ]


def test_the_manuals_lines_for_parquet(tmp_path):
    assert command("init", "--example", "market", cwd=tmp_path).returncode == 0
    trades = np.load(tmp_path / "market/sample.npy")
    pq.write_table(structpipe.to_arrow(trades), tmp_path / "trades.parquet")
    page = Path(__file__).with_name("python.md").read_text()
    (code,) = re.findall(r"```python\n(import pyarrow[^`]*)", page)
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert pd.read_parquet(tmp_path / "bars.parquet")["bar.volume"].sum() == trades["size"].sum()


def test_serve_runs_the_demo():
    demo = [
        sys.executable,
        Path(__file__).with_name("demo.py"),
        COMMAND,
        f"--set=engine.backend={BACKEND}",
    ]
    assert "the same bits as NumPy's answer" in subprocess.check_output(demo, text=True)


def test_it_has_one_version_its_licence_and_its_readme():
    metadata = importlib.metadata.metadata("structpipe")
    assert metadata["Version"] == structpipe.__version__
    assert metadata["Version"] in command("--version").stdout
    assert "# structpipe" in metadata.get_payload()
    assert "LICENSE" in {path.name for path in importlib.metadata.files("structpipe")}


def test_a_wheel_needs_none_of_the_systems_libraries(tmp_path):
    if not os.environ["STRUCTPIPE_INSTALLED_FROM"].endswith(".whl"):
        pytest.skip("a build from source uses the system's libraries")
    package = Path(structpipe.__file__).parent
    listed = subprocess.check_output(
        ["ldd", package / "structpipe", *package.glob("*.so")], text=True
    )
    outside = {
        line.split(".")[0].strip()
        for line in listed.splitlines()
        if "=>" in line and "structpipe.libs" not in line
    }
    # What manylinux takes for granted.
    assert outside <= {"libc", "libgcc_s", "libm", "libpthread", "libresolv", "libstdc++", "libz"}
    pq.write_table(pa.table(ROWS), tmp_path / "table")
    refused = command("run", tmp_path / "table", "-", env={**os.environ, "MAGIC": "/nowhere"})
    assert "Parquet" in refused.stderr


def test_without_a_compiler_it_says_so():
    result = command(
        "describe", env={"PATH": "/nowhere", "CACHE_DIRECTORY": os.environ["CACHE_DIRECTORY"]}
    )
    assert result.returncode == 2
    assert result.stderr.count("\n") == 1
    assert "compiler" in result.stderr


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame])
def test_tables_go_both_ways(make):
    records = structpipe.run(make(ROWS), source=COPY)
    assert records["grid"].tolist() == ROWS["grid"]
    assert records["z"].tolist() == [1 + 3j, 2 + 4j]
    assert structpipe.to_arrow(records).to_pydict() == ROWS
    assert json.loads(structpipe.to_pandas(records).to_json(orient="columns"))["name"] == {
        "0": "é",
        "1": "abcd",
    }
    for table in structpipe.to_arrow(records), structpipe.to_pandas(records):
        assert structpipe.run(table, source=COPY).tobytes() == records.tobytes()
        assert structpipe.to_arrow(structpipe.run(table[:0], source=COPY)).column_names == list(
            ROWS
        )


def test_an_index_struct_columns_and_times():
    expected = structpipe.run(ROWS, source=COPY).tobytes()
    times = pd.to_datetime([1, 2], unit="s", utc=True).tz_convert("Asia/Tokyo")
    frame = pd.DataFrame({**ROWS, "inner.at_ms": times}).set_index("inner.at_ms")
    assert structpipe.run(frame, source=COPY).tobytes() == expected
    flat = {name: values for name, values in ROWS.items() if not name.startswith("inner")}
    nested = pa.table({**flat, "inner": [{"x": 0.5, "at_ms": 1000}, {"x": 2, "at_ms": 2000}]})
    for table in nested, nested.to_batches()[0]:
        assert structpipe.run(table, source=COPY).tobytes() == expected


@pytest.mark.parametrize(
    "make", [pa.table, pd.DataFrame, lambda rows: pd.DataFrame(rows).convert_dtypes()]
)
def test_what_a_table_lacks_is_named(make):
    assert np.isnan(
        structpipe.run(make({**ROWS, "inner.x": [None, 1.5]}), source=COPY)["inner"]["x"][0]
    )
    for change, cause in [
        ({"inner.at_ms": [1, None]}, "column 'inner.at_ms' lacks 1 of its values"),
        ({"name": ["a", None]}, "column 'name' lacks 1 of its values"),
        ({"grid": [[1], [2, 3]]}, "column 'grid' is not all of one type and shape"),
    ]:
        with pytest.raises(structpipe.LayoutError, match=cause):
            structpipe.run(make(ROWS | change), source=COPY)
    with pytest.raises(structpipe.LayoutError, match=r"^the table has no column 'name'$"):
        structpipe.run(make({name: ROWS[name] for name in list(ROWS)[1:]}), source=COPY)


def copied(c_type, column, name="v"):
    """The column through a field of that type, from each kind of table that can hold it."""
    source = (
        f"struct r {{ {c_type}; }}; void transform(const struct r *i, struct r *o) {{ *o = *i; }}"
    )
    table = pa.table({name: column})
    tables = table, table.to_pandas(), table.to_pandas(types_mapper=pd.ArrowDtype)
    found = [structpipe.run(each, source=source)[name] for each in tables]
    assert len({each.tobytes() for each in found}) == 1
    return found[0].tolist()


def test_columns_as_files_hold_them():
    gaps = pa.array([10.0, None, 20.0])
    assert str(copied("double v", gaps.dictionary_encode())) == "[10.0, nan, 20.0]"
    assert str(copied("float v", pa.nulls(2))) == "[nan, nan]"
    assert str(copied("float v[2]", pa.array([[1, None], None]))) == "[[1.0, nan], [nan, nan]]"
    assert copied("double v", pa.array([Decimal("1.10"), Decimal(3)])) == [1.1, 3]
    assert copied("long v", pa.array([Decimal(2**60 + 1)])) == [2**60 + 1]
    words = pa.chunked_array([["b", "é"], ["a", "b"]])
    for column in words, words.dictionary_encode(), words.cast(pa.large_string()):
        assert copied("char v[2]", column) == [b"b", "é".encode(), b"a", b"b"]
    for column, ms in [
        (pa.array([5], pa.timestamp("s", "Asia/Tokyo")), 5000),
        (pa.array([2], pa.date32()), 2 * 86_400_000),
        (pa.array([7000], pa.time64("us")), 7),
        (pa.array([7], pa.time32("s")), 7000),
    ]:
        assert copied("long t_ms", column, "t_ms") == [ms]
    with pytest.raises(structpipe.LayoutError, match="'v' lacks 1 of its values"):
        copied("int v", pa.array([1, None]).dictionary_encode())
