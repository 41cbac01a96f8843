"""`meson install`, into a staging folder."""

import subprocess

import pytest

from harness import BUILD, ROOT


@pytest.fixture
def build():
    if not (BUILD / "packaging/structpipe.1").exists():
        pytest.skip("the binary is not in a folder where everything has been built")
    # `ninja uninstall` goes by this log, which must go on describing any real installation.
    log = BUILD / "meson-logs/install-log.txt"
    before = log.read_bytes() if log.exists() else b""
    log.unlink(missing_ok=True)  # It may be root's.
    yield BUILD
    log.write_bytes(before)


def test_installing_again_keeps_edited_settings(build, tmp_path):
    command = ["meson", "install", "--no-rebuild", "-C", build, "--destdir", tmp_path]
    subprocess.run(command, check=True)

    # The file that the unit reads is the one that must be there.
    (unit,) = tmp_path.rglob("structpipe.service")
    start = unit.read_text().split("ExecStart=/")[1].splitlines()[0]
    program, settings = (tmp_path / path for path in start.split(" serve -c /"))
    assert program.is_file()
    assert settings.read_text() == (ROOT / "config/structpipe.conf").read_text()

    settings.write_text("[engine]\nstreams = 3\n")
    subprocess.run(command, check=True)
    assert settings.read_text() == "[engine]\nstreams = 3\n"
