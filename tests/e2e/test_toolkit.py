"""Which CUDA Toolkit the build picks."""

import os
import re
import subprocess

import pytest

from harness import BUILD, ROOT

USUAL_TOOLKIT = os.path.realpath("/usr/local/cuda")


def libdir(build):
    config = build / "build_config.h"
    return config.exists() and re.search(r'CUDA_LIBDIR "(.*)"', config.read_text())[1]


@pytest.mark.skipif(
    libdir(BUILD) != f"{USUAL_TOOLKIT}/lib64", reason="needs a usable toolkit in /usr/local/cuda"
)
def test_an_old_toolkit_in_path_does_not_hide_a_usable_one(tmp_path):
    for name, text in {"bin/nvcc": "#!/bin/sh\n", "include/cuda_runtime_api.h": ""}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    (tmp_path / "bin/nvcc").chmod(0o755)
    result = subprocess.run(
        ["meson", "setup", tmp_path / "build", ROOT],
        env={**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert f"{tmp_path}/bin/nvcc" in result.stdout
    assert libdir(tmp_path / "build") == libdir(BUILD), result.stdout
