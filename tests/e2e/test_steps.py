"""Pipelines at work, against NumPy. test_random_pipelines.py has the combinations."""

import re
from pathlib import Path

import numpy as np
import pytest

from step_fixtures import LAG, NUMBERS, SOURCE, TREE, lag, run_on, tree
from step_fixtures import pipeline_fixture as pipeline_fixture
from traffic import rejected

PUSH = "output.socket=push"


def exchange(daemon, records, dtype="<i4"):
    return np.frombuffer(daemon.roundtrip(records.tobytes()), dtype)


def test_run_writes_every_output_and_owns_up_to_an_incomplete_group(pipeline, folder, backend):
    expected = tree(NUMBERS)
    named = [f"--output={name}={folder}/{name}.npy" for name in ("late", "odd")]
    done = run_on(pipeline(TREE), NUMBERS, *named, "--set=engine.batch_size=4KiB", backend=backend)
    assert done.returncode == 0, done.stderr
    for name, records in expected.items():
        found = np.load(folder / f"{name.replace('default', 'out')}.npy")
        np.testing.assert_array_equal(found, records, strict=True)
    rest = len(expected["odd"]) % 4
    assert f"dropped {rest} records: the input ended before they made a whole" in done.stderr
    summary = f"{len(NUMBERS)} records in, {len(expected['default'])} out, {rest} dropped as an"
    assert summary in done.stderr


def test_an_element_function_is_a_step(pipeline, folder, backend):
    text = "steps = reverse, copy\n[step.reverse]\nfunction = element"
    (folder / "element.c").write_text(
        """#include <stdint.h>
        struct input { int32_t v[5]; };
        struct output { int32_t v[5]; };
        int32_t element(const struct input *in, uint32_t i) { return in->v[4 - i]; }
        void copy(const int32_t *in, int32_t *out) { *out = *in; }"""
    )
    done = run_on(pipeline(text, folder / "element.c"), NUMBERS[:5000], backend=backend)
    assert done.returncode == 0, done.stderr
    expected = NUMBERS[:5000].reshape(-1, 5)[:, ::-1].ravel()
    np.testing.assert_array_equal(np.load(folder / "out.npy"), expected)


def waves(count, dtype):
    return np.random.default_rng(1).normal(size=(count, 2)).view("<c16").ravel().astype(dtype)


def fourier(values, shape, inverse=False):
    blocks = values[: len(values) - len(values) % np.prod(shape)].reshape(-1, *shape)
    function = np.fft.ifftn if inverse else np.fft.fftn
    return function(blocks.astype("<c16"), axes=range(1, blocks.ndim)).ravel()


@pytest.mark.parametrize(("dtype", "error"), [("<c8", 1e-5), ("<c16", 1e-13)])
def test_fft_equals_numpy(pipeline, folder, backend, dtype, error):
    cases = [((1,), 0), ((64,), 0), ((45,), 1), ((251,), 0), ((8, 16), 0), ((7, 15), 1)]
    names = [f"f{index}" for index in range(len(cases))]
    # An fft that comes first takes floats, unless the step after it takes doubles.
    first = "f0, as_double" if dtype == "<c16" else "f0"
    text = f"steps = {first}, {', '.join(names[1:])}\n[output]\nfrom = {first.split()[-1]}\n"
    for name, (shape, inverse) in zip(names, cases, strict=True):
        text += f"[step.{name}]\nfrom = input\nfft = {', '.join(map(str, shape))}\n"
        text += f"inverse = {bool(inverse)}\n[output.{name}]\nfrom = {name}\nfile = {name}.npy\n"
    values = waves(3000, dtype)
    options = [f"--output={name}={folder}/{name}.npy" for name in names]
    done = run_on(pipeline(text), values, *options, "--set=engine.batch_size=5000", backend=backend)
    assert done.returncode == 0, done.stderr
    for name, case in zip(names, cases, strict=True):
        found, expected = np.load(folder / f"{name}.npy"), fourier(values, *case)
        assert found.dtype == dtype
        np.testing.assert_allclose(found.ravel(), expected, atol=error * abs(expected).max())


def test_an_fft_gathers_its_values_across_messages_and_counts_the_rest(serve, pipeline):
    daemon = serve(PUSH, config=pipeline("steps = to_float, f\n[step.f]\nfft = TAPS, PARTS"))
    values = waves(23, "<c16")
    results = [exchange(daemon, part, "<c8") for part in np.split(values, [1, 5, 6, 6, 20])]
    assert [len(each) for each in results] == [0, 0, 6, 0, 12, 0]
    np.testing.assert_allclose(np.concatenate(results), fourier(values, (2, 3)), atol=1e-5)
    daemon.terminate()
    assert daemon.wait() == 0
    assert "5 records: the input ended before they made a whole one for step f" in daemon.log
    assert "stopped: 23 records in, 18 out, 0 filtered, 5 dropped" in daemon.log


def test_a_bool_in_the_history_is_true_whatever_its_byte(serve, pipeline):
    daemon = serve(config=pipeline("steps = count_flags\n[step.count_flags]\nhistory = 2"))
    flags = np.uint8([255, 2, 0, 128, 1, 77, 0, 0, 4])
    results = [exchange(daemon, part) for part in np.split(flags, [1, 2, 6])]
    expected = np.convolve(flags != 0, [1, 1, 1])[: len(flags)]
    np.testing.assert_array_equal(np.concatenate(results), expected)


