"""make.py WORK FOLDER: builds a wheel in FOLDER that carries its libraries, and their licences."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

# Packages whose files are compiled in or copied, and so are not among the libraries.
BUILT_IN = ("gemmi-dev", "libjs-chart.js", "libmagic-mgc")


def module(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *words], check=True)


def package_of(library: Path) -> str:
    """auditwheel has put a hash in its name."""
    name = re.sub(r"-[0-9a-f]{8}(?=[.-])", "", library.name, count=1)
    return subprocess.check_output(["dpkg-query", "--search", f"*/{name}"], text=True).split(":")[0]


def add_licences(tree: Path) -> None:
    (info,) = tree.glob("*.dist-info")
    folder = info / "licenses/bundled"
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    packages = sorted({*BUILT_IN, *map(package_of, (tree / "structpipe.libs").iterdir())})
    for package in packages:
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / f"{package}.txt")
    form = "--showformat=${Package} is built from ${source:Package} ${source:Version}\n"
    (folder / "SOURCES.txt").write_bytes(
        subprocess.check_output(["dpkg-query", "--show", form, *packages])
    )


def main() -> None:
    work, folder = map(Path, sys.argv[1:])
    module("pip", "wheel", "--no-deps", "--wheel-dir", work / "bare", ".")
    module("auditwheel", "repair", "--wheel-dir", work / "whole", *work.glob("bare/*.whl"))
    module("wheel", "unpack", "--dest", work / "tree", *work.glob("whole/*.whl"))
    (tree,) = (work / "tree").iterdir()
    add_licences(tree)
    module("wheel", "pack", "--dest-dir", folder, tree)
    # The engine is loaded by ctypes, so it suits any Python.
    module(
        "wheel",
        "tags",
        "--python-tag=py3",
        "--abi-tag=none",
        "--remove",
        *folder.glob("structpipe-*.whl"),
    )


if __name__ == "__main__":
    main()
