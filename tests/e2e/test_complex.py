"""<complex.h> in a transform: its operators, its functions and where its types may stand."""

import ctypes
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from harness import run
from random_complex import RESULTS, make_records, make_source

SEEDS = int(os.environ.get("STRUCTPIPE_CODE_SEEDS", "2"))
HEAD = "#include <complex.h>\n#include <math.h>\n#include <stdint.h>\n"


@pytest.fixture(params=["gcc", "clang"])
def compiler(request):
    if shutil.which(request.param) is None:
        pytest.skip(f"{request.param} is not installed")
    return f"transform.compiler={request.param}"


def apply(records, dtype, *settings):
    options = (f"--set={each}" for each in settings)
    done = run("run", *options, "-", "-", "--input-format=raw", input=records.tobytes(), text=False)
    assert done.returncode == 0, done.stderr.decode()
    assert b"differ" not in done.stderr
    return np.frombuffer(done.stdout, dtype)


def assert_same_bits(found, expected):
    """But for which NaN."""
    parts = [np.ascontiguousarray(each).view(each.real.dtype) for each in (found, expected)]
    np.testing.assert_array_equal(*parts)
    np.testing.assert_array_equal(*(np.signbit(each) & ~np.isnan(each) for each in parts))


def assert_compiles_for_the_gpu(*settings):
    done = run("check", *(f"--set={each}" for each in settings))
    assert "GPU build  compiles" in done.stdout, done.stderr


LOOP = """void run(const struct input *in, struct output *out, int count)
{ for (int n = 0; n < count; n++) transform(in + n, out + n); }"""


def plain_loop(folder, source, records):
    """By GCC, unoptimised, with the system's own <complex.h>."""
    (folder / "loop.c").write_text(source + LOOP)
    flags = "-O0 -w -fcx-fortran-rules -ffp-contract=off -shared -fPIC"
    subprocess.run(["gcc", *flags.split(), "loop.c", "-o", "loop.so"], cwd=folder, check=True)
    results = ctypes.create_string_buffer(len(records) * RESULTS * 16)
    ctypes.CDLL(str(folder / "loop.so")).run(records.tobytes(), results, len(records))
    return np.frombuffer(results.raw, "c16")


def assert_same_results(source, found, expected):
    """GCC rewrites z / -w, z / 1 and I - integer, which shows in zeros and infinities."""
    lines = [line for line in source.splitlines() if "out->v" in line]
    rewritten = np.array(["/" in line or "I - (in->tag)" in line for line in lines])
    found, expected = found.reshape(-1, RESULTS), expected.reshape(-1, RESULTS)
    assert_same_bits(found[:, ~rewritten], expected[:, ~rewritten])
    assert_same_where_finite(found, expected)


def assert_same_where_finite(found, expected):
    finite = np.isfinite(found) & np.isfinite(expected)
    assert finite.mean() > 0.5
    np.testing.assert_array_equal(found[finite], expected[finite])


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_arithmetic_matches_a_plain_loop(folder, transform_file, backend, compiler, seed):
    source, records = make_source(seed), make_records(seed, 300)
    found = apply(records, "c16", transform_file(source), compiler, f"engine.backend={backend}")
    expected = plain_loop(folder, source, records)
    if compiler.endswith("gcc"):
        assert_same_results(source, found, expected)
    else:  # Clang makes an integer operand complex, which shows in zeros and infinities.
        assert_same_where_finite(found, expected)


SPECIALS = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-42, 1e38]


@pytest.mark.gpu
@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_gpu_has_the_same_zeros_and_infinities(transform_file, compiler, seed):
    source, records = make_source(seed), make_records(seed, 2000, SPECIALS)
    settings = transform_file(source), compiler, "engine.verify=false"
    both = (apply(records, "c16", *settings, f"engine.backend={each}") for each in ("cuda", "cpu"))
    assert_same_results(source, *both)


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_arithmetic_compiles_for_the_gpu(transform_file, compiler, seed):
    assert_compiles_for_the_gpu(transform_file(make_source(seed)), compiler)


