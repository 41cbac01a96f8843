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


def test_the_settings_fit_a_transform_without_parameters(folder, transform_file):
    run("init", folder)
    transform_file("void transform(const int *in, int *out) { *out = *in; }")
    assert run("describe", "-c", folder / "structpipe.conf").returncode == 0


def test_a_forgotten_settings_file_is_pointed_out(folder):
    assert run("describe", cwd=folder).stderr == ""
    run("init", folder)
    assert "add -c structpipe.conf" in run("describe", cwd=folder).stderr
    assert run("describe", "-c", "structpipe.conf", cwd=folder).stderr == ""


def test_nothing_is_overwritten_or_half_made(folder):
    (folder / "transform.c").write_text("mine")
    result = run("init", folder)
    assert result.returncode == 1
    assert "transform.c exists already" in result.stderr
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("transform.c", "mine")]
