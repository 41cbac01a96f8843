"""C that NVRTC's C++ reads in another way: each back end gives C's answer, or the GPU refuses."""

import shutil
import struct

import numpy as np
import pytest

from harness import run

HEAD = "#include <stdbool.h>\n#include <stdint.h>\n#include <string.h>\n"


def walk(n, k=0):
    if n == 0:
        return 1
    below = walk(n - 1, k + 1)
    return below ^ n * ((below + k) & 15)


# The declarations, which define In; the body, which sets out[0] and so on; a record; its results.
MEANINGS = {
    "bit-fields cross bytes under pragma pack": (
        """#pragma pack(push, 1)
        typedef struct { uint8_t kind : 3, level : 3, source : 4; uint16_t value; } In;
        #pragma pack(pop)""",
        "out[0] = in->kind; out[1] = in->level; out[2] = in->source; out[3] = in->value;",
        struct.pack("<HH", 1 | 2 << 3 | 13 << 6, 500),
        [1, 2, 13, 500],
    ),
    "so they do in a struct that is no record": (
        """#pragma pack(2)
        struct word { uint16_t low : 15, high : 9; };
        #pragma pack()
        typedef struct { uint8_t bytes[4]; } In;""",
        "struct word w; memcpy(&w, in, 4); out[0] = w.high; out[1] = _Alignof(struct word);",
        struct.pack("<I", 300 << 15),
        [300, 2],
    ),
    "zeros keep their signs": (
        "#include <math.h>\ntypedef struct { double zero, minus; int none, pad; } In;",
        """out[0] = !!signbit(in->zero - in->none);
        out[1] = !!signbit(fmax(in->zero, in->minus)) + !!signbit(fmaxf(in->minus, in->zero));
        out[2] = !!signbit(fmin(in->zero, in->minus)) + !!signbit(fminf(in->minus, in->zero));""",
        struct.pack("<ddii", 0.0, -0.0, 0, 0),
        [0, 0, 2],
    ),
    "a NaN hides no other number": (
        "#include <math.h>\ntypedef struct { double inf, nan, two; } In;",
        """double sum = fabs(in->inf) + fabs(in->nan), up = sum < 1e-9 ? 1e9 : 1;
        double scale = sum > 1e9 ? 1e-9 : up, root = sqrt(in->two * scale * 2) / scale;
        out[0] = (fabs(in->inf) == INFINITY) | (fabs(in->nan) == INFINITY) ? 7 : root;
        out[1] = fmax(in->nan, in->two) + fmax(in->two, in->nan) + fmax(in->two, -in->two);
        out[2] = fmin(in->nan, in->two) + fmin(in->two, in->nan) + fmin(-in->two, in->two);""",
        struct.pack("<ddd", np.inf, np.nan, 2),
        [7, 6, 2],
    ),
    "aligned never lowers an alignment": (
        """struct __attribute__((aligned(2))) a { double d; };
        struct b { char c; struct a a; char e; long l __attribute__((aligned(4))); };
        typedef char In;""",
        "out[0] = sizeof(struct b);",
        b"x",
        [32],
    ),
    "a struct inside a packed one is copied": (
        """struct vec { float x, y, z; };
        typedef struct __attribute__((packed)) { uint8_t id; struct vec at; } In;""",
        "struct vec v = in->at; out[0] = v.x * v.x + v.y * v.y + v.z * v.z;",
        struct.pack("<B3f", 9, 1, 2, 3),
        [14],
    ),
    "a pointer may be misaligned": (
        """typedef struct __attribute__((packed)) { uint8_t at; int32_t v[2]; } In;
        typedef uint16_t loose __attribute__((aligned(1)));
        static __attribute__((noinline)) int sum(const int32_t *v) { return v[0] + v[1]; }""",
        """out[0] = sum(in->v); out[1] = *(const loose *)((const char *)in + in->at);
        *(int32_t *)((char *)&out[2] + in->at) = 5;""",
        struct.pack("<Bii", 1, 1000, -1),
        [999, 1000, 5 << 8],
    ),
    "an enumerator that fits an int is one": (
        """enum { FLAG = 1u << 1, KEEP = ~FLAG }; enum { RANGE = 100u, LOW = -RANGE };
        typedef int32_t In;""",
        "out[0] = (INT64_C(1) << 40 | *in) & KEEP; out[1] = *in < LOW ? LOW : *in;",
        struct.pack("<i", 7),
        [(1 << 40) + 5, 7],
    ),
    "a narrow bit-field is promoted": (
        "typedef struct { unsigned a : 4, b : 4; } In;",
        """In copy = *in; out[0] = (copy.a ? copy.a : copy.b) - 50; out[1] = ++copy.b - 50;
        out[2] = (copy.a = 9) - 50;""",
        struct.pack("<I", 3 | 5 << 4),
        [-47, -44, -41],
    ),
    "a comparison and a character are ints": (
        "typedef char In;",
        """__auto_type sum = *in > 0; sum += 5; out[0] = sum;
        out[1] = sizeof('a') + sizeof(*in < 1) + sizeof(*in ? *in : *in) + sizeof !*in;""",
        b"x",
        [6, 16],
    ),
    "a float that is widened again stays rounded": (
        "typedef struct { double a, b; } In;",
        """float a = in->a, b = in->b; double wide[2] = {a, b};
        memcpy(out, wide, sizeof wide);""",
        struct.pack("<dd", 0.1, 0.3),
        np.float32([0.1, 0.3]).astype("f8").view("i8").tolist(),
    ),
    "any byte but zero is a true bool": (
        "typedef struct { bool on; struct { char c; bool many[2]; } inner[2]; } In;",
        """out[0] = in->on; out[1] = !in->on; out[2] = in->inner[1].many[1] ? 10 : 20;
        out[3] = in->inner[1].c + in->inner[0].many[0];""",
        bytes([0x81, 7, 0, 1, 7, 0, 2]),
        [1, 0, 10, 7],
    ),
    "recursion has a stack": (
        """typedef uint32_t In;
        static int64_t walk(uint32_t n, uint32_t k)
        {
            volatile uint32_t t[16];
            if (n == 0) return 1;
            for (int i = 0; i < 16; i++) t[i] = n * i;
            int64_t below = walk(n - 1, k + 1);
            return below ^ t[(below + k) & 15];
        }""",
        "out[0] = walk(*in, 0);",
        struct.pack("<I", 100),
        [walk(100)],
    ),
    "a header may hold what the GPU lacks": (
        """struct nothing {}; typedef long double wide;
        typedef int v4 __attribute__((vector_size(16)));
        static inline wide twice(wide x) { return 2.0L * x; }
        typedef int32_t In;""",
        "out[0] = *in;",
        struct.pack("<i", -3),
        [-3],
    ),
    "what is used is kept, however it is declared": (
        """typedef int32_t In; typedef int (*fn)(int);
        static int one(int x) { return x; }
        static const fn (first) = one; static int (*const table[])(int) = {one};
        static const In (*const rows)[2] = 0, other[2] = {4, 5};
        [[maybe_unused]] static const int K = 3;
        [[gnu::always_inline]] static inline int twice(int x) { return 2 * x; }
        struct [[maybe_unused]] pair { int a, b; };""",
        """out[0] = first(*in) + table[0](1); out[1] = !rows + other[1];
        out[2] = twice(K); out[3] = sizeof(struct pair);""",
        struct.pack("<i", 7),
        [8, 6, 6, 8],
    ),
    "a cast is not a call": (
        """typedef struct { unsigned x : 3; } In; struct plain { int x; };
        static In make(unsigned x) { In made = {x}; return made; }
        static In (*const maker)(unsigned) = make;""",
        """struct plain p = {256}; *(char *)&p.x = 2; out[0] = p.x;
        out[1] = (maker)(2).x - 3; out[2] = (int64_t)(*in).x - 9;""",
        struct.pack("<I", 5),
        [258, -1, -4],
    ),
    "bit-fields may share a name": (
        """enum { WIDTH = 48 };
        typedef struct { union { struct { uint64_t t : WIDTH; }; uint64_t raw; }; } In;
        struct less { uint64_t t : 40; }; struct least { uint32_t t : (WIDTH / 8); };""",
        """int WIDTH = 1; struct less a = {in->t}; struct least b = {in->t};
        out[0] = in->t + WIDTH; out[1] = a.t; out[2] = b.t - 9;
        out[3] = *(a.t ? "a" : in->t ? "bc" : NULL);""",
        struct.pack("<Q", 1 << 44 | 5),
        [(1 << 44) + 6, 5, -4, ord("a")],
    ),
    "a function's struct defines types for the function": (
        "typedef int32_t In;",
        """static const struct { enum { A = 5, B } kind; struct inner { int x; } i; } v = {B, {2}};
        struct inner w = v.i; out[0] = A + v.kind; out[1] = w.x;""",
        bytes(4),
        [11, 2],
    ),
    "a system header describes the record": (
        "#include <linux/can.h>\n#include <linux/input.h>\ntypedef struct can_frame In;",
        """out[0] = in->can_id & CAN_SFF_MASK; out[1] = in->data[7]; out[2] = EV_KEY;
        out[3] = sizeof(struct input_event);""",
        struct.pack("<I4x8B", 0x8000_0123, *range(8)),
        [0x123, 7, 1, 24],
    ),
    "so does one of the C library's": (
        "#include <arpa/inet.h>\n#include <netinet/ip.h>\ntypedef struct iphdr In;",
        "out[0] = in->version; out[1] = in->ihl; out[2] = ntohs(in->tot_len);",
        struct.pack(">BBH16x", 0x45, 0, 1500),
        [4, 5, 1500],
    ),
}

