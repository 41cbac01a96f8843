"""Makes up C on which C and C++ compilers part ways: packing, bit-fields, enumerators, promotions
and pointers into packed structs. Nothing in it is undefined, but for the misaligned pointers."""

import ctypes
import itertools
import random
import subprocess
from dataclasses import dataclass

TYPES = {f"{u}int{bits}_t": bits for u in ("", "u") for bits in (8, 16, 32, 64)}
# No sum or product of two small values overflows an int.
SMALL_BITS = 15
SMALL_CONSTANTS = ["0", "1", "50", "-3", "7u", "'a'", "1000", "-200", "9L", "3ul"]
LARGE_CONSTANTS = ["0x7fffffff", "0x80000000", "0xffffffffu", "(1L << 40)", "-5000000000"]


@dataclass
class Leaf:
    path: str
    kind: str
    bits: int
    is_bit_field: bool = False

    def under(self, prefix):
        return Leaf(prefix + self.path, self.kind, self.bits, self.is_bit_field)

    @property
    def small(self):
        return self.bits <= SMALL_BITS

    @property
    def wraps(self):
        return self.kind.startswith("u") and self.bits >= 32


class Program:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.names = (f"f{n}" for n in itertools.count())
        self.small_names, self.large_names = list(SMALL_CONSTANTS), list(LARGE_CONSTANTS)
        self.structs = {}
        self.leaves = []
        parts = ["#include <stdbool.h>\n#include <stdint.h>\n#include <string.h>"]
        parts += [self.enum(n) for n in range(2)]
        parts += [self.struct(f"s{n}") for n in range(3)]
        parts += [self.helpers(name) for name in self.structs]
        self.source = "\n".join([*parts, self.function()]) + "\n"

    def chance(self, probability):
        return self.rng.random() < probability

    def enum(self, index):
        values, names = [], []
        for n in range(self.rng.randint(2, 5)):
            name = f"E{index}_{n}"
            if names and self.chance(0.5):
                form = self.rng.choice(["~{}", "{} | 4", "{} / 3", "({} & 0) - 1", "{} > -1"])
                value = form.format(self.rng.choice(names))
                self.large_names.append(name)
            elif self.chance(0.25):
                value = self.rng.choice(LARGE_CONSTANTS)
                self.large_names.append(name)
            else:
                value = self.rng.choice(SMALL_CONSTANTS)
                self.small_names.append(name)
            values.append(f"{name} = {value}")
            names.append(name)
        packed = "__attribute__((packed))" if self.chance(0.2) else ""
        self.large_names.append(f"(enum e{index})-1")
        return f"enum {packed} e{index} {{ {', '.join(values)} }};"

    def bit_fields(self, may_stop):
        kind = self.rng.choice([*TYPES, "uint8_t", "uint64_t", "bool"])
        most = TYPES.get(kind, 1)
        declarators, leaves = [], []
        for _ in range(self.rng.randint(1, 3)):
            bits = self.rng.choice([most, *(self.rng.randint(1, n) for n in (most, most, 7))])
            bits = min(bits, most)
            name = next(self.names)
            packed = " __attribute__((packed))" if self.chance(0.05) else ""
            declarators.append(f"{name} : {bits}{packed}")
            leaves.append(Leaf(name, kind, bits, is_bit_field=True))
            if self.chance(0.15):
                declarators.append(f": {self.rng.randint(0 if may_stop else 1, most)}")
        return f"{kind} {', '.join(declarators)};", leaves

    def member(self, may_stop, depth):
        name, roll = next(self.names), self.rng.random()
        if roll < 0.5:
            return self.bit_fields(may_stop)
        if roll < 0.62 and self.structs:
            inner = self.rng.choice(list(self.structs))
            return f"{inner} {name};", [leaf.under(f"{name}.") for leaf in self.structs[inner]]
        if roll < 0.7 and depth == 0:
            text, leaves = self.members(may_stop=True, depth=1)
            return f"struct {{ {text} }};", leaves
        kind = self.rng.choice(list(TYPES))
        if roll < 0.8:
            return f"{kind} {name}[3];", [Leaf(f"{name}[{k}]", kind, TYPES[kind]) for k in range(3)]
        attributes = ["packed", "aligned(2)", "aligned(8)", "packed, aligned(2)"]
        attribute = f" __attribute__(({self.rng.choice(attributes)}))" * self.chance(0.2)
        if depth > 0:
            attribute = ""
        return f"{kind} {name}{attribute};", [Leaf(name, kind, TYPES[kind])]

    def members(self, may_stop, depth=0):
        members = [self.member(may_stop, depth) for _ in range(self.rng.randint(2, 4))]
        return " ".join(text for text, _ in members), [one for _, some in members for one in some]

    def struct(self, name):
        attribute = self.rng.choice(["", "", "", "packed", "packed", "aligned(2)", "aligned(8)"])
        body, leaves = self.members(may_stop=attribute != "packed")
        self.structs[name] = leaves
        attribute = f"__attribute__(({attribute}))" if attribute else ""
        text = f"typedef struct {{ {body} }} {attribute} {name};"
        limit = self.rng.choice([None, None, 1, 1, 2, 4, 8])
        if limit is None:
            return text
        if self.chance(0.5):
            return f"#pragma pack({limit})\n{text}\n#pragma pack()"
        return f"#pragma pack(push, {limit})\n{text}\n#pragma pack(pop)"

    def helpers(self, name):
        kind = self.rng.choice(["static", "static inline", "static __attribute__((noinline))"])
        leaves = self.structs[name]
        terms = "".join(f"h = h * 31 + (uint64_t)p->{leaf.path}; " for leaf in leaves)
        stores = "".join(f"p->{leaf.path} = h = h * 33 + 7; " for leaf in leaves)
        return (
            f"{kind} uint64_t sum_{name}(const {name} *p) {{ uint64_t h = 1; {terms}return h; }}\n"
            f"{kind} void fill_{name}({name} *p, uint64_t h) {{ {stores}}}"
        )

    def operand(self, test, constants):
        fitting = [leaf for leaf in self.leaves if test(leaf)]
        favoured = [leaf for leaf in fitting if leaf.is_bit_field]
        if not fitting or self.chance(0.3):
            return f"({self.rng.choice(constants)})"
        return self.rng.choice(favoured if favoured and self.chance(0.7) else fitting).path

    def small(self):
        roll = self.rng.random()
        if roll < 0.12:
            return f"({self.value(1)} < {self.value(1)} ? {self.small()} : {self.small()})"
        if roll < 0.18:
            return f"((void)0, {self.small()})"
        return self.operand(lambda leaf: leaf.small, self.small_names)

    def value(self, depth):
        choice, roll = self.rng.choice, self.rng.random()
        if depth == 0 or roll < 0.15:
            return self.operand(lambda leaf: True, self.small_names + self.large_names)
        if roll < 0.3:
            return f"({self.small()} {choice('+-*')} {self.small()})"
        if roll < 0.45:
            wrapping = self.operand(lambda leaf: leaf.wraps, ["0xfffffff0u"])
            pair = self.rng.sample([wrapping, choice(["1", "-7", "1000", "25u", wrapping])], 2)
            forms = [f"({pair[0]} {choice('+-*')} {pair[1]})", f"({wrapping} << 9)"]
            return choice([*forms, forms[0], f"(-{wrapping})"])
        a, b, c = (self.value(depth - 1) for _ in range(3))
        if roll < 0.7:
            return f"({a} {choice(['&', '|', '^', '<', '>=', '==', '&&'])} {b})"
        forms = [f"(~{a})", f"(!{a})", f"({a} >> 3)", f"({a} / 7)", f"({a} % 5u)"]
        forms += [f"(({choice(list(TYPES))}){a})", f"({a} > {b} ? {b} : {c})"] * 2
        return choice(forms)

    def change(self):
        """Its own variable, so that the order of evaluation does not matter."""
        leaves = [leaf for leaf in self.structs["s2"] if leaf.small or leaf.wraps]
        leaves = [leaf for leaf in leaves if leaf.kind != "bool"]
        if not leaves:
            return self.value(2)
        place = self.rng.choice(["changed.{}", "(changed.{})", "(&changed)->{}"])
        form = self.rng.choice(["{}++", "{}--", "++{}", "{} += 9", "{} = 77", "{} ^= 5"])
        return f"(({form.format(place.format(self.rng.choice(leaves).path))}) - 50)"

    def result(self):
        roll = self.rng.random()
        if roll < 0.15:
            return self.change()
        if roll < 0.22:
            forms = ["{} < 1", "!{}", "1 ? {0} : {0}", "'x'", "{} + 0"]
            return f"sizeof({self.rng.choice(forms).format(self.value(1))})"
        # The second form shows the sign and the width of the type, whatever the value.
        return self.rng.choice(["{}", "{}", "({} & 0) - 1"]).format(self.value(3))

    def function(self):
        first, second, third = self.structs.values()
        sources = [("in->a.", first), ("in->b[1].", second), ("copy.", second), ("cast->", third)]
        self.leaves = [leaf.under(prefix) for prefix, leaves in sources for leaf in leaves]
        results = [self.result() for _ in range(24)]
        results += ["sum_s0(&in->a)", "sum_s1(&in->b[in->pick & 1])", "sum_s2(cast)"]
        results += ["sum_s2(&changed)", "sizeof(s2) * 100 + _Alignof(s2)", "sum_s1(&out->b)"]
        results += [f"*(const {self.rng.choice(list(TYPES))} *)(in->raw + (in->pick & 7))"]
        packed = "__attribute__((packed))" if self.chance(0.7) else ""
        statements = "\n".join(f"out->v[{k}] = {text};" for k, text in enumerate(results))
        return f"""
            struct {packed} input {{ uint8_t pick; s0 a; s1 b[2]; uint8_t raw[sizeof(s2) + 16]; }};
            struct {packed} output {{ uint8_t tag; s1 b; int64_t v[{len(results)}]; double d; }};
            void transform(const struct input *in, struct output *out)
            {{
                const s2 *cast = (const s2 *)(in->raw + {self.rng.choice(["1", "in->pick % 4"])});
                s1 copy = in->b[0];
                s2 changed;
                memcpy(&changed, in->raw + 3, sizeof changed);
                fill_s1(&out->b, in->pick);
                {statements}
                out->d = {self.value(2)};
            }}"""


LOOP = """
const size_t in_size = sizeof(struct input), out_size = sizeof(struct output);
void run(const struct input *in, struct output *out, size_t count)
{
    for (size_t n = 0; n < count; n++)
        transform(in + n, out + n);
}
"""


def make_case(folder, seed, compiler, count=200):
    """Writes transform.c and in.raw, and returns what an unoptimised plain loop makes of them."""
    source = Program(seed).source
    (folder / "transform.c").write_text(source)
    (folder / "loop.c").write_text(source + LOOP)
    command = [compiler, "-O0", "-w", "-shared", "-fPIC", "loop.c", "-o", "loop.so"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr
    library = ctypes.CDLL(str(folder / "loop.so"))
    sizes = [ctypes.c_size_t.in_dll(library, name).value for name in ("in_size", "out_size")]
    records = random.Random(seed).randbytes(count * sizes[0])
    (folder / "in.raw").write_bytes(records)
    results = ctypes.create_string_buffer(count * sizes[1])
    library.run(records, results, ctypes.c_size_t(count))
    return results.raw
