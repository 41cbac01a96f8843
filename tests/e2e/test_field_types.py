"""Complex and big-endian fields, in all that reads or writes values."""

import json

import numpy as np
import pytest

import structpipe
from file_fixtures import copy_fixture as copy_fixture
from file_fixtures import npy
from harness import run
from python_fixtures import ROUTER

HEAD = "#include <complex.h>\n#include <endian.h>\n#include <linux/types.h>\n"
FIELDS = """typedef __be16 port_t; typedef const __be64 pair[2];
    struct __attribute__((packed)) r {
        uint8_t tag; port_t port; __be32 words[2]; __be64 stamp; __le32 little;
        float complex z; double complex w[2];
    };"""
R = HEAD + FIELDS
OWN = np.dtype(
    [
        *[("tag", "u1"), ("port", ">u2"), ("words", ">u4", 2), ("stamp", ">u8")],
        *[("little", "<u4"), ("z", "<c8"), ("w", "<c16", 2)],
    ]
)
ROW = (7, 8080, (1, 2**32 - 2), 2**63 + 5, 258, 1.5 - 2j, (0.1 + 3j, -4 - 0.5j))
RECORD = np.array([ROW], OWN)
CSV = (
    "tag,port,words[0],words[1],stamp,little,z.re,z.im,w[0].re,w[0].im,w[1].re,w[1].im\n"
    "7,8080,1,4294967294,9223372036854775813,258,1.5,-2,0.1,3,-4,-0.5\n"
)
ECHO = "void transform(const uint8_t *in, struct r *out, const struct r *p) { *out = *p; }"


def describe(transform_file, source, *options):
    done = run("describe", "--set", transform_file(source), *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--json" in options else done.stdout


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_describe_gives_kinds_and_dtypes(transform_file, compiler):
    source = R + "void transform(const struct r *in, float complex *out, const pair *p) {}"
    layouts = describe(transform_file, source, "--json", f"--set=transform.compiler={compiler}")
    assert structpipe.to_dtype(layouts["input"]["dtype"]) == OWN
    fields = layouts["input"]["fields"]
    assert [f["name"] for f in fields if f.get("big_endian")] == ["port", "words", "stamp"]
    assert [(f["type"], f["kind"]) for f in fields[-2:]] == [
        ("float complex", "complex"),
        ("double complex[2]", "complex"),
    ]
    assert (layouts["output"]["dtype"], layouts["output"]["fields"]) == ("<c8", [])
    assert layouts["params"]["dtype"] == "(2,)>u8"


def test_describe_shows_values(transform_file):
    text = describe(transform_file, R + ECHO, "--set=params.port=80", "--set=params.z=1,-2")
    rows = [" ".join(line.split()) for line in text.splitlines()]
    assert "1 2 port port_t, big-endian 80" in rows
    assert "23 8 z float complex 1-2i" in rows


def test_a_bit_field_has_no_byte_order(copy):
    struct = HEAD + "struct r { __be16 low : 4, high : 12; };"
    assert copy(struct, "low,high\n1,2\n", "in.csv", out="out.raw").read_bytes() == b"\x21\0"


def test_the_fingerprint_is_that_of_plain_integers_and_floats(transform_file):
    found = [
        describe(
            transform_file,
            f"{HEAD}struct r {{ {fields} }}; void transform(const struct r *in, int *out) {{}}",
            "--json",
        )["input"]["fingerprint"]
        for fields in ("__be32 n; float complex z[3];", "uint32_t n; float z[6];")
    ]
    assert found[0] == found[1]


def test_csv_holds_values(copy):
    assert copy(R, CSV, "in.csv", out="out.raw").read_bytes() == RECORD.tobytes()
    assert copy(R, RECORD.tobytes(), "in.raw", out="out.csv").read_text() == CSV
    wide = CSV.replace("8080", "65536")
    assert "port holds whole numbers from 0 to 65535" in copy(
        R, wide, "in.csv", out="no.raw", fails=True
    )


def test_text_holds_values(copy):
    path = copy(R, RECORD.tobytes(), "in.raw", "--output-format=text", out="out")
    assert path.read_text() == (
        "tag=7 port=8080 words=[1 4294967294] stamp=9223372036854775813 little=258 "
        "z=1.5-2i w=[0.1+3i -4-0.5i]\n"
    )


@pytest.mark.parametrize("order", ["|", "<", ">"])
def test_npy_holds_values_in_any_byte_order(copy, order):
    result = np.load(copy(R, npy(RECORD.astype(OWN.newbyteorder(order))), "in.npy"))
    assert result.dtype == OWN
    assert result.tobytes() == RECORD.tobytes()


@pytest.mark.parametrize("dtype", ["<u4", ">u4", "i8"])
def test_a_plain_array_fills_big_endian_fields(copy, dtype):
    values = np.arange(6).reshape(3, 2)
    path = copy(HEAD + "struct r { __be32 a, b; };", npy(values.astype(dtype)), "in.npy")
    assert np.load(path).tobytes() == values.astype(">u4").tobytes()


@pytest.mark.parametrize("saved", ["<c8", "<c16", ">c8"])
@pytest.mark.parametrize(("declarator", "shape"), [("z", (6,)), ("z[3]", (2, 3))])
def test_a_record_may_be_complex_numbers_alone(folder, transform_file, saved, declarator, shape):
    override = transform_file(f"""{HEAD} typedef float complex {declarator};
        void transform(const z *in, z *out) {{ memcpy(out, in, sizeof(z)); }}""")
    values = (np.arange(6) * (1 - 0.5j)).reshape(shape)
    np.save(folder / "in.npy", values.astype(saved))
    for files in [("in.npy", "out.csv"), ("out.csv", "out.npy")]:
        done = run("run", "--set", override, "--set=engine.backend=cpu", *files, cwd=folder)
        assert done.returncode == 0, done.stderr
    header = "re,im\n" if declarator == "z" else "value[0].re,value[0].im,value[1].re"
    assert (folder / "out.csv").read_text().startswith(header)
    result = np.load(folder / "out.npy")
    assert result.dtype == "<c8"
    assert np.array_equal(result, values)


def echo_params(transform_file, *lines):
    settings = [transform_file(R + ECHO), "engine.backend=cpu", *(f"params.{x}" for x in lines)]
    return run("run", *(f"--set={s}" for s in settings), "-", "-", input=b"\0", text=False)


def test_params_take_values(transform_file):
    integers = ["tag=7", "port=8080", "words=1,0xfffffffe", f"stamp={2**63 + 5}", "little=258"]
    done = echo_params(transform_file, *integers, "z=1.5,-2", "w=0.1,3,-4,9", "w[1].im=-0.5")
    assert done.stdout == RECORD.tobytes(), done.stderr
    assert b"then its imaginary part" in echo_params(transform_file, "z=1+2i").stderr


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("words", np.array([1, 258], "<u4")),
        ("words", np.array([1, 258], ">u4")),
        ("w", np.array([1 + 2j, -0.5j], "c8")),
        ("w", np.array([0.25, -3])),
        ("z", np.array(0.1 + 0.2j)),
    ],
)
def test_params_take_tables(folder, transform_file, name, values):
    np.save(folder / "t.npy", values)
    before = ["w=9,9,9,9"] if name == "w" else []
    done = echo_params(transform_file, *before, f"{name}=@{folder}/t.npy")
    expected = np.zeros(1, OWN)
    expected[name] = values
    assert done.stdout == expected.tobytes(), done.stderr


