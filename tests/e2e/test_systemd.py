"""The units as they are installed, checked offline. under_systemd.py runs them."""

import subprocess

import pytest

from harness import BINARY, BUILD

UNITS = {"structpipe.service": "structpipe", "structpipe@lidar.service": "%i"}


@pytest.fixture(params=UNITS)
def unit(request, tmp_path):
    """A copy that names the built binary, which verify wants to exist."""
    built = BUILD / "systemd" / request.param.replace("lidar", "")
    if not built.exists():
        pytest.skip("the binary is not in a build folder, so there are no units beside it")
    text = built.read_text()
    program = text.split("ExecStart=")[1].split()[0]
    copy = tmp_path / request.param
    copy.write_text(text.replace(f"={program} ", f'="{BINARY}" '))
    return copy


def analyze(*args):
    return subprocess.run(["systemd-analyze", *args], capture_output=True, text=True, check=False)


def test_systemd_has_no_complaint(unit):
    result = analyze("verify", "--man=no", unit)
    # An unknown key is only a warning, and other units of this machine may earn some too.
    assert (result.returncode, "structpipe" in result.stderr) == (0, False), result.stderr


def test_the_exposure_is_at_most_3(unit):
    result = analyze("security", "--offline=true", "--threshold=30", unit)
    assert result.returncode == 0, result.stdout + result.stderr


def test_serve_and_reload_read_the_instances_settings(unit):
    for command in ("serve", "reload"):
        (line,) = (line for line in unit.read_text().splitlines() if f'" {command} -c ' in line)
        assert line.endswith(f"etc/structpipe/{UNITS[unit.name]}.conf")