def test_results_that_exceed_a_batch_come_as_one_message(serve, pipeline):
    text = "steps = copy, positive\n[step.copy]\neach = 500"
    daemon = serve("engine.batch_size=64KiB", config=pipeline(text))
    np.testing.assert_array_equal(exchange(daemon, NUMBERS), NUMBERS[NUMBERS > 0].repeat(500))
    assert daemon.metrics()["batches_total"] >= NUMBERS.nbytes * 500 // (64 << 10)


def peak_memory(daemon):
    status = Path(f"/proc/{daemon.status()['pid']}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) << 10


def test_what_lies_between_steps_takes_the_memory_of_a_batch_not_of_a_message(start, pipeline):
    text = "steps = copy, few\n[step.copy]\neach = 8000\n[step.few]\nfunction = copy\nstride = 8000"
    daemon = start("engine.batch_size=256KiB", "engine.threads=2", config=pipeline(text))
    exchange(daemon, NUMBERS[:100])
    before = peak_memory(daemon)
    np.testing.assert_array_equal(exchange(daemon, NUMBERS), NUMBERS)
    assert peak_memory(daemon) - before < NUMBERS.nbytes * 8000 // 4


def test_a_message_with_too_many_results_is_rejected_and_the_next_is_served(start, pipeline):
    daemon = start(config=pipeline("steps = copy, positive\n[step.copy]\neach = 100000"))
    daemon.producer().send(NUMBERS)
    daemon.wait_for_log(r"rejected a message: .* would give over 1 GiB of results")
    np.testing.assert_array_equal(exchange(daemon, np.int32([7, -7])), [7] * 100_000)


def test_a_crash_or_a_hang_names_the_step_inside_a_fused_group(start, pipeline):
    config = pipeline("steps = copy, fragile, halve")
    daemon = start("input.socket=router", "transform.timeout=50ms", config=config)
    assert list(daemon.status()["steps"]) == ["copy+fragile+halve"]
    client = daemon.producer()
    for value, cause in (13, b"divided by zero"), (14, b"ran longer than transform.timeout"):
        client.send(np.int32([12, value]))
        assert client.recv_multipart()[0].startswith(b"ERROR: step fragile " + cause)
    client.send(np.int32([12]))
    assert client.recv_multipart() == [b"OK", np.float64(-50).tobytes()]


def test_a_reload_keeps_the_history_and_the_position(serve, pipeline, folder):
    source = folder / "steps.c"
    source.write_text(SOURCE.read_text())
    daemon = serve(config=pipeline(LAG, source))
    np.testing.assert_array_equal(exchange(daemon, NUMBERS[:5]), lag(NUMBERS)[:5])

    source.write_text(SOURCE.read_text().replace("TAPS = 2", "TAPS = 3"))
    refusal = daemon.command("reload")
    assert refusal.returncode == 2
    assert "step lag: history has changed, which takes a restart" in refusal.stderr
    source.write_text(SOURCE.read_text())
    pipeline(LAG + "stride = 2", source)
    assert "step.lag.stride" in daemon.command("reload").stderr

    pipeline(LAG + "[params]\ngain = 7", source)
    assert daemon.command("reload").returncode == 0
    np.testing.assert_array_equal(exchange(daemon, NUMBERS[5:9]), lag(7 * NUMBERS)[5:9])
    assert daemon.status()["steps"]["lag"]["records_in"] == 9
    assert daemon.metrics()['step_records_out_total{step="lag"}'] == 9


@pytest.mark.simulated
@pytest.mark.usefixtures("simulator")
def test_after_a_gpu_fault_no_result_comes_from_a_history_with_a_gap(
    start, pipeline, folder, monkeypatch
):
    monkeypatch.setenv("STRUCTPIPE_SIMULATE", f"hang=2,until={folder}/go,fault=2")
    keys = "engine.backend=simulated", "engine.batch_size=400", f"rejects.directory={folder}/kept"
    daemon = start(PUSH, *keys, config=pipeline(LAG))
    messages = np.split(NUMBERS[:3000], 30)
    producer = daemon.producer()
    producer.send(messages[0])
    daemon.wait_for_metric("batches_total", 1)
    for message in messages[1:]:
        producer.send(message)
    daemon.wait_for_metric("messages_in_total", 30)
    (folder / "go").touch()
    # With no consumer yet the drain cannot end.
    daemon.wait_for_metric(rejected("gpu_fault"), 1)
    consumer = daemon.consumer()
    assert daemon.wait() == 1
    kept = {path.read_bytes() for path in (folder / "kept").iterdir()}
    # The others were on the GPU, with their history, before it failed.
    for message, results in zip(messages, np.split(lag(NUMBERS[:3000]), 30), strict=True):
        if message.tobytes() not in kept:
            np.testing.assert_array_equal(np.frombuffer(consumer.recv(), "<i4"), results)
    assert f"0 filtered, {100 * len(kept)} dropped" in daemon.log
