"""The formats, through `structpipe run` with a transform that copies its input."""

import csv
import io

import numpy as np
import pytest

from harness import run

COPY = "void transform(const struct r *in, struct r *out) { *out = *in; }"
POINT = "struct r { double position[3]; };"
MIXED = """enum mode { IDLE, BUSY };
struct r { int8_t small; double x; struct { float a[2]; uint64_t big; } inner;
           bool ok; enum mode mode; char name[10]; };"""
INNER = np.dtype([("a", "<f4", 2), ("big", "<u8")], align=True)
MIXED_DTYPE = np.dtype(
    [
        ("small", "i1"),
        ("x", "<f8"),
        ("inner", INNER),
        ("ok", "?"),
        ("mode", "<u4"),
        ("name", "S10"),
    ],
    align=True,
)
MIXED_HEADER = "small,x,inner.a[0],inner.a[1],inner.big,ok,mode,name"
CLEAN = "position[0],position[1],position[2]\n1.5,-2,3\n4,5.25,6000\n"
POINTS = [[1.5, -2, 3], [4, 5.25, 6000]]


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.fixture
def copy(folder, transform_file):
    """Returns the output's path, or with fails=True the message."""

    def convert(struct, content, name, *options, out="out.npy", fails=False):
        source = f"#include <stdint.h>\n#include <stdbool.h>\n{struct}\n{COPY}\n"
        content = content.encode() if isinstance(content, str) else content
        if name != "-":
            name = folder / name
            name.write_bytes(content)
        settings = ["--set", transform_file(source), "--set", "engine.backend=cpu"]
        result = run("run", *settings, name, folder / out, *options, input=content, text=False)
        assert result.returncode == (2 if fails else 0), result.stderr
        assert (folder / out).exists() != fails
        return result.stderr.decode() if fails else folder / out

    return convert


def mixed(count=200):
    rng = np.random.default_rng(1)
    records = np.zeros(count, MIXED_DTYPE)
    records["small"] = rng.integers(-128, 128, count)
    records["x"] = rng.standard_normal(count) * 10.0 ** rng.integers(-300, 300, count)
    records["x"][:5] = [np.inf, -0.0, 5e-324, np.finfo(float).max, 1.234]
    records["inner"]["a"] = rng.standard_normal((count, 2))
    records["inner"]["big"] = rng.integers(2**63, 2**64, count, np.uint64)
    records["ok"] = rng.integers(0, 2, count)
    records["mode"] = rng.integers(0, 2, count)
    names = [b"=1+1", b"'=x", b'a "b", c', b"two\nlines", b" pad ", b"", b"0123456789", b"007"]
    records["name"] = np.resize(names, count)
    return records


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "carriage returns, none at the end": CLEAN.replace("\n", "\r").strip(),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "savetxt": "# x y z\n 1.5e+00  -2 3\n4 5.25 6e3\n",
    "title and blanks": 'Run 7, 5" disk\n,,\n\n' + CLEAN.replace("\n", "\n\n,,\n"),
    "other names": "note, Position Z (m) ,POSITION_1,position x [m],\na,3,-2,1.5,\n,6000,5.25,4,\n",
    "quoted": '"x","y","z"\n"1,5","\u22122","3"\n"4","5,25","6.000,0"\n',
    "settled by a later row": "x;y;z\n1,500;-2;3\n4;5,25;6\u00a0000\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_csv_as_people_save_it(copy, form):
    assert np.load(copy(POINT, SAVED_AS[form], "in.CSV"))["position"].tolist() == POINTS


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("1.5,-2,3\n4,5.25,6000\n", ["--no-header"]),
        ("9 1.5 -2 3\n9 4 5.25 6000\n", ["--no-header", "--column=position=2"]),
        ("x;y;z\n1,500;-2;3\n4;5,250;6.000\n", ["--decimal=comma"]),
        ("P X,P Y,h\n1.5,-2,3\n4,5.25,6000\n", ["--column=position[2]=h", "--column=position=p"]),
    ],
)
def test_csv_options_on_a_pipe(copy, content, options):
    result = copy(POINT, content, "-", "--input-format=csv", *options)
    assert np.load(result)["position"].tolist() == POINTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n7,8\n", "in.csv:5: the row has 2 cells"),
        (CLEAN + "7,5,8,9\n", "in.csv:4: the row has 4 cells"),
        (CLEAN + "7,,9\n", "in.csv:4: '' in column 2 (position[1]): the cell is empty"),
        (CLEAN + "7,8 m,9\n", "in.csv:4: '8 m' in column 2 (position[1]): expected a number"),
        (CLEAN + "7,1e999,9\n", "too large"),
        (CLEAN + '7,"8,9\n1,2,3\n', "in.csv:4: a quote is never closed"),
        (CLEAN + '7,"1,234",9\n', "--decimal"),
        ("x;y;z\n1.234;2;3\n", "in.csv:2: '1.234'"),
        ("x;y;z\n1,5;2.5;3\n", "the decimal mark of this file is ','"),
        ("Title\nx,y,w\n1,2,3\n", "in.csv:2: no column for position[2]"),
        ("x (m),x (km),y,z\n1,2,3,4\n", "could both be x"),
        ("1,2,3\n4,5,6\n", "--no-header"),
        ("", "no header"),
        (CLEAN.encode("utf-16")[:-1], "cut short"),
    ],
)
def test_bad_csv_names_the_line_and_the_cause(copy, content, message):
    assert message in copy(POINT, content, "in.csv", fails=True)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("128,0,0,0,0,true,IDLE,a", "small holds whole numbers from -128 to 127"),
        ("1.5,0,0,0,0,true,IDLE,a", "small holds whole numbers"),
        ("0,0,1e39,0,0,true,IDLE,a", "(inner.a[0]): too large"),
        ("0,0,0,0,18446744073709551616,true,IDLE,a", "inner.big holds whole numbers"),
        ("0,0,0,0,0,maybe,IDLE,a", "expected true or false"),
        ("0,0,0,0,0,true,ASLEEP,a", "a name such as IDLE"),
        ("0,0,0,0,0,true,IDLE,0123456789a", "name holds 10 bytes"),
    ],
)
def test_a_value_that_does_not_fit(copy, row, message):
    assert message in copy(MIXED, f"{MIXED_HEADER}\n{row}\n", "in.csv", fails=True)


