"""The installed tile loader, used from a kernel that is not the daemon's."""

import shutil
import subprocess

import pytest

from docs_blocks import find
from harness import ROOT


def compile_example(folder, architecture):
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if nvcc is None:
        pytest.skip("needs nvcc, from the CUDA Toolkit")
    (folder / "structpipe").mkdir()
    shutil.copy(ROOT / "kernels/device/tile.cuh", folder / "structpipe")
    options = ["-std=c++17", f"-arch={architecture}", "-Werror=all-warnings", f"-I{folder}"]
    subprocess.run([nvcc, *options, ROOT / "examples/tile.cu", "-o", folder / "tile"], check=True)
    return folder / "tile"


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_the_header_stands_alone(folder, architecture):
    assert compile_example(folder, architecture).exists()


@pytest.mark.gpu
@pytest.mark.usefixtures("gpu")
def test_the_example_moves_every_record(folder):
    output = subprocess.check_output([compile_example(folder, "native")], text=True)
    assert output == "100003 of 100003 bodies are where they should be\n"


def test_the_manual_shows_the_example_kernel():
    example = (ROOT / "examples/tile.cu").read_text().split("<vector>")[1]
    kernel = example.split("static void check")[0]
    assert find("coalescing.md", "__global__").code.split() == kernel.split()
