"""The formats, through `structpipe run` with a transform that copies its input."""

import csv
import io

import numpy as np
import pytest

from file_fixtures import COPY, npy
from file_fixtures import copy_fixture as copy_fixture
from harness import run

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
    "comments": CLEAN.replace("\n", '\n# 1,2,3\n#\n# 5" disk\n#end\n'),
    "thousands after a point": 'x,y,z\n1.5,-2,3\n4,5.25,"6,000"\n',
    "thousands after a comma": "x;y;z\n1,5;-2;3\n4;5,25;6.000\n",
    "full-width brackets": "x\uff08m\uff09,y,z\n1.5,-2,3\n4,5.25,6000\n",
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
        ('log\nx,y,z\n"m",5",m\n\n,,\n1.5,-2,3\n4,5.25,6000\n', ["--skip-rows=2"]),
        ("a b c\n1.5,-2,3\n4,5.25,6000\n", ["--no-header", "--skip-rows=1"]),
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
        ('x,y,z\n7,"1,234",9\n', "--decimal"),
        ('x,y,z\n1.234,"1,234",9\n', "--decimal"),
        (CLEAN + "7,NA,9\n", "the value is missing; give --missing nan"),
        (CLEAN + "#N/A,8,9\n", "in.csv:4: '#N/A' in column 1"),
        ("x,y,z\nm,m,m\n1,2,3\n", "give --skip-rows 1"),
        ("x,y,z\n# units\n\n,,\nm,m,m\n1,2,3\n", "give --skip-rows 3"),
        (CLEAN + "#7,8,9\n", "in.csv:4: '#7' in column 1"),
        ("x;y;z\n1.234;2;3\n", "in.csv:2: '1.234'"),
        ("x;y;z\n1,5;2.5;3\n", "the decimal mark of this file is ','"),
        ("Title\nx,y,w\n1,2,3\n", "in.csv:2: no column for position[2]"),
        ("x,y,Höhe\x1b\n1,2,3\n", r"'x', 'y', 'Höhe\x1b'"),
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


@pytest.mark.parametrize("word", ["", '""', "NA", "null", "NULL", "#N/A", r"\N"])
def test_missing_floats(copy, word):
    content = f"x,y,z\n1,{word},3\n\n{word},{word},{word}\n4,5,6\n"
    result = np.load(copy(POINT, content, "in.csv", "--missing=nan"))["position"]
    np.testing.assert_array_equal(result, [[1, np.nan, 3], [np.nan] * 3, [4, 5, 6]])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
def test_a_blank_line_is_the_missing_value_of_a_lone_column(copy, end):
    content = "v\n1\n\n3\n" if end != "\r\r\n" else 'v\n1\n""\n3\n'
    result = copy("struct r { float v; };", content.replace("\n", end), "in.csv", "--missing=nan")
    np.testing.assert_array_equal(np.load(result)["v"], [1, np.nan, 3])


def test_an_integer_is_never_missing(copy):
    struct = "struct r { int n; float v; };"
    message = copy(struct, "n,v\nNA,1\n", "in.csv", "--missing=nan", fails=True)
    assert "only a float field can hold NaN" in message


@pytest.mark.parametrize("command", [["run", "-", "/dev/null"], ["check", "--input=-"]])
def test_skipped_rows_of_empty_cells_are_counted(command):
    options = ["--set=transform.name=affine", "--input-format=csv", "--no-header"]
    result = run(*command, *options, input='1,2,3\n,,\n\n"","",""\n4,5,6\n')
    assert result.returncode == 0
    assert "2 records" in result.stderr
    assert "; skipped 2 rows of empty cells" in result.stderr


def test_send_counts_the_empty_rows_of_all_its_files(folder, serve):
    daemon = serve("transform.name=affine")
    (folder / "in.csv").write_text("units\n1,2,3\n,,\n")
    files = [folder / "in.csv"] * 2
    result = run("send", *daemon.arguments, "--no-header", "--skip-rows=1", *files)
    assert "sent 2 records" in result.stderr
    assert "; skipped 2 rows of empty cells" in result.stderr


@pytest.mark.parametrize(
    ("option", "message"),
    [("--missing=zero", "expected nan"), ("--skip-rows=1", "--skip-rows is for CSV")],
)
def test_an_option_that_cannot_be_followed(copy, option, message):
    assert message in copy(POINT, bytes(24), "in.bin", option, fails=True)


def test_text_that_looks_like_a_comment_or_holds_line_ends(copy):
    names = ["# 7", "#ff0000", "#", "a\r\nb", "a\rb\n\r\n# c"]
    file = io.StringIO()
    csv.writer(file).writerows([["name", "n"], *zip(names, range(5), strict=True)])
    content = file.getvalue() + "# the end\r\n"
    result = np.load(copy("struct r { char name[12]; int n; };", content, "in.csv"))
    assert result.tolist() == [(name.encode(), n) for n, name in enumerate(names)]


