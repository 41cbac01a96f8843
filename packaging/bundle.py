"""bundle.py OUTPUT.c ROOT CHART_JS: writes the table that daemon/base/bundle.h declares."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

# A folder, its settings, and the script that makes its sample, with the sample's extension.
FOLDERS = {
    "examples/cluster": ("cluster.conf", "../market/make_trades.py", ".npy"),
    "examples/feed": ("feed.conf", "make_capture.py", ".pcap"),
    "examples/fence": ("fence.conf", "make_positions.py", ".csv"),
    "examples/fm_radio": ("fm_radio.conf", "make_signal.py", ".npy"),
    "examples/lidar": ("lidar.conf", "make_packets.py", ".raw"),
    "examples/market": ("market.conf", "make_trades.py", ".npy"),
    "examples/sine_transform": ("sine_transform.conf", None, None),
    "examples/spectrometer": ("spectrometer.conf", "../fm_radio/make_signal.py", ".npy"),
    "examples/xray": ("xray.conf", "make_frames.py", ".raw"),
    "config/detector": ("detector.conf", None, None),
}


def without_commands(settings: Path) -> str:
    """They are for the repository, and init prints its own."""
    lines = settings.read_text().replace("../market/", "").splitlines(keepends=True)
    commands = tuple(f"#     {word}" for word in ("python3", "structpipe", "./dev"))
    return "".join(line for line in lines if not line.startswith((*commands, "# Or live")))


def stage_folder(source: Path, target: Path, main: str) -> None:
    target.mkdir(parents=True)
    for path in [*source.glob("*.[ch]"), *source.glob("flowgraph.py")]:
        shutil.copy(path, target)
    for path in source.glob("*.conf"):
        name = "structpipe.conf" if path.name == main else path.name
        (target / name).write_text(without_commands(path))


def run(*script: Path) -> None:
    subprocess.run([sys.executable, *script], check=True, stdout=subprocess.DEVNULL)


def stage_examples(root: Path, examples: Path) -> None:
    for folder, (main, script, extension) in FOLDERS.items():
        target = examples / Path(folder).name
        stage_folder(root / folder, target, main)
        if script:
            run(root / folder / script, target / f"sample{extension}")
    shutil.copy(root / "examples/market/market.c", examples / "cluster")
    run(Path(shutil.copy(root / "config/detector/make_gain.py", examples / "detector")))
    for path in (root / "config").glob("*.conf"):
        if path.stem != "structpipe":
            (examples / path.stem).mkdir()
            (examples / path.stem / "structpipe.conf").write_text(without_commands(path))
    for path in (root / "config").glob("*.csv"):
        shutil.copy(path, examples / path.stem / "sample.csv")


def write_table(stage: Path, output: Path) -> None:
    symbols: dict[str, Path] = {}
    rows = []
    for path in sorted(path for path in stage.rglob("*") if path.is_file()):
        symbol = "bundled_" + hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        symbols[symbol] = path
        rows.append(f'{{"{path.relative_to(stage)}", {symbol}, {path.stat().st_size}}},')
    lines = ['#include "base/bundle.h"']
    for symbol, path in symbols.items():
        included = json.dumps(str(path), ensure_ascii=False)
        code = f".pushsection .rodata\n{symbol}: .incbin {included}\n.popsection"
        lines += [f"__asm__({json.dumps(code, ensure_ascii=False)});"]
        lines += [f'extern const char {symbol}[] __attribute__((visibility("hidden")));']
    lines += ["const struct bundled_file bundled_files[] = {", *rows, "{0}};\n"]
    output.write_text("\n".join(lines))


def main() -> None:
    output, root, chart = (Path(word).resolve() for word in sys.argv[1:])
    stage = output.with_suffix("")
    shutil.rmtree(stage, ignore_errors=True)
    stage_examples(root, stage / "examples")
    shutil.copytree(root / "daemon/service/page", stage / "page")
    shutil.copy(chart, stage / "page/chart.js")
    write_table(stage, output)
    sources = ("examples/*/*", "config/**/*.*", "daemon/service/page/*")
    inputs = (
        path for glob in sources for path in root.glob(glob) if "__pycache__" not in path.parts
    )
    names = (str(path).replace(" ", "\\ ") for path in inputs)
    output.with_suffix(".d").write_text(f"{sys.argv[1]}: {' '.join(names)}\n")


if __name__ == "__main__":
    main()
