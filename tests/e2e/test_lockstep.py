"""Functions of one loop, which the CPU runs for several records at once, and their look-alikes.

The answers come from calling each function once for each record, without optimisation.
"""

import ctypes
import subprocess

import numpy as np
import pytest

from harness import arguments, run

HISTORY = 40
HEAD = "for (int k = 0; k < 20; k++)"
ROUND = "*out = *out * 3 + in[-k];"
IN_LOCKSTEP = [
    f"{HEAD} {ROUND}",
    f"{HEAD} {{ uint32_t x = in[-k]; if (x % 3 == 0) continue; *out += x * p->in + k; }}",
    f"for (int k = p->in; k > 0; k /= 2) {{ {ROUND} }}",
    f"{HEAD} for (int j = 0; j < (int)(in[-k] % 3); j++) *out += in[-k - j];",
]
ONE_BY_ONE = [
    f"for (int k = 0; k < (int)(*in % 20) + 1; k++) {ROUND}",
    f"for (int k = 0; k < 20 && *out % 5 != 1; k++) {ROUND}",
    f"for (int k = 0, sum = 0; k < 20; k++) {{ sum += in[-k] % 9; *out += sum; {ROUND} }}",
    f"{HEAD} {{ {ROUND} if (*out % 7 == 0) break; }}",
    f"{HEAD} {{ {ROUND} if (*out % 7 == 0) return; }}",
    f"{HEAD} {{ {ROUND} k += *out % 2; }}",
    f"{HEAD} {{ {ROUND} if (*out % 2) ((k))++; }}",
    f"{HEAD} {{ {ROUND} int *own = &k; *own += *out % 2; }}",
    f"{HEAD} *out = *out * 3 + *in--;",
    f"{HEAD} {{ {ROUND} }} *out += 1;",
    f"{HEAD} if (k % 3) {{ {ROUND} }} *out += 1;",
]
PRELUDE = """#include <stdint.h>
struct params { int in; };
void defaults(struct params *p) { p->in = 13; }"""
FUNCTION = """
void f{0}(const uint32_t *in, uint32_t *out, const struct params *p) {{ {1} }}
void all{0}(const uint32_t *in, uint32_t *out, int count, int stride)
{{
    struct params p;
    defaults(&p);
    for (int r = 0; r < count; r++)
        f{0}(in + r * stride, out + r, &p);
}}"""


def call_for_each(function, values, stride):
    padded = np.concatenate([np.zeros(HISTORY, "u4"), values])
    results = np.zeros_like(values[::stride])
    function(padded[HISTORY:].ctypes, results.ctypes, len(results), stride)
    return results


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_results_are_those_of_single_calls(compiler, folder, transform_file):
    bodies = [*IN_LOCKSTEP, *ONE_BY_ONE]
    strides = [1, 3] + [1] * (len(bodies) - 2)
    source = PRELUDE + "".join(FUNCTION.format(k, body) for k, body in enumerate(bodies))
    spy = folder / "cc"
    spy.write_text(
        "#!/bin/sh\nfor word; do case $word in *unit.c) cp $word $0.c; esac; done\n"
        f'exec {compiler} "$@"\n'
    )
    spy.chmod(0o700)
    settings = [transform_file(source), f"transform.compiler={spy}", f"transform.cache={folder}/c"]
    settings += [
        "engine.backend=cpu",
        "transform.steps=" + ",".join(f"f{k}" for k in range(len(bodies))),
    ]
    plain = folder / "plain.so"
    subprocess.run(["cc", "-shared", "-fPIC", folder / "transform.c", "-o", plain], check=True)

    expected = values = np.random.default_rng(0).integers(0, 2**32, 1001, "u4")
    for k, stride in enumerate(strides):
        settings += [f"step.f{k}.history={HISTORY}", f"step.f{k}.stride={stride}"]
        expected = call_for_each(ctypes.CDLL(str(plain))[f"all{k}"], expected, stride)
    result = run("run", *arguments(settings), "-", "-", input=values.tobytes(), text=False)
    assert result.returncode == 0, result.stderr
    assert len(set(expected)) > 300, "a step has lost what the earlier ones did"
    assert result.stdout == expected.tobytes()
    assert (folder / "cc.c").read_text().count("#define STRUCTPIPE_LOOP") == len(IN_LOCKSTEP)


@pytest.mark.parametrize("math", ["exact", "fast"])
def test_a_filters_bits_do_not_depend_on_the_cuts(math, start, transform_file):
    source = """#include <complex.h>
        void fir(const float complex *in, float complex *out)
        {
            for (int k = 0; k < 50; k++)
                *out += 1.0f / (k + 1) * in[-k];
        }"""
    settings = "transform.steps=fir", "step.fir.history=50", f"transform.math={math}"
    daemon = start(transform_file(source), *settings)
    samples = np.random.default_rng(0).normal(size=(300, 2)).astype("f4")
    samples[-50:] = 0  # So that the second time has the same history.
    whole = daemon.roundtrip(samples.tobytes())
    assert b"".join(daemon.roundtrip(part.tobytes()) for part in np.split(samples, 20)) == whole
    expected = np.convolve(samples.view("c8").ravel(), 1 / np.arange(1, 51))[:300]
    np.testing.assert_allclose(np.frombuffer(whole, "c8"), expected, atol=1e-5)
