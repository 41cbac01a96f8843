"""Files that are not what the reader or the writer would take them for."""

import bz2
import gzip
import io
import lzma
import sqlite3
import tarfile
import wave
import zipfile

import numpy as np
import pytest
import scipy.io
import zmq

from file_fixtures import copy_fixture as copy_fixture
from file_fixtures import npy
from harness import run

PAIR = "struct r { uint8_t a, b; };"
SAMPLES = bytes(range(64))


def write_wav(path):
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(SAMPLES)


def write_zip(path):
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("samples", SAMPLES)


def write_tar(path):
    with tarfile.open(path, "w") as file:
        file.addfile(tarfile.TarInfo("empty"), io.BytesIO())


def write_sqlite(path):
    database = sqlite3.connect(path)
    database.execute("create table t (a)")
    database.close()


def holding(content):
    return lambda path: path.write_bytes(content)


# Without a writer at hand, a file is the signature from the format's specification.
WRITERS = {
    "WAV": write_wav,
    "zip": write_zip,
    "tar": write_tar,
    "SQLite": write_sqlite,
    "MATLAB": lambda path: scipy.io.savemat(str(path), {"a": [1]}, appendmat=False),
    "gzip": holding(gzip.compress(SAMPLES)),
    "bzip2": holding(bz2.compress(SAMPLES)),
    "xz": holding(lzma.compress(SAMPLES)),
    "JSON": holding(b'{"a":1}\n{"a":2}\n'),
    "Arrow": holding(b"ARROW1\0\0" + SAMPLES),
    "HDF5": holding(b"\x89HDF\r\n\x1a\n" + SAMPLES),
    "Parquet": holding(b"PAR1" + SAMPLES + b"PAR1"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_container_is_refused_by_name(copy, folder, name):
    WRITERS[name](folder / "made")
    assert f"is in {name} format" in copy(PAIR, (folder / "made").read_bytes(), "-", fails=True)


@pytest.mark.parametrize(
    "content",
    [
        b"1.0 2.0\n3.0 4.0\n",
        b"1\n2\n",
        *("t,temp (°C)\n1,21.5\n".encode(code) for code in ("utf-8", "cp1252", "utf-16")),
    ],
)
def test_text_is_not_taken_for_records(copy, content):
    assert "looks like text" in copy(PAIR, content, "in.dat", fails=True)


@pytest.mark.parametrize("content", [b"1,2\n3,4\n", gzip.compress(b"")], ids=["text", "gzip"])
@pytest.mark.parametrize(("name", "options"), [("in.raw", []), ("-", ["--input-format=raw"])])
def test_raw_can_be_insisted_on(copy, content, name, options):
    assert copy(PAIR, content, name, *options, out="out.bin").read_bytes() == content


@pytest.mark.parametrize("struct", ["struct r { char line[8]; };", "struct r { uint8_t byte; };"])
def test_text_may_be_records_of_text(copy, struct):
    assert "looks like text" in copy(struct, "a,b\n1,2\n", "in.dat", fails=True)
    assert copy(struct, "bay 12 \n", "in.dat", out="out.bin").read_text() == "bay 12 \n"


def ordinary_records():
    rng = np.random.default_rng(0)
    for count in (2, 4, 6, 16, 64, 4096):
        yield np.zeros(count, "u1")
        for _ in range(25):
            yield rng.integers(0, 256, count, "u1")
            yield rng.normal(100, 10, count).astype("u1")
            yield rng.integers(7, 14, count, "u1")
            for dtype in ("i2", "i4", "i8"):
                yield rng.integers(-3, 100, count, dtype)
            for dtype in ("f4", "f8"):
                yield rng.standard_normal(count).astype(dtype)
    for hundredths in range(200):
        yield np.full(64, hundredths / 100, "f4")
    yield np.array([32, 55, 10, 80], "u1")
    # The first bytes of gzip, and byte-order marks.
    for first in (0x8B1F, 0xFEFF, 0xFFFE):
        for dtype in ("u2", "u4"):
            yield np.arange(first, first + 64).astype(dtype)


def test_ordinary_records_are_never_refused(folder, transform_file):
    """`send` opens them all in one process."""
    paths = []
    for index, values in enumerate(ordinary_records()):
        paths.append(folder / f"{index}.bin")
        values.tofile(paths[-1])
    source = "void transform(const short *in, short *out) { *out = *in; }"
    with zmq.Context() as context, context.socket(zmq.PULL) as sink:
        sink.rcvhwm = 0
        sink.bind(f"ipc://{folder}/sink")
        settings = ["--set", transform_file(source), f"--endpoint=ipc://{folder}/sink"]
        result = run("send", *settings, *paths)
    assert result.returncode == 0, result.stderr
    assert f"sent {sum(path.stat().st_size for path in paths) // 2} records" in result.stderr


@pytest.mark.parametrize("extension", ["arrow", "Feather", "duckdb", "wav"])
def test_an_output_name_that_promises_another_format(copy, extension):
    name = f"records.{extension}"
    assert "not supported" in copy(PAIR, SAMPLES, "in.bin", out=name, fails=True)
    stored = copy(PAIR, SAMPLES, "in.bin", "--output-format=raw", out=name).read_bytes()
    assert copy(PAIR, stored, name, out="out.bin").read_bytes() == SAMPLES


@pytest.fixture
def table(folder, transform_file):
    """Fills a field of Params from a file, and runs a transform that gives Params back."""

    def load(field, name, content):
        (folder / name).write_bytes(content)
        source = f"struct p {{ {field}; }};\n"
        source += "void transform(const char *in, struct p *out, const struct p *p) { *out = *p; }"
        settings = [transform_file(source), f"params.t=@{folder / name}", "engine.backend=cpu"]
        return run(
            "run", *(f"--set={item}" for item in settings), "-", "-", input=b"\0", text=False
        )

    return load


@pytest.mark.parametrize(
    ("name", "content"), [("t.csv", b"0.25,0.5"), ("t.txt", b"0.1 0.25"), ("t", b"0.1\n0.2\n")]
)
def test_text_is_not_taken_for_a_table(table, name, content):
    assert b"the file is text" in table("float t[2]", name, content).stderr
    assert table("char t[8]", name, content).stdout == content
    assert table("float t[2]", "t.raw", content).stdout == content


def test_a_table_of_doubles_is_rounded(table):
    values = np.array([0.1, 1e-60, -np.pi, np.nan])
    assert table("float t[4]", "t.npy", npy(values)).stdout == values.astype("f4").tobytes()


def test_a_structured_table_fills_structs_by_name(table):
    field = "struct { short id; float at[2]; char name[4]; union { int n; float v; }; } t[2][2]"
    own = np.dtype([("id", "i2"), ("at", "f4", 2), ("name", "S4"), ("v", "f4")], align=True)
    saved = [("name", "U9"), ("other", "u1"), ("v", "f8"), ("at", ">f8", 2), ("id", "i8")]
    expected, array = np.zeros((2, 2), own), np.zeros((2, 2), saved, order="F")
    for each in (expected, array):
        each["id"] = each["v"] = [[1, 2], [3, 4]]
        each["at"] = np.arange(8).reshape(2, 2, 2) / 10
        each["name"] = [["a", "bb"], ["", "dddd"]]
    result = np.frombuffer(table(field, "t.npy", npy(array)).stdout, own)
    assert np.array_equal(result, expected.ravel())
    assert b"has no field at[0]" in table(field, "t.npy", npy(array[["name", "id"]])).stderr
    array["id"][1, 0] = 2**15
    assert b"id: element 2 is 32768" in table(field, "t.npy", npy(array)).stderr


def test_a_complex_table_fills_pairs(table):
    values = np.array([1 + 2j, 3 - 0.1j])
    result = table("struct { float re, im; } t[2]", "t.npy", npy(values))
    assert result.stdout == values.astype("c8").tobytes()
