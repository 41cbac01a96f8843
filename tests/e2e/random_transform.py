"""Makes up a transform file, and compiles it into a plain loop that shares no code with ours."""

import ctypes
import itertools
import subprocess

import numpy as np

INTEGERS = {f"{u}int{8 * size}_t": size for u in ("", "u") for size in (1, 2, 4, 8)}
SCALARS = {**INTEGERS, "float": 4, "double": 8, "bool": 1}


class Struct:
    """A random struct of about size bytes. Each leaf is (loops, path, type)."""

    def __init__(self, rng, name, size):
        self.rng, self.names = rng, (f"f{n}" for n in itertools.count())
        self.text, self.leaves = self.aggregate(name, size, depth=0)

    def aggregate(self, name, size, depth):
        # Uniform structs hit the sizes that are hard for banks; mixed ones hit the rest.
        if depth == 0 and self.rng.random() < 0.4:
            kind = self.rng.choice([k for k, bytes_ in SCALARS.items() if size % bytes_ == 0])
            members = [self.array(kind, size // SCALARS[kind])]
        else:
            members, left = [], size
            while left > 0:
                share = int(self.rng.integers(max(1, left // 3), left + 1))
                members.append(self.member(share, depth))
                left -= share
        attribute = self.rng.choice(["", "", "packed", "packed", "aligned(32)"])
        attribute = f"__attribute__(({attribute}))" if attribute and size > 3 else ""
        before, after = (attribute, "") if self.rng.random() < 0.5 else ("", attribute)
        body = " ".join(text for text, _ in members)
        leaves = [leaf for _, some in members for leaf in some]
        return f"struct {before} {name} {{ {body} }} {after}", leaves

    def array(self, kind, count):
        name = next(self.names)
        return f"{kind} {name}[{count}];", [([(name, count)], f"{name}[i_{name}]", kind)]

    def member(self, size, depth):
        name, roll = next(self.names), self.rng.random()
        if roll < 0.2 and size >= 4 and depth < 2:
            count = int(self.rng.integers(1, 4))
            text, leaves = self.aggregate("", size // count, depth + 1)
            return f"{text} {name}[{count}];", [
                ([(name, count), *loops], f"{name}[i_{name}].{path}", kind)
                for loops, path, kind in leaves
            ]
        if roll < 0.5 and 2 <= size <= 8:
            widths = self.rng.integers(1, 4 * size, 2)
            text = f"uint32_t {name}a : {widths[0]}; int32_t {name}b : {widths[1]};"
            return text, [([], f"{name}a", "uint32_t"), ([], f"{name}b", "int32_t")]
        if roll < 0.7 and 4 <= size <= 8:
            text = f"union {{ uint32_t word; uint8_t bytes[4]; }} {name};"
            return text, [([], f"{name}.word", "uint32_t"), ([], f"{name}.bytes[2]", "uint8_t")]
        kind = self.rng.choice([k for k, bytes_ in SCALARS.items() if bytes_ <= size])
        if size < 2 * SCALARS[kind]:
            return f"{kind} {name};", [([], name, kind)]
        return self.array(kind, size // SCALARS[kind])

    def each(self, statement):
        lines = []
        for loops, path, kind in self.leaves:
            heads = "".join(f"for (int i_{n} = 0; i_{n} < {c}; i_{n}++) " for n, c in loops)
            lines.append(f"{heads}{{ {statement(path, kind)} }}")
        return "\n".join(lines)


def from_hash(kind):
    if kind in ("float", "double"):
        return f"({kind})(int32_t)(h >> 8) / ({kind})7 + sqrt((double)(h & 1023))"
    return "(h >> 9) & 1" if kind == "bool" else f"({kind})(h * 0x9E3779B97F4A7C15ull >> 5)"


def absorb(path, kind):
    value = f"(int64_t)(in->{path} * 3 + 1)" if kind in ("float", "double") else f"in->{path}"
    return f"h = h * 31 + (uint32_t){value};"


def make_source(rng, form, in_size, out_size):
    """Returns the transform's text, and that of fill(), which gives a record valid values."""
    record = Struct(rng, "input", in_size)
    step = "h = h * 1664525 + 1013904223;"
    head = "#include <math.h>\n#include <stdbool.h>\n#include <stdint.h>\n"
    head += f"struct params {{ uint32_t salt; }};\n{record.text};\n"
    if form == "element":
        kind = rng.choice([*INTEGERS, "float", "double"])
        loops, path, leaf = record.leaves[-1]
        indices = "".join(f"uint32_t i_{name} = i % {count}; " for name, count in loops)
        body = f"""struct output {{ {kind} v[{max(1, out_size // SCALARS[kind])}]; }};
            {kind} element(const struct input *in, uint32_t i, const struct params *p)
            {{ uint32_t h = p->salt + i; {indices} {absorb(path, leaf)} return {from_hash(kind)}; }}
        """
    else:
        result = Struct(rng, "output", out_size)
        # Some fields are left alone, and have to come out as zeros.
        result.leaves = [leaf for leaf in result.leaves if rng.random() < 0.9]
        body = f"""{result.text};
            {form} transform(const struct input *in, struct output *out, const struct params *p)
            {{
                uint32_t h = p->salt;
                {record.each(absorb)}
                {result.each(lambda path, kind: f"{step} out->{path} = {from_hash(kind)};")}
                {"return (h >> 12) % 3 != 0;" if form == "bool" else ""}
            }}
        """
    fill = record.each(lambda path, kind: f"{step} in->{path} = {from_hash(kind)};")
    return head + body, f"static void fill(struct input *in, uint32_t h) {{ {fill} }}\n"


CALLS = {
    "void": "transform(&in, &out, &p);",
    "bool": "if (!transform(&in, &out, &p)) continue;",
    "element": "for (size_t i = 0; i < sizeof out.v / sizeof *out.v; i++)"
    "out.v[i] = element(&in, i, &p);",
}

LOOP = """
#include <string.h>
static struct input in;
static struct output out;
const size_t in_size = sizeof in, out_size = sizeof out;
size_t run(char *ins, char *outs, size_t count, uint32_t salt)
{
    struct params p = {salt};
    size_t kept = 0;
    for (size_t n = 0; n < count; n++) {
        uint32_t seed = 0;
        memcpy(&in, ins + n * in_size, in_size);
        memcpy(&seed, &in, in_size < 4 ? in_size : 4);
        fill(&in, seed);
        memcpy(ins + n * in_size, &in, in_size);
        memset(&out, 0, out_size);
        %s
        memcpy(outs + kept++ * out_size, &out, out_size);
    }
    return kept;
}
"""


class PlainLoop:
    def __init__(self, folder, form, source, fill):
        (folder / "loop.c").write_text(source + fill + LOOP % CALLS[form])
        command = ["cc", "-O0", "-w", "-shared", "-fPIC", "loop.c", "-o", "loop.so", "-lm"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        library = ctypes.CDLL(str(folder / "loop.so"))
        self.run = library.run
        self.run.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint32]
        self.run.restype = ctypes.c_size_t
        self.in_size = ctypes.c_size_t.in_dll(library, "in_size").value
        self.out_size = ctypes.c_size_t.in_dll(library, "out_size").value

    def make_case(self, rng, count, salt):
        """Records with random padding, and their results."""
        records = rng.integers(0, 256, count * self.in_size, dtype=np.uint8)
        results = np.empty(count * self.out_size, np.uint8)
        kept = self.run(records.ctypes.data, results.ctypes.data, count, salt)
        return records, results[: kept * self.out_size].tobytes()
