"""Includes point downward, in the order of the table in docs/contributing.md."""

import re

from harness import ROOT

LAYERS = re.findall(r"(?m)^\| `(daemon/\w+)/`", (ROOT / "docs/contributing.md").read_text())


def includes(folder):
    for path in (ROOT / folder).rglob("*"):
        if path.suffix in (".c", ".h", ".cc", ".cu", ".cuh"):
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


def test_only_its_transport_and_the_tools_name_libzmq():
    allowed = [ROOT / "daemon" / folder for folder in ("io/zmq", "cli", "measure")]
    naming = [
        f"{path}: {name}"
        for path in (ROOT / "daemon").rglob("*.[ch]")
        if not any(path.is_relative_to(folder) for folder in allowed)
        for name in re.findall(r"(?i)[\w/.]*zmq[\w/.]*", path.read_text())
    ]
    assert naming == [f"{ROOT}/daemon/io/io.c: io/zmq/transport.h"]