# Declarations, statements, and a constant expression that is true in C.
CONSTANTS = {
    "a tag hides no other name": ("typedef char T;", "struct T { char c[9]; };", "sizeof(T) == 1"),
    "nor does a member": (
        "typedef short v; struct s { int64_t v; char a[8 * sizeof(v)]; };",
        "",
        "sizeof(struct s) == 24",
    ),
    "a test is an int": ("", "", "sizeof(__builtin_isnan(1.0)) + __alignof__(*in < 1) == 8"),
    "a wide character keeps its type": ("", "", "sizeof(u'a') == 2"),
    "a comma makes a pointer": ("", "char c[3];", "sizeof(0, c) + sizeof(0, *c) == 9"),
    "a function has its bare name": ("", "", 'sizeof(__func__) == sizeof("transform")'),
    "a product in an attribute is no pointer": (
        "struct d { char c; char d __attribute__((aligned(1 * 2))); };",
        "",
        "sizeof(struct d) == 4",
    ),
    "a long integer is no long double": ("", "", "10L + 0xEL == 24 && 1.5 > 1"),
}

# Where GCC and Clang differ, the GPU follows the one in use.
DIALECTS = {
    "gcc": [-47, (1 << 40) - 1, (1 << 40) - 2],
    "clang": [(1 << 32) - 47, -1, -2],
}