def test_tiny_floats_and_short_bools(copy):
    rows = [("1e-50", "t"), ("-1e-45", "f"), ("1e-400", "Y")]
    content = "p,ok\n" + "".join(f"{p},{ok}\n" for p, ok in rows)
    result = np.load(copy("struct r { float p; bool ok; };", content, "in.csv"))
    assert result.tolist() == [(np.float32(p), ok != "f") for p, ok in rows]


def test_a_lone_char_is_a_letter_or_a_number(copy):
    struct = "struct r { char side; };"
    assert "declare the field as an array" in copy(struct, "side\n1\nB\n", "in.csv", fails=True)
    for content, name, expected in [
        ("side\nB\n1\n-\n", "in.csv", b"B1-"),
        ('side\n" "\nB\n" "\n"\t"\n', "in.csv", b" B \t"),
        ("side\n1\n66\n", "in.csv", b"\1B"),
        (npy(np.array([("B",), ("1",)], [("side", "S1")])), "in.npy", b"B1"),
        (npy(np.array(["B", "1"])), "in.npy", b"B1"),
    ]:
        assert copy(struct, content, name, out="out.bin").read_bytes() == expected


CLOUD = """struct r { union { float data[4]; struct { float x, y, z; }; };
                      union { uint32_t rgba; struct { uint8_t b, g; } c; }; };"""


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("z,y,x,c.b,c.g\n3,2,1,1,2\n", []),
        ("x,data[0],data[1],data[2],data[3],rgba\n9,1,2,3,0,513\n", []),
        ("east,y,z,rgba,c.b,green\n1,2,3,9,1,2\n", ["--column=x=east", "--column=c.g=green"]),
        (npy(np.rec.fromrecords([(1, 2, 3, 513)], names="x,y,z,rgba")), ["--input-format=npy"]),
    ],
    ids=["smaller", "largest", "mapped", "npy"],
)
def test_a_union_is_read_into_the_member_that_the_file_has(copy, content, options):
    result = np.load(copy(CLOUD, content, "in.csv", *options))
    assert (result["data"].tolist(), result["rgba"].tolist()) == ([[1, 2, 3, 0]], [513])


def test_an_incomplete_member_is_the_one_reported(copy):
    assert "no column for z" in copy(CLOUD, "x,y,rgba\n1,2,3\n", "in.csv", fails=True)


@pytest.mark.parametrize(("name", "options"), [("a+b", []), ("bits", ["--column=a+b=bits"])])
def test_bit_fields_are_read_as_describe_names_them(copy, name, options):
    struct = "struct r { uint8_t a : 3, b : 5; uint32_t c : 4, d : 20; };"
    records = np.array([([0x21, 0x43, 0x65], 0b01011_010)], [("c+d", "u1", 3), (name, "i4")])
    result = copy(struct, npy(records), "in.npy", *options, out="out.csv")
    assert result.read_text() == f"a,b,c,d\n2,11,1,{0x65432}\n"


SIGNAL = np.array([[1 + 2j, 3 - 4j], [5j, 6]])


@pytest.mark.parametrize(
    ("struct", "array"),
    [
        ("float re, im;", SIGNAL.ravel().astype("c8")),
        ("struct { float i, q; } s[2];", np.asfortranarray(SIGNAL)),
        ("struct { float re, im; } z[2];", SIGNAL.view([("z", "c16", 2)])),
        ("struct { float real, imag; } z;", SIGNAL.astype(">c8").view([("z", ">c8")])),
        ("float z[2];", SIGNAL.view([("z", "c16")])),
    ],
)
def test_complex_numbers_fill_pairs_of_floats(copy, struct, array):
    result = copy(f"struct r {{ {struct} }};", npy(array), "in.npy", out="out.bin")
    assert result.read_bytes() == SIGNAL.astype("c8").tobytes()


def test_times_fill_integers(copy):
    content = npy(np.array([("1970-01-02", -5)], [("at", "M8[ms]"), ("took", ">m8[s]")]))
    assert "dtype M8" in copy("struct r { double at; };", content, "in.npy", fails=True)
    result = copy("struct r { int64_t at; int16_t took; };", content, "in.npy")
    assert np.load(result).tolist() == [(86_400_000, -5)]


@pytest.mark.parametrize(
    "struct", ["float m[2][4];", "float a[4], b[4];", "struct { float w, x, y, z; } q[2];"]
)
def test_axes_in_another_order_are_refused(copy, struct):
    struct = f"struct r {{ {struct} }};"
    values = np.arange(24, dtype="f4")
    message = copy(struct, npy(values.reshape(3, 4, 2)), "in.npy", fails=True)
    assert "last axes are (4, 2), but a record has the shape (2, 4)" in message
    for shape in [(3, 2, 4), (3, 8), (3, 2, 1, 4)]:
        result = copy(struct, npy(values.reshape(shape)), "in.npy", out="out.bin")
        assert result.read_bytes() == values.tobytes()


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
@pytest.mark.parametrize("name", ["µ", "温度"])
def test_npy_names_beyond_ascii(copy, name):
    content = npy(np.array([(7,)], [(name, "i2")]))
    assert np.load(copy(f"struct r {{ int {name}; }};", content, "in.npy"))[name] == [7]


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
