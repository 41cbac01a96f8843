"""engine.verify on a real GPU. The unit tests play one."""

import numpy as np
import pytest

from harness import kinematics, particles, run, wait_for

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("gpu")]

# C leaves this conversion undefined. x86 gives the least int, and the GPU the greatest.
WRONG = """struct result { int fine, odd; };
    void transform(const float *in, struct result *out) { out->fine = 1; out->odd = *in; }"""
HUGE = np.float32([1e30] * 10)
DIFFERENCE = "out.odd is 2147483647 on the GPU and -2147483648 on the CPU"


def test_a_wrong_result_is_reported_and_the_stream_goes_on(start, transform_file):
    daemon = start(transform_file(WRONG), "engine.backend=cuda")
    assert len(daemon.roundtrip(HUGE)) == 80
    wait_for(lambda: DIFFERENCE in daemon.log, "the warning")
    assert daemon.status()["verified"] == {"records": 10, "mismatches": 1, "latest": DIFFERENCE}
    assert DIFFERENCE in daemon.command("status").stdout
    assert daemon.metrics()["verify_mismatches_total"] == 1
    assert daemon.roundtrip(np.float32([4])) == np.int32([1, 4]).tobytes()


@pytest.mark.parametrize("verify", [True, False])
def test_run_warns_unless_told_not_to(transform_file, verify):
    settings = [transform_file(WRONG), "engine.backend=cuda", f"engine.verify={verify}".lower()]
    done = run("run", *(f"--set={s}" for s in settings), "-", "-", input=HUGE.tobytes(), text=False)
    assert (done.returncode, DIFFERENCE.encode() in done.stderr) == (0, verify)


def test_samples_recur_and_right_results_pass(start):
    daemon = start("engine.backend=cuda")
    records = particles(10)

    def sampled_twice():
        assert daemon.roundtrip(records) == kinematics(records)
        return daemon.status()["verified"]["records"] >= 20

    wait_for(sampled_twice, "a second sample")
    assert daemon.status()["verified"]["mismatches"] == 0
