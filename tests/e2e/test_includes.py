"""Includes point downward, in the order of the table in docs/contributing.md."""

import re

from harness import ROOT

LAYERS = re.findall(r"(?m)^\| `(daemon/\w+)/`", (ROOT / "docs/contributing.md").read_text())


def includes(folder):
    for path in (ROOT / folder).rglob("*"):
        if path.suffix in (".c", ".h", ".cu", ".cuh"):
            for name in re.findall(r'(?m)^\s*#\s*include\s*["<](.*?)[">]', path.read_text()):
                yield path, name


def test_the_table_has_every_folder():
    folders = {f"daemon/{path.name}" for path in (ROOT / "daemon").iterdir() if path.is_dir()}
    assert set(LAYERS) == folders


def test_no_folder_includes_one_above_it():
    rank = {folder: index for index, folder in enumerate(LAYERS)}
    upward = [
        f"{path}: {name}"
        for folder in [*LAYERS, "kernels", "proto"]
        for path, name in includes(folder)
        for target in [re.sub(r"^(\.\./|daemon/)+", "", name).split("/")[0]]
        if rank.get(f"daemon/{target}", len(rank)) < rank.get(folder, len(rank))
    ]
    assert upward == []