@pytest.mark.parametrize(("out", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_csv_round_trips_and_is_safe_in_a_spreadsheet(copy, out, delimiter):
    records = mixed()
    text = copy(MIXED, records.tobytes(), "in.bin", out=out).read_text()
    rows = list(csv.DictReader(io.StringIO(text), delimiter=delimiter))
    assert [float(row["x"]) for row in rows] == records["x"].tolist()
    assert [int(row["inner.big"]) for row in rows] == records["inner"]["big"].tolist()
    assert [row["mode"] for row in rows] == [["IDLE", "BUSY"][m] for m in records["mode"]]
    assert [row["name"] for row in rows[:4]] == ["'=1+1", "''=x", 'a "b", c', "two\nlines"]
    assert copy(MIXED, text, "in.csv", out="back.bin").read_bytes() == records.tobytes()


def test_long_utf16_csv_crosses_blocks(copy):
    rows = "".join(f"{i},\U0001f600,{i}.5,-{i}\r\n" for i in range(40_000))
    result = np.load(copy(POINT, f"x,note,y,z\r\n{rows}".encode("utf-16"), "in.csv"))
    assert result["position"].tolist() == [[i, i + 0.5, -i] for i in range(40_000)]


def test_sensor_log_against_pythons_csv(copy, data_file):
    path = data_file("xio-sensor_data.csv")
    struct = "struct r { double time, gyro[3], accelerometer[3], magnetometer[3]; };"
    result = copy(struct, path.read_bytes(), "in.csv", "--column=gyro=Gyroscope", out="out.bin")
    with path.open(newline="") as file:
        expected = [[float(cell) for cell in row] for row in list(csv.reader(file))[1:]]
    assert len(expected) > 10_000
    assert result.read_bytes() == np.array(expected).tobytes()


def test_npy_output_has_the_structs_dtype(copy):
    result = np.load(copy(MIXED, mixed().tobytes(), "in.bin"))
    assert result.dtype == MIXED_DTYPE
    assert np.array_equal(result, mixed())


@pytest.mark.parametrize("name", ["in.npy", "-"])
def test_npy_fields_are_matched_by_name(copy, name):
    records = mixed()
    inner = [("big", ">u8"), ("a", ">f8", 2)]
    fields = [("name", "U12"), ("when", "M8[s]"), ("inner", inner), ("x", ">f8")]
    other = np.zeros(len(records), [*fields, ("mode", "i2"), ("ok", "?"), ("small", "i8")])
    for field in ("name", "x", "mode", "ok", "small"):
        other[field] = records[field]
    for field in ("a", "big"):
        other["inner"][field] = records["inner"][field]
    other["name"][0] = "é€😀"
    records["name"][0] = "é€😀".encode()
    assert copy(MIXED, npy(other), name, out="out.bin").read_bytes() == records.tobytes()


@pytest.mark.parametrize(
    ("dtype", "order"), [("<f8", "C"), (">f4", "C"), ("<f8", "F"), ("f2", "F")]
)
def test_plain_npy(copy, dtype, order):
    content = npy(np.array(POINTS, dtype, order=order))
    assert np.load(copy(POINT, content, "in.npy"))["position"].tolist() == POINTS


def test_bit_fields_and_unions_survive_npy_and_csv(copy):
    struct = "struct r { uint8_t a : 3, b : 5; union { uint8_t low; uint16_t all; }; };"
    raw = bytes([0b10101_011, 0, 1, 2])
    saved = copy(struct, raw, "in.bin")
    assert np.load(saved)["all"].tolist() == [513]
    assert (
        copy(struct, saved.read_bytes(), "in.npy", out="o.csv").read_text() == "a,b,all\n3,21,513\n"
    )


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (npy(np.array([[1, 2, 3], [4, 2**53 + 1, 6]])), "in.npy", "index 1: 9007199254740993"),
        (npy(np.zeros((2, 4))), "in.npy", "a record has 3 values, but a row of the array has 4"),
        (npy(np.zeros(2, [("velocity", "f8", 3)])), "in.npy", "no column for position[0]"),
        (npy(np.zeros((2, 3), complex)), "in.npy", "position[0] needs integers or floats"),
        (npy(np.zeros((2, 3), object)), "in.npy", "Python objects"),
        (npy(np.zeros((2, 3)))[:-1], "in.npy", "1 of the 2 records"),
        (npy(np.zeros((2, 3)))[:-24], "-", "1 of the 2 records"),
        (npy(np.zeros((2, 3))) * 2, "-", "goes on after"),
        (npy(np.zeros((2, 3), order="F")), "-", "Fortran order"),
        (bytes(50), "in.bin", "24-byte records: 2 bytes are left after 2"),
        (bytes(50), "-", "24-byte records: 2 bytes are left after 2"),
        ("x,y,z\n1.5,2.5,3.5\n1,2,3\n", "in.dat", "--input-format csv"),
        (bytes(48), "in.xlsx", "not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(copy, content, name, message):
    assert message in copy(POINT, content, name, fails=True)


def test_a_field_can_be_left_zero_but_not_misspelt(copy):
    content = "x,y\n1,2\n"
    message = copy(POINT, content, "in.csv", "--column=positon[2]=", fails=True)
    assert "no field positon[2]" in message
    result = copy(POINT, content, "in.csv", "--column=position[2]=")
    assert np.load(result)["position"].tolist() == [[1, 2, 0]]


def test_check_reads_the_same_formats(folder):
    (folder / "in.txt").write_text("1,5;2;3\n4;5;6\n")
    result = run(
        "check", "--set=transform.name=affine", "--input", folder / "in.txt", "--no-header"
    )
    assert result.returncode == 0, result.stderr
    assert "2 records from" in result.stdout


def test_settings_pasted_from_a_web_page(folder):
    (folder / "a.conf").write_text("[transform]\n name = clip  # note\n".replace(" ", "\u00a0"))
    assert "transform: clip" in run("describe", "-c", folder / "a.conf").stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{POINT}\n{COPY}".encode("utf-16"), "t.c is UTF-16 or binary; save it as UTF-8"),
        (f"{POINT}\n\u00a0{COPY}".encode(), "t.c:2 has a no-break space"),
    ],
    ids=["utf-16", "no-break space"],
)
def test_a_transform_in_a_form_that_c_refuses(folder, content, message):
    (folder / "t.c").write_bytes(content)
    result = run("describe", f"--set=transform.file={folder}/t.c")
    assert result.returncode == 2
    assert message in result.stderr