def from_parts(re, im):
    return np.stack([re, im], -1).view(np.result_type(re, "c8"))[..., 0]


PRECISIONS = {"float": ("c8", "f"), "double": ("c16", "")}


@pytest.mark.parametrize("real", PRECISIONS)
def test_the_product_is_plain_and_the_quotient_is_smiths(transform_file, backend, compiler, real):
    source = f"""{HEAD} typedef {real} complex pair[2];
        void transform(const pair *in, pair *out)
        {{ (*out)[0] = (*in)[0] * (*in)[1]; (*out)[1] = (*in)[0] / (*in)[1]; }}"""
    dtype = PRECISIONS[real][0]
    rng = np.random.default_rng(0)
    parts = np.concatenate([rng.normal(size=(4, 999)), rng.choice(SPECIALS, (4, 999))], 1)
    a, b, c, d = parts.astype(np.finfo(dtype).dtype)
    records = np.stack([from_parts(a, b), from_parts(c, d)], 1)
    found = apply(records, dtype, transform_file(source), compiler, f"engine.backend={backend}")
    with np.errstate(all="ignore"):
        assert_same_bits(found[::2], from_parts(a * c - b * d, a * d + b * c))
        r, s = c / d, d / c
        steep = from_parts((a * r + b) / (c * r + d), (b * r - a) / (c * r + d))
        flat = from_parts((b * s + a) / (d * s + c), (b - a * s) / (d * s + c))
    assert_same_bits(found[1::2], np.where(abs(c) < abs(d), steep, flat))


def test_multiplication_is_vectorised_and_not_fused(folder, transform_file, compiler):
    if os.uname().machine != "x86_64":
        pytest.skip("knows only x86-64's instructions")
    source = f"""{HEAD} struct pair {{ float complex a, b; }};
        void transform(const struct pair *in, float complex *out) {{ *out += in->a * in->b; }}"""
    settings = transform_file(source), compiler, f"transform.cache={folder}/cache"
    apply(np.zeros(2, "c8"), "c8", *settings, "engine.backend=cpu")
    code = ""
    for entry in (folder / "cache").glob("?" * 64 + ".*"):
        code += subprocess.check_output(["objdump", "-d", entry], text=True)
    assert "mulps" in code
    assert not re.search("vfn?m(add|sub)", code)


def project(z):
    return np.where(np.isinf(z), from_parts(np.full(z.shape, np.inf), np.copysign(0, z.imag)), z)


EXACT = {"creal": np.real, "cimag": np.imag, "conj": np.conj, "cproj": project}
FUNCTIONS = {
    **EXACT,
    "cabs": np.abs,
    "carg": np.angle,
    **{f"c{name}": getattr(np, name) for name in ("sqrt", "exp", "log")},
    **{f"c{name}{h}": getattr(np, name + h) for name in ("sin", "cos", "tan") for h in ("", "h")},
    **{
        f"ca{name}{h}": getattr(np, f"arc{name}{h}")
        for name in ("sin", "cos", "tan")
        for h in ("", "h")
    },
}


def calls(real, names):
    suffix = PRECISIONS[real][1]
    body = "".join(f"(*out)[{k}] = {name}{suffix}(*in);\n" for k, name in enumerate(names))
    return f"""{HEAD} typedef {real} complex results[{len(names)}];
        void transform(const {real} complex *in, results *out) {{ {body} }}"""


def arguments(dtype):
    """Both sides of each axis, the points where cuts begin, the unit circle and every magnitude."""
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    eps = float(limits.eps)
    edges = [0, limits.smallest_subnormal, limits.tiny, limits.tiny**0.5, eps, 0.5, 1 - eps, 1]
    edges += [1 + eps, np.pi / 2, 2, 19, 21, 80, 1 / eps, limits.max**0.5, limits.max / 2]
    edges = np.array([*edges, limits.max], float)
    grid = from_parts(*np.meshgrid(*[np.concatenate([edges, -edges])] * 2)).ravel()
    turns = np.exp(2j * np.pi * rng.random(2000))
    sizes = 2 ** rng.uniform(limits.minexp - limits.nmant, limits.maxexp - 1, 2000)
    return np.concatenate([grid, turns, turns * sizes, turns * rng.uniform(0, 4, 2000)]).astype(
        dtype
    )


