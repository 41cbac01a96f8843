"""Made-up C gives on each back end what the same compiler makes of it in a plain loop."""

import os
import shutil

import pytest

from harness import run
from random_code import make_case

SEEDS = int(os.environ.get("STRUCTPIPE_CODE_SEEDS", "2"))
# With GCC, CUDA 13.0 assembles these wrongly as NVRTC writes them.
HARD_SEEDS = [227, 281, 479, 942]


@pytest.fixture(params=["gcc", "clang"])
def compiler(request):
    if shutil.which(request.param) is None:
        pytest.skip(f"{request.param} is not installed")
    return request.param


def settings(folder, compiler):
    return [f"--set=transform.file={folder}/transform.c", f"--set=transform.compiler={compiler}"]


@pytest.mark.parametrize("seed", sorted({*range(SEEDS), *HARD_SEEDS}))
def test_random_code_matches_a_plain_loop(folder, backend, compiler, seed):
    expected = make_case(folder, seed, compiler)
    files = [folder / "in.raw", folder / "out.raw"]
    result = run("run", *settings(folder, compiler), f"--set=engine.backend={backend}", *files)
    assert result.returncode == 0, result.stderr
    assert (folder / "out.raw").read_bytes() == expected, (folder / "transform.c").read_text()
    assert "differ" not in result.stderr


@pytest.mark.usefixtures("nvrtc")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_code_compiles_for_the_gpu(folder, compiler, seed):
    """That build asserts every offset and the place of every bit-field."""
    make_case(folder, seed, compiler)
    result = run("check", *settings(folder, compiler))
    assert "GPU build  compiles" in result.stdout, result.stderr