def write(transform_file, declarations, body):
    return transform_file(
        f"{HEAD}{declarations}\nvoid transform(const In *in, int64_t (*all)[4])\n"
        f"{{ int64_t *out = *all; {body} }}\n"
    )


def results(settings, record, count=67):
    """Enough records for every alignment that one can have in a batch."""
    done = run("run", *(f"--set={s}" for s in settings), "-", "-", input=record * count, text=False)
    assert done.returncode == 0, done.stderr.decode()
    rows = np.frombuffer(done.stdout, "<i8").reshape(count, 4)
    assert (rows == rows[0]).all()
    return rows[0].tolist()


def need(compiler):
    if shutil.which(compiler) is None:
        pytest.skip(f"{compiler} is not installed")
    return f"transform.compiler={compiler}"


@pytest.mark.parametrize("name", MEANINGS)
def test_c_keeps_its_meaning(transform_file, backend, name):
    declarations, body, record, expected = MEANINGS[name]
    settings = [write(transform_file, declarations, body), f"engine.backend={backend}"]
    assert results(settings, record) == [*expected, 0, 0, 0][:4]


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize("name", MEANINGS)
def test_each_of_those_compiles_for_the_gpu(transform_file, name):
    done = run("check", "--set", write(transform_file, *MEANINGS[name][:2]))
    assert "GPU build  compiles" in done.stdout, done.stderr