@pytest.mark.parametrize("real", PRECISIONS)
@pytest.mark.parametrize("math", ["exact", "fast"])
def test_functions_agree_with_numpy(transform_file, backend, compiler, real, math):
    dtype = PRECISIONS[real][0]
    z, limits = arguments(dtype), np.finfo(dtype)
    settings = transform_file(calls(real, FUNCTIONS)), compiler, f"engine.backend={backend}"
    options = f"transform.math={math}", "engine.verify=false"
    results = apply(z, dtype, *settings, *options).reshape(len(z), -1)
    for (name, function), found in zip(FUNCTIONS.items(), results.T, strict=True):
        with np.errstate(all="ignore"):
            expected = function(z.astype(np.clongdouble))
            held = abs(expected) < limits.max / 2
            if name.startswith(("casin", "cacos")):
                held &= abs(z) < limits.max / 2
            allowed = 0 if name in EXACT else 16 * limits.eps * (abs(expected) + limits.tiny)
            wrong = held & ~(abs(found - expected) <= allowed)
        assert held.mean() > 0.5
        assert not wrong.any(), (name, z[wrong][:3], found[wrong][:3], expected[wrong][:3])


@pytest.mark.parametrize("real", PRECISIONS)
def test_infinities_and_zeros(transform_file, backend, real):
    inf, nan, dtype = np.inf, np.nan, PRECISIONS[real][0]
    cases = [
        ("cabs", complex(-inf, nan), inf),
        ("cproj", complex(nan, -inf), complex(inf, -0.0)),
        ("csqrt", complex(-4, -0.0), complex(0, -2)),
        ("csqrt", complex(-0.0, -0.0), complex(0, -0.0)),
        ("csqrt", complex(-inf, 1), complex(0, inf)),
        ("csqrt", complex(nan, -inf), complex(inf, -inf)),
        ("cexp", complex(1e9, -0.0), complex(inf, -0.0)),
        ("cexp", complex(-inf, 0), 0),
        ("clog", 0, -inf),
        ("ccosh", -1e9, complex(inf, -0.0)),
        ("catanh", 1, inf),
    ]
    names, given, expected = zip(*cases, strict=True)
    settings = transform_file(calls(real, names)), f"engine.backend={backend}"
    found = apply(np.array(given, dtype), dtype, *settings).reshape(len(cases), -1)
    assert_same_bits(found.diagonal(), np.array(expected, dtype))


@pytest.mark.parametrize("real", PRECISIONS)
def test_powers(transform_file, backend, real):
    dtype, suffix = PRECISIONS[real]
    source = f"""{HEAD} void transform(const {real} complex (*in)[2], {real} complex *out)
        {{ *out = cpow{suffix}((*in)[0], (*in)[1]); }}"""
    pairs = np.random.default_rng(0).uniform(-2, 2, (500, 4)).view("c16").astype(dtype)
    pairs[:4] = [[0, 0], [0, 2 + 1j], [-8, 1 / 3], [complex(-8, -0.0), 0.5]]
    found = apply(pairs, dtype, transform_file(source), f"engine.backend={backend}")
    expected = [complex(z) ** complex(power) if z else float(power == 0) for z, power in pairs]
    np.testing.assert_allclose(found, expected, rtol=32 * np.finfo(dtype).eps)


