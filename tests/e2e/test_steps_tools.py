"""What describe, check, the metrics, status, bench and tune make of a pipeline."""

import json

import numpy as np
import pytest
import zmq

from harness import run
from step_fixtures import LAG, NUMBERS, SOURCE, TREE, tree
from step_fixtures import pipeline_fixture as pipeline_fixture
from test_metrics import parse

CPU = "--set=engine.backend=cpu"
DRAWING = """
  step                  takes        gives        form                               runs on
  input                              int32_t
  positive              int32_t      int32_t      filter                             GPU
  |- positive.filtered               int32_t
  |  late               int32_t      int32_t      record lag(), history 2, stride 2  CPU
  |  |=> [output.late]
  split                 int32_t      struct part  record, each 3                     GPU
  odd                   struct part  int32_t      filter                             fused with split
  copy                  int32_t      int32_t      record                             fused with odd
  |=> [output.odd]
  total                 struct quad  int64_t      record, joins 4                    GPU
  |=> [output]
"""  # noqa: E501
FFT = """steps = to_float, back, as_double
[step.back]
fft = 4, 8
inverse = true
[step.as_double]
from = input
[output.back]
from = back
file = back.npy
[output.raw]
from = input
file = raw.npy
"""


def test_describe_draws_the_steps_and_gives_each_output_its_layout(pipeline):
    text = run("describe", "-c", pipeline(TREE), "--set=engine.backend=cuda").stdout
    assert DRAWING in text
    assert "\noutput: int64_t, 8 bytes\n" in text
    assert "\noutput.late: int32_t, 4 bytes\n" in text


def test_describe_draws_a_branch_and_an_fft(pipeline):
    rows = run("describe", "-c", pipeline(FFT)).stdout.split("\n\n")[1].splitlines()
    column = rows[0].index("takes")
    assert [row[:column].strip() for row in rows[1:]] == [
        *("input", "|=> [output.raw]", "|- to_float", "|  back", "|  |=> [output.back]"),
        *("as_double", "|=> [output]"),
    ]
    assert rows[4].endswith("inverse fft 4 x 8  GPU or CPU")
    back = json.loads(run("describe", "--json", "-c", pipeline(FFT)).stdout)["steps"][1]
    assert (back["fft"], back["inverse"], back["from"]) == ([4, 8], True, "to_float")


def test_describe_as_json(pipeline):
    found = json.loads(run("describe", "--json", "-c", pipeline(TREE)).stdout)
    keys = "function", "form", "from", "group", "backend", "each", "history", "stride"
    assert {step["name"]: tuple(step[key] for key in keys) for step in found["steps"]} == {
        "positive": ("positive", "filter", "input", "positive", "auto", 1, 0, 1),
        "late": ("lag", "record", "positive.filtered", "late", "cpu", 1, 2, 2),
        "split": ("split", "record", "positive", "split+odd+copy", "auto", 3, 0, 1),
        "odd": ("odd", "filter", "split", "split+odd+copy", "auto", 1, 0, 1),
        "copy": ("copy", "record", "odd", "split+odd+copy", "auto", 1, 0, 1),
        "total": ("total", "record", "copy", "total", "auto", 1, 0, 1),
    }
    split = found["steps"][1]
    assert (split["input"]["type"], split["output"]["type"]) == ("int32_t", "struct part")
    outputs = {name: (o["from"], o["layout"]["dtype"]) for name, o in found["outputs"].items()}
    assert outputs == {"default": ("total", "<i8"), "late": ("late", "<i4"), "odd": ("copy", "<i4")}
    assert found["form"] == "steps"


def test_a_lone_function_is_described_without_steps():
    assert list(json.loads(run("describe", "--json").stdout)) == [
        *("name", "form", "input", "output", "params")
    ]
    assert "runs on" not in run("describe").stdout