@pytest.mark.usefixtures("nvrtc")
def test_both_builds_give_constants_the_same_value(transform_file):
    declarations = "\n".join(case[0] for case in CONSTANTS.values())
    body = "".join(
        f'{{ {statements} _Static_assert({condition}, "{name}"); }}\n'
        for name, (_, statements, condition) in CONSTANTS.items()
    )
    done = run("check", "--set", write(transform_file, f"typedef int In; {declarations}", body))
    assert "GPU build  compiles" in done.stdout, done.stderr


def test_each_wide_bit_field_wraps_at_its_own_width(transform_file, backend):
    declarations = """typedef struct { uint64_t t : 40; } In;
        struct more { uint64_t t : 48; }; struct most { uint64_t t : 64; };"""
    body = """struct more a = {in->t}; struct most b = {in->t};
        out[0] = in->t - 1; out[1] = a.t - 1; out[2] = b.t - 1;"""
    settings = [write(transform_file, declarations, body), f"engine.backend={backend}"]
    assert results([*settings, need("gcc")], bytes(8)) == [(1 << 40) - 1, (1 << 48) - 1, -1, 0]


@pytest.mark.parametrize("compiler", DIALECTS)
def test_the_gpu_follows_the_compiler_in_use(transform_file, backend, compiler):
    declarations = "typedef struct { uint64_t time : 40; unsigned count : 4; } In;"
    body = """In copy = *in; out[0] = copy.count++ - 50; out[1] = in->time - 1;
        out[2] = in->time ? in->time : -2 + in->time;"""
    settings = [write(transform_file, declarations, body), f"engine.backend={backend}"]
    assert (
        results([*settings, need(compiler)], struct.pack("<Q", 3 << 40))[:3] == DIALECTS[compiler]
    )


@pytest.mark.parametrize("compiler", DIALECTS)
def test_a_bit_field_as_wide_as_its_type_is_read_from_csv(transform_file, backend, compiler):
    source = """struct __attribute__((packed)) hit { uint8_t kind : 4; uint16_t adc : 16, : 1;
            uint8_t gain : 8; };
        void transform(const struct hit *in, int (*out)[3])
        { (*out)[0] = in->kind; (*out)[1] = in->adc; (*out)[2] = in->gain; }"""
    settings = [transform_file(source), need(compiler), f"engine.backend={backend}"]
    formats = ["--input-format=csv", "--no-header", "--output-format=csv"]
    done = run("run", *(f"--set={s}" for s in settings), *formats, "-", "-", input="1,1000,200\n")
    assert done.stdout.splitlines()[1:] == ["1,1000,200"], done.stderr


def test_bits_between_bit_fields_leave_as_zeros(serve, transform_file):
    source = """struct flags { uint8_t a : 2, : 3, b : 1; };
        void transform(const struct flags *in, struct flags *out) { *out = *in; }"""
    assert serve(transform_file(source)).roundtrip(b"\xff") == bytes([0b100011])