@pytest.mark.gpu
@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("real", PRECISIONS)
def test_cabs_and_csqrt_have_the_same_bits_on_the_gpu(transform_file, compiler, real):
    dtype = PRECISIONS[real][0]
    settings = transform_file(calls(real, ["cabs", "csqrt"])), compiler
    z = arguments(dtype)
    assert_same_bits(
        *(apply(z, dtype, *settings, f"engine.backend={each}") for each in ("cuda", "cpu"))
    )


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize("real", PRECISIONS)
def test_the_functions_compile_for_the_gpu(transform_file, real):
    assert_compiles_for_the_gpu(transform_file(calls(real, FUNCTIONS)))


CHAIN = "".join(f"k == {k} ? {k} * I : " for k in range(40))
# Declarations, statements that set out[0] and so on from z = 3 + 4i, and their results.
MEANINGS = {
    "a mixer and a filter": (
        "enum { TAPS = 2 }; static const float tap[TAPS] = {2, 0.5};",
        """uint64_t n = 8; out[0] = z * cexp(-2 * M_PI * I * fmod(0.25 * n, 1));
        const float complex past[] = {I, z}, *now = past + 1;
        for (int k = 0; k < TAPS; k++) out[1] += tap[k] * now[-k];""",
        [3 + 4j, 6 + 8.5j],
    ),
    "packed structs": (
        """struct inner { float complex v[2]; };
        struct __attribute__((packed)) a { char c; double complex w; struct inner i; float x; };
        #pragma pack(2)
        struct b { char c; float complex z, y; };
        #pragma pack()
        struct c { char c; float complex z __attribute__((packed)); };""",
        """struct a a = {1, z, {{0, z}}, 2}; struct b b = {.z = z}; struct c c = {0};
        a.w *= I; a.i.v[1] += a.w; b.z -= 1; c.z = b.z + b.y; c.z /= 2; a.x *= z;
        out[0] = a.i.v[1]; out[1] = c.z; out[2] = a.x;
        _Static_assert(sizeof a == 37 && sizeof b == 18 && sizeof c == 9, "sizes");""",
        [-1 + 7j, 1 + 2j, 6],
    ),
    "unions and anonymous members": (
        """union u { float complex z; float part[2]; };
        struct s { union { struct { float complex a, b; }; float all[4]; }; };""",
        """union u u = {z}; struct s s; s.a = 0; s.b = z; out[0] = u.part[1];
        out[1] = s.all[2]; out[2] = ((const float *)&z)[1];""",
        [4, 3, 4],
    ),
    "tables and literals": (
        """static const double complex table[][2] = {{1, -I}, {CMPLX(2, 3) * I, 1 / (-2 * I)}};
        static const struct { int n; float complex z; } named = {.z = 1 + I};
        static const float part = 2 + I; struct box { float complex z; };""",
        """static const float complex local[3] = {I}; int k = z;
        out[0] = table[k - 2][0] + table[1][1]; out[1] = named.z + local[k - 3] + local[2];
        out[2] = (float complex){2} + (struct box){z}.z + part;""",
        [-3 + 2.5j, 1 + 2j, 7 + 4j],
    ),
    "any order of words": (
        "typedef complex float a; typedef double const _Complex b; typedef __complex__ float c;",
        """_Complex bare = z; float static complex const w = I; out[0] = bare * w;
        _Static_assert(sizeof(a) == 8 && sizeof(b) == 16 && sizeof(c) == 8, "sizes");
        _Static_assert(sizeof bare == 16 && _Alignof(a) == 4 && sizeof(I) == 8, "more");
        _Static_assert(sizeof(1 ? z : 1.0) == 16 && sizeof(z + 1L) == 8, "conversions");""",
        [-4 + 3j],
    ),
    "conversion to real and to bool": (
        "",
        """int n = z; bool b = I; n *= z; out[0] = n + b; out[1] = fabs(-z);
        for (float complex w = 2 * I; w; w -= I) out[2] += 1;""",
        [10, 3, 2],
    ),
    "bit-fields beside complex numbers": (
        "struct bits { int i : 4; uint64_t wide : 40; };",
        """struct bits b = {-2, 5}; out[0] = b.i + b.wide * I; out[1] = z ? b.i : z;""",
        [-2 + 5j, -2],
    ),
    "other conditionals keep their meaning": (
        """struct s { int v[2]; }; static void set(float complex *to) { *to = 1; }
        enum { N = 1 ? 2 : 3 };""",
        """struct s a = {{1, 2}}, b = {{3, 4}}; int row[N > 1 ? N : 1] = {5, 6};
        const int *p = !z ? NULL : z == 1 ? a.v : row; assert(p);
        z ? set(&out[0]) : set(&out[1]); out[1] = (z ? b : a).v[1] + p[1] + *(z ? "a" : "bc");
        switch ((int)z) { case 1 ? 3 : 4: out[2] = (z ? cabs : carg)(z); }""",
        [1, 107, 5],
    ),
    "a long chain": ("", f"int k = 13 * z; out[0] = {CHAIN} 0;", [39j]),
    "the file's macros stay": (
        "",
        "out[0] = F + RE;",
        [12],
    ),
}


