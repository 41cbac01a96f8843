"""`structpipe init`."""

import shlex

import numpy as np

from harness import run


def test_the_printed_commands_work(folder):
    home = folder / "new/it's mine"
    lines = run("init", home).stdout.splitlines()
    cd, describe, transform, *_ = [shlex.split(line) for line in lines if line.startswith("  ")]
    assert cd == ["cd", str(home)]
    assert "acceleration" in run(*describe[1:], cwd=home).stdout
    results = np.frombuffer(run(*transform[1:], cwd=home, text=False).stdout, "u4,f4")
    assert results.tolist() == [(1, 5), (2, 3), (3, np.float32(9.81))]


def test_nothing_is_overwritten_or_half_made(folder):
    (folder / "transform.c").write_text("mine")
    result = run("init", folder)
    assert result.returncode == 1
    assert "transform.c exists already" in result.stderr
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("transform.c", "mine")]