def test_check_tries_a_sample_on_every_tap(pipeline, folder, backend):
    NUMBERS.tofile(folder / "in.raw")
    options = f"--set=engine.backend={backend}", "--input", folder / "in.raw"
    done = run("check", "-c", pipeline(TREE), *options)
    assert (done.returncode, "not tried  step" in done.stdout) == (0, False), done.stderr
    for step, records in zip(("total", "late", "copy"), tree(NUMBERS).values(), strict=True):
        results = f"{len(records)} results from {step}\n"
        assert f"give {results}" in done.stdout
        assert (f"the same bits in all {results}" in done.stdout) == (backend != "cpu")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "steps = positive, lag\n[step.lag]\nhistory = 1",
            "step lag reaches before in[-1], where a batch has other data; check its indices, or "
            "raise step.lag.history",
        ),
        ("steps = copy, ahead", "step ahead reaches past the end of *in"),
        (
            "steps = to_float, f, spread\n[step.f]\nfft = 16\n[step.spread]\neach = PARTS",
            "step spread reaches past the end of *out",
        ),
    ],
    ids=["history", "ahead", "out"],
)
def test_check_names_the_step_that_reaches_outside(pipeline, text, message):
    done = run("check", CPU, "-c", pipeline(text))
    assert done.returncode == 2
    assert f"error: {SOURCE}:" in done.stderr
    assert message in done.stderr


def test_check_judges_a_step_by_the_records_that_reach_it(pipeline, folder):
    config = pipeline("steps = positive, look_back\n[step.look_back]\nhistory = 3")

    def check(*numbers):
        np.int32(numbers).tofile(folder / "in.raw")
        return run("check", CPU, "-c", config, "--input", folder / "in.raw")

    done = check(-9, 3, -1, 1)
    assert (done.returncode, done.stderr) == (0, "")
    done = check(-9, 3, -1, 4)
    assert done.returncode == 2
    assert "on its record 2 step look_back reaches before in[-3]" in done.stderr
    assert "not tried  step look_back: " in check(-9).stdout


def test_check_refuses_a_router_with_a_history(pipeline):
    done = run("check", CPU, "-c", pipeline(LAG), "--set=input.socket=router")
    assert done.returncode == 2
    assert "step lag has a history, which outlives a message" in done.stderr


def test_every_step_and_output_accounts_for_its_records(serve, pipeline, folder):
    daemon = serve("output.socket=push", "output.late.when_full=drop", config=pipeline(TREE))
    odd_ones = daemon.socket(zmq.PULL, f"ipc://{folder}/odd")
    for message in np.split(NUMBERS, [1, 700, 701]):
        daemon.roundtrip(message.tobytes())
        odd_ones.recv()
    late, odd, total = (len(tree(NUMBERS)[name]) for name in ("late", "odd", "default"))
    kept, others = np.count_nonzero(NUMBERS > 0), np.count_nonzero(NUMBERS <= 0)
    assert odd % 4 > 0
    expected = {
        "positive": [len(NUMBERS), kept, others, 0],
        "split+odd+copy": [kept, odd, 3 * kept - odd, 0],
        "total": [odd // 4, total, 0, odd % 4],
        "late": [others, late, 0, 0],
    }
    metrics, status = daemon.metrics(), daemon.status()
    names = "records_in_total", "records_out_total", "records_filtered_total", "held_records"
    assert list(status["steps"]) == list(expected)
    text = daemon.command("status").stdout
    for step, counts in expected.items():
        assert [metrics[f'step_{name}{{step="{step}"}}'] for name in names] == counts
        assert [status["steps"][step][name.removesuffix("_total")] for name in names] == counts
        assert "{}: {} records in, {} out, {} filtered, {} held; ".format(step, *counts) in text
        assert metrics[f'step_seconds_total{{step="{step}"}}'] > 0
        assert status["steps"][step]["seconds"] > 0

    on_the_way = others + 3 * kept - odd
    assert {
        name: (each["records_out"], sum(each["records_dropped"].values()), each["records_filtered"])
        for name, each in status["outputs"].items()
    } == {"default": (total, 0, on_the_way), "odd": (odd, 0, on_the_way), "late": (0, late, kept)}
    assert parse(daemon.get("/metrics"))["structpipe_step_held_records"] == "gauge"


def test_steps_that_are_one_kernel_are_counted_whatever_the_route(serve, pipeline):
    daemon = serve(config=pipeline("steps = copy, halve"))
    for count in 3, 300_000:
        daemon.roundtrip(bytes(4 * count))
    step = daemon.status()["steps"]["copy+halve"]
    assert (step["records_in"], step["records_out"]) == (300_003, 300_003)
    assert step["seconds"] > 0


def test_bench_and_tune_take_a_pipeline(pipeline):
    options = "-c", pipeline(TREE), CPU, "--json", "--seconds=0.02", "--records=1000"
    done = run("bench", *options)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["stages"]["end_to_end"]["records_per_second"] > 0
    done = run("tune", *options, "--time=1ms")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["records_per_second"] > 0