def write(transform_file, declarations, body):
    return transform_file(
        f"#define F 5\n#define RE 7\n{HEAD}{declarations}\n"
        "void transform(const float complex *in, float complex (*all)[3])\n"
        f"{{ float complex z = *in, *out = *all; {body} }}\n"
    )


@pytest.mark.parametrize("name", MEANINGS)
def test_c_keeps_its_meaning(transform_file, backend, name):
    *code, expected = MEANINGS[name]
    settings = write(transform_file, *code), f"engine.backend={backend}"
    found = apply(np.full(67, 3 + 4j, "c8"), "c8", *settings)
    assert found.tolist() == [*expected, 0, 0][:3] * 67


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize("name", MEANINGS)
def test_each_of_those_compiles_for_the_gpu(transform_file, name):
    assert_compiles_for_the_gpu(write(transform_file, *MEANINGS[name][:2]))


ELEMENT = f"""{HEAD} struct output {{ double complex v[3]; }};
    struct __attribute__((packed)) params {{ char c; float complex step; }};
    void defaults(struct params *p) {{ p->step = 2 * I; }}
    double complex element(const float complex *in, uint32_t i, const struct params *p)
    {{ return *in + i * p->step; }}"""
OWN_NAMES = """typedef struct { float re, im; } complex; enum { I = 2 };
    static float creal(complex z) { return z.re; }
    void transform(const complex *in, float *out) { int conj = I; *out = conj * creal(*in); }"""


def test_an_element_may_be_complex(transform_file, backend):
    found = apply(np.ones(1, "c8"), "c16", transform_file(ELEMENT), f"engine.backend={backend}")
    assert found.tolist() == [1, 1 + 2j, 1 + 4j]


def test_without_the_header_its_names_are_free(transform_file, backend):
    found = apply(np.ones(1, "c8"), "f4", transform_file(OWN_NAMES), f"engine.backend={backend}")
    assert found.tolist() == [2]


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize("source", [ELEMENT, OWN_NAMES], ids=["element", "own names"])
def test_those_two_compile_for_the_gpu(transform_file, source):
    assert_compiles_for_the_gpu(transform_file(source))


REFUSALS = {
    "*out = __real__ *in;": "write creal",
    "*out = *in * 2.0i;": "multiply by I",
    "*out = (int complex)*in;": "write float complex",
    "*out = (long complex double)*in;": "write float complex",
    "*out = (long double complex)*in;": "write double",
    "*out = " + "1 + (*in ? 2 : " * 10 + "I" + ")" * 10 + ";": "give some of them variables",
}


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize("statement", REFUSALS)
def test_the_gpu_refuses_with_the_line_and_the_cure(transform_file, statement):
    override = transform_file(
        f"{HEAD}void transform(const float complex *in, float complex *out)\n{{ {statement} }}\n"
    )
    done = run("check", "--set", override, "--set=engine.backend=cpu")
    assert done.returncode == 0
    assert "GPU build  refused" in done.stdout
    assert re.search(r"transform.c[:(]5\b", done.stderr), done.stderr
    assert REFUSALS[statement] in done.stderr