def test_made_up_records_have_small_values(transform_file):
    source = (
        R
        + """void transform(const struct r *in, int *out) {
        assert(be16toh(in->port) - 1u < 100 && be64toh(in->stamp) - 1 < 100);
        float parts[2];
        memcpy(parts, (const char *)in + offsetof(struct r, z), sizeof(parts));
        assert(parts[0] >= 0.5 && parts[1] >= 0.5); }"""
    )
    done = run("check", "--set", transform_file(source), "--set=engine.backend=cpu")
    assert done.returncode == 0, done.stderr


MIX = """struct in { __be32 n; float complex z; }; struct out { __be16 n; double complex z; };
    struct params { __be16 step; float complex shift[2]; };
    void transform(const struct in *in, struct out *out, const struct params *p)
    { out->n = htobe16(be32toh(in->n) + be16toh(p->step)); out->z = in->z + p->shift[1]; }"""


def test_the_python_client_converts_by_value(serve, transform_file):
    daemon = serve(ROUTER, transform_file(HEAD + MIX))
    records = np.array([(1, 2 + 3j), (300, -1j)], [("n", "<i8"), ("z", "c8")])
    with structpipe.Client(daemon.inputs[0]) as client:
        assert client.transform(records, step=2, shift=[0, 1 + 0.5j]).tolist() == [
            (3, 3 + 3.5j),
            (302, 1 - 0.5j),
        ]
        assert client.transform(records, shift=[1, 2])["z"].tolist() == [4 + 3j, 2 - 1j]
        with pytest.raises(structpipe.LayoutError, match="'z' is complex128"):
            client.transform(records.astype([("n", "i8"), ("z", "c16")]))


def test_the_python_client_takes_a_plain_complex_array(serve, transform_file):
    source = "void transform(const float complex *in, float complex *out) { *out = -*in; }"
    daemon = serve(ROUTER, transform_file(HEAD + source))
    values = np.array([1 + 2j, -3j], "c8")
    with structpipe.Client(daemon.inputs[0]) as client:
        assert client.transform(values).tolist() == [-1 - 2j, 3j]
        with pytest.raises(structpipe.LayoutError, match="use view for pairs"):
            client.transform(np.ones((2, 2), "f4"))


@pytest.mark.parametrize(("order", "sent"), [(">", 258), ("<", 0x0201_0000)])
def test_a_producer_may_send_values_or_swapped_bytes(start, transform_file, order, sent):
    daemon = start(transform_file(HEAD + MIX), "output.socket=push")
    ours = np.dtype([("n", f"{order}u4"), ("z", "c8")])
    theirs = np.dtype([("n", ">u2"), ("z", "c16")], align=True)
    with structpipe.Producer(daemon.inputs[0], ours, fingerprint=True) as producer:
        producer.send(np.array([(sent, 1j)], ours))
    with structpipe.Consumer(daemon.outputs[0][1], theirs, socket="pull", timeout=60) as consumer:
        assert consumer.receive().records.tolist() == [(258, 1j)]