@pytest.mark.parametrize("size", [3, 100_000])
def test_odd_bools_in_an_element_and_in_parameters(serve, transform_file, size):
    source = f"""struct mask {{ bool on[{size}]; }}; struct output {{ uint8_t v[{size}]; }};
        uint8_t element(const struct mask *in, uint32_t i, const bool *p)
        {{ return in->on[i] + 10 * *p; }}"""
    daemon = serve(transform_file(source), "input.params_frame=0")
    mask = np.random.default_rng(0).integers(0, 4, 2 * size, dtype="u1") * 64
    daemon.producer().send_multipart([b"\x82", mask])
    assert daemon.consumer().recv_multipart()[1] == (10 + (mask != 0)).astype("u1").tobytes()


# The second line of a file, a statement that uses it, and the cure.
REFUSALS = {
    "storage order": (
        'struct __attribute__((scalar_storage_order("big-endian"))) s { int v; };',
        "*out = ((const struct s *)in)->v;",
        "be32toh",
    ),
    "storage order by pragma": (
        "#pragma scalar_storage_order big-endian\nstruct s { int v; };",
        "*out = ((const struct s *)in)->v;",
        "be32toh",
    ),
    "cleanup": (
        "void f(int **p) { **p = 1; } void g(int *o) { int *p __attribute__((cleanup(f))) = o; }",
        "g(out);",
        "call the function",
    ),
    "empty struct": ("struct s {};", "*out = sizeof(struct s);", "give it a field"),
    "struct of no bytes": ("struct s { int v[0]; };", "*out = sizeof(struct s);", "a length"),
    "attribute in brackets": (
        "struct s { char c; [[maybe_unused, gnu::aligned(16)]] int v; };",
        "*out = sizeof(struct s);",
        "write __attribute__",
    ),
    "long double, spelt apart": ("long const double x = 1;", "*out = *in * x;", "write double"),
    "long double": ("typedef long double wide;", "*out = (wide)*in / 3;", "write double"),
    "long constant": ("const double third = 1 / 3.0L;", "*out = *in * third;", "no L"),
    "mode": ("typedef int tiny __attribute__((mode(QI)));", "*out = (tiny)*in;", "<stdint.h>"),
    "width of zero": (
        "struct __attribute__((packed)) s { char a; int : 0; char b; };",
        "*out = sizeof(struct s);",
        "bits to skip",
    ),
}


def write_refused(transform_file, name):
    line, statement, _ = REFUSALS[name]
    return transform_file(f"\n{line}\nvoid transform(const int *in, int *out) {{ {statement} }}\n")


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize("name", REFUSALS)
def test_check_warns_of_what_the_gpu_would_get_wrong(transform_file, name):
    done = run("check", "--set", write_refused(transform_file, name))
    assert done.returncode == 0
    assert "GPU build  refused" in done.stdout
    assert "transform.c:2: " in done.stderr
    assert REFUSALS[name][2] in done.stderr


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize("statement", ["*out = *in * 1.5L;", "int *p = (void *)out;"])
def test_that_is_an_error_if_the_settings_ask_for_the_gpu(transform_file, statement):
    override = transform_file(f"void transform(const int *in, int *out)\n{{ {statement} }}\n")
    assert run("check", "--set", override, "--set=engine.backend=cpu").returncode == 0
    done = run("check", "--set", override, "--set=engine.backend=cuda")
    assert done.returncode == 2
    assert "transform.c:2" in done.stderr or "transform.c(2)" in done.stderr


@pytest.mark.gpu
@pytest.mark.usefixtures("gpu")
def test_auto_runs_such_a_file_on_the_cpu_and_cuda_refuses_it(start, transform_file):
    override = write_refused(transform_file, "storage order")
    assert start(override, "engine.backend=cuda", ready=False).wait() == 2
    daemon = start(override, "engine.backend=auto")
    assert daemon.roundtrip(struct.pack(">i", 258)) == struct.pack("<i", 258)
    assert "scalar_storage_order" in daemon.status()["fallback"]
