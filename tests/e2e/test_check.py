"""What `check` finds in a transform, and the advice that comes with a refusal."""

import struct

import numpy as np
import pytest
import zmq

from harness import run

TABLE = "struct table { int v[8]; };\n"


def check(transform_file, body, *options):
    source = TABLE + "void transform(const int *in, int *out, const struct table *p)"
    override = transform_file(f"{source} {{ {body} }}\n")
    return run("check", "--set=engine.backend=cpu", "--set", override, *options)


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ("*out = in[-1];", "before the start of *in"),
        ("*out = in[1];", "past the end of *in"),
        ("out[1] = *in;", "past the end of *out"),
        ("out[-70000] = *in;", "before the start of *out"),
        ("*out = ((const int *)p)[8];", "past the end of its Params"),
    ],
)
def test_a_reach_outside_the_arguments_is_an_error(transform_file, body, place):
    done = check(transform_file, body)
    assert done.returncode == 2
    assert place in done.stderr


def test_an_index_that_is_outside_in_every_random_record_is_still_no_proof(transform_file):
    done = check(transform_file, "*out = ((const int *)p)[*in ? 8 + (*in & 255) : 0];")
    assert (done.returncode, "The records were random" in done.stderr) == (0, True)


def test_an_index_from_a_record_is_judged_on_real_records(transform_file, folder):
    body = "*out = ((const int *)p)[*in];"
    done = check(transform_file, body)
    assert (done.returncode, "The records were random" in done.stderr) == (0, True)

    np.int32([0, 7, 3]).tofile(folder / "in.raw")
    done = check(transform_file, body, "--input", folder / "in.raw")
    assert (done.returncode, done.stderr) == (0, "")
    np.int32([0, 7, 8]).tofile(folder / "in.raw")
    done = check(transform_file, body, "--input", folder / "in.raw")
    assert (done.returncode, "on record 3 " in done.stderr) == (2, True)


def test_a_missing_function_gets_no_advice_to_include_a_header(transform_file):
    source = """#include <string.h>
        void transform(const char (*in)[4], int *out) { *out = strncmp(*in, "ab", 2); }"""
    done = run("check", "--set", transform_file(source))
    assert done.returncode == 2
    assert "transform.c:2:" in done.stderr
    assert "memcmp" in done.stderr
    assert "string.h" not in done.stderr


def test_the_advice_for_a_mutable_global_can_be_followed(transform_file):
    source = 'static const char *%s names[] = {"a", "b"};\n'
    source += "void transform(const int *in, char *out) { *out = *names[*in & 1]; }"
    refused = run("describe", "--set", transform_file(source % ""))
    assert "char *const" in refused.stderr
    assert "nothing lasts from one to the next" in refused.stderr
    assert run("describe", "--set", transform_file(source % "const")).returncode == 0


def test_a_built_in_cannot_start_a_process(transform_file):
    done = check(transform_file, "*out = __builtin_fork();")
    assert (done.returncode, "cannot call __builtin_fork" in done.stderr) == (2, True)


@pytest.mark.parametrize("call", ["abort()", "exit(0)", "_exit(0)", "_Exit(0)"])
def test_a_built_in_exit_costs_one_message(start, transform_file, call):
    source = f"void transform(const int *in, int *out) {{ if (*in) __builtin_{call}; *out = 5; }}"
    daemon = start(transform_file(source))
    producer, consumer = daemon.producer(), daemon.consumer()
    producer.send(struct.pack("<i", 1))
    producer.send(struct.pack("<i", 0))
    assert consumer.recv() == struct.pack("<i", 5)
    assert consumer.poll(0, zmq.POLLIN) == 0
    assert daemon.status()["totals"]["messages_rejected"]["transform_fault"] == 1


@pytest.mark.parametrize("index", ["*in - 2000", "(int)*(const float *)in - 380"])
def test_an_index_that_starts_above_every_random_value_is_no_error(transform_file, index):
    done = check(transform_file, f"*out = ((const int *)p)[{index}];")
    assert (done.returncode, "The records were random" in done.stderr) == (0, True)
