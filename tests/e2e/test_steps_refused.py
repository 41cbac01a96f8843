"""Pipelines that cannot run: each message has the place, the step and the cure."""

import re

import pytest

from harness import run
from step_fixtures import LAG, SOURCE
from step_fixtures import pipeline_fixture as pipeline_fixture


def line_of(function):
    lines = SOURCE.read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if re.match(rf"\w+ {function}\(", line))


def step(name, key):
    return f"steps = {name}\n[step.{name}]\n{key}"


# The place is a line of the settings, or a function.
REFUSALS = [
    ("steps = halve, copy", "copy", "step copy takes int32_t, but step halve gives double; let"),
    ("steps = halve, total", "total", "a struct of one array of that"),
    ("steps = copy, f\n[step.f]\nfft = 4", 5, "step copy gives int32_t; put a step before it"),
    ("steps = cpy", 3, "defines no function cpy; did you mean copy?"),
    (step("other", "function = cpy"), 5, "defines no function cpy; did you mean copy?"),
    ("steps = fft", 3, "give [step.fft] a function or an fft"),
    ("steps = defaults", "defaults", "a step must be\n      void NAME("),
    ("steps = copy -> halve", 3, "'->' cannot name a step; use a C name"),
    ("steps = copy, copy", 3, "copy is listed twice; to call it again, list another name"),
    ("steps = copy\n[step.cpy]\neach = 2", 5, "no step cpy; did you mean [step.copy]?"),
    ("[step.copy]\neach = 2", 4, "transform.steps has no step copy; list it there"),
    ("steps = copy\n[steps.copy]\neach = 2", 5, "did you mean step.copy.each?"),
    ("steps = copy\neach = 2", 4, "did you mean step.NAME.each?"),
    (step("copy", "eech = 2"), 5, "unknown key step.copy.eech; did you mean step.copy.each?"),
    (step("copy", "backend = gpu"), 5, "step.copy.backend: expected auto, cpu or cuda\n"),
    (step("copy", "inverse = true"), 5, "step.copy.inverse needs step.copy.fft"),
    (step("copy", "from = inptu"), 5, "did you mean input?"),
    ("steps = copy\n[output]\nfrom = copy.filtered", "copy", "step copy is no filter; let it"),
    (step("copy", "from = copy"), 5, "cycle: copy takes its records from copy"),
    ("steps = copy, positive\n[step.copy]\nfrom = positive", 5, "let one take them from input"),
    ("steps = copy, halve\n[step.halve]\nfrom = input", 3, "step copy feeds nothing; give a step"),
    ("steps = split", "split", "say how many there are: each = N in [step.split]"),
    (step("split", "each = 0"), 5, "step.split.each: expected a whole number from 1 to 16777216"),
    (step("split", "each = 16777217"), 5, "expected a whole number from 1 to 16777216"),
    (step("split", "each = NONE"), 5, "step.split.each: it is 0, and must be from 1 to 16777216"),
    (step("split", "each = MACRO"), 5, "a macro will not do, so write enum { MACRO = ... };"),
    (step("lag", "history = 1048577"), 5, "expected a whole number from 0 to 1048576"),
    (step("lag", "history = TAPS - 1"), 5, "or the name of one enumerator"),
    (step("f", "fft = 4x4"), 5, "step.f.fft, which is N or R, C: expected a whole number"),
    (step("f", "fft = 8192, 8192"), 5, "the limit is 16777216 values"),
    (step("f", "fft = 4\nstride = 2"), 6, "step.f.stride does not go with fft; give it to a step"),
    (
        "steps = copy, split\n[step.copy]\neach = 100000\n[step.split]\neach = 100000",
        "split",
        "step split one record of the input has become 10000000000 of 8 bytes, and the limit is",
    ),
]


@pytest.mark.parametrize(("text", "place", "message"), REFUSALS, ids=[r[0] for r in REFUSALS])
def test_a_bad_pipeline_is_refused(pipeline, text, place, message):
    config = pipeline(text)
    where = f"{config}:{place}" if isinstance(place, int) else f"{SOURCE}:{line_of(place)}"
    done = run("describe", "-c", config)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"error: {where}: ")
    assert message in done.stderr


def test_structs_that_differ_in_one_field_are_told_apart(transform_file):
    source = """struct a { int x, y; }; struct b { int x; float y; };
        void first(const int *in, struct a *out) {}
        void second(const struct b *in, int *out) {}"""
    done = run("describe", "--set", transform_file(source), "--set=transform.steps=first,second")
    assert "step second takes struct b, but step first gives struct a" in done.stderr
    assert "in.y" in done.stderr


def test_an_override_is_named_as_the_place(pipeline):
    done = run("describe", "-c", pipeline(LAG), "--set", "step.lag.history=-1")
    assert done.stderr.startswith("error: --set step.lag.history: bad value '-1'")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (step("copy", "history = 1"), "step copy has a history"),
        (step("copy", "stride = 2"), "step copy has a stride"),
        ("steps = lag", "step lag takes n"),
        ("steps = copy, total", "step total regroups records"),
    ],
)
def test_a_router_refuses_what_outlives_a_message(start, pipeline, text, cause):
    daemon = start("input.socket=router", config=pipeline(text), ready=False)
    assert daemon.wait() == 2
    assert f"{cause}, which outlives a message" in daemon.log
    assert "use input.socket = pull" in daemon.log
