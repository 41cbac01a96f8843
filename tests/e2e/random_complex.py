"""Makes up arithmetic on complex, real and integer operands of each precision."""

import random

import numpy as np

INPUT = np.dtype(
    [
        *[("tag", "i1"), ("a", "c8"), ("b", "c8", 2), ("c", "c16"), ("d", "c16")],
        *[("x", "f4"), ("y", "f8"), ("n", "i4"), ("u", "u8")],
    ]
)
RESULTS = 40
COMPLEX = ["in->a", "in->b[1]", "in->c", "in->d", "table[in->tag & 3]", "table[0]", "I"]
COMPLEX += ["CMPLXF(in->x, in->n)", "CMPLX(0.3, -0.7)", "(0.1f + 0.9f * I)"]
REAL = ["in->x", "in->y", "in->n", "in->u", "in->tag", "3", "0.1", "1.5f", "0", "-1L", "true"]
TYPES = ["float complex", "double complex", "_Complex float", "complex const double"]

SOURCE = """#include <complex.h>
#include <stdbool.h>
#include <stdint.h>
struct __attribute__((packed)) input {{
    int8_t tag; float complex a, b[2]; double complex c, d; float x; double y; int n; uint64_t u;
}};
struct output {{ double complex v[{count}]; }};
static const float complex table[] = {{0.3 + 0.7 * I, -2, CMPLX(0, -0.1), (1 - I) * I / 3.0}};
static float complex narrow(float complex z) {{ return z; }}
static double real(double x) {{ return x; }}
void transform(const struct input *in, struct output *out)
{{
{statements}
}}
"""


def varying(rng, depth):
    """No constant, so that GCC cannot work out a product or quotient with it while compiling."""
    if depth == 0 or rng.random() < 0.5:
        return rng.choice([name for name in COMPLEX + REAL if name.startswith("in->")])
    a, b = rng.sample([varying(rng, depth - 1), complex_value(rng, depth - 1)], 2)
    return f"({a} {rng.choice('+-*/')} {b})"


def complex_value(rng, depth):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(COMPLEX)
    z = complex_value(rng, depth - 1)
    sign = rng.choice([*"+-**/", None, None, None])
    other = varying if sign in ("*", "/") else value
    a, b = rng.sample([z, other(rng, depth - 1)], 2)
    if sign:
        return f"({a} {sign} {b})"
    return rng.choice(
        [
            *[f"({value(rng, depth - 1)} ? {a} : {b})"] * 2,
            f"(in->tag < -50 ? {a} : in->tag < 50 ? {rng.choice(REAL)} : {b})",
            f"(({rng.choice(TYPES)}){a})",
            *[f"(-{z})", f"(+{z})", f"conj({a})", f"conjf({a})", f"narrow({a})"],
        ]
    )


def value(rng, depth):
    roll = rng.random()
    if roll < 0.4:
        return complex_value(rng, depth)
    if roll < 0.8 or depth == 0:
        return f"({rng.choice(REAL)})"
    z, other = complex_value(rng, depth - 1), value(rng, depth - 1)
    forms = [f"({z} == {other})", f"({other} != {z})", f"(!{z})", f"({z} && {other})"]
    forms += [f"((bool){z})", f"((float){z})", f"real({z})", f"creal({z})", f"cimagf({z})"]
    return rng.choice([*forms, f"sizeof({z})"])


def statement(rng, target):
    if rng.random() < 0.6:
        return f"{target} = {value(rng, 3) if rng.random() < 0.2 else complex_value(rng, 3)};"
    kind = rng.choice([*TYPES[:3], *TYPES[:2], "float", "double"])
    change = f"t {rng.choice('+-*/')}= {value(rng, 2)}"
    return f"{{ {kind} t = {varying(rng, 1)}; {target} = {change}; }}"


def make_source(seed):
    rng = random.Random(seed)
    statements = "\n".join(statement(rng, f"out->v[{k}]") for k in range(RESULTS))
    return SOURCE.format(count=RESULTS, statements=statements)


def make_records(seed, count, specials=()):
    """A third of the floats are one of the specials, if there are any."""
    rng = np.random.default_rng(seed)
    records = np.frombuffer(rng.bytes(count * INPUT.itemsize), INPUT).copy()
    pairs = [part for name in "abcd" for part in (records[name].real, records[name].imag)]
    for part in [*pairs, records["x"], records["y"]]:
        part[...] = rng.normal(size=part.shape)
        if specials:
            chosen = rng.random(part.shape) < 1 / 3
            part[chosen] = rng.choice(specials, chosen.sum())
    return records
