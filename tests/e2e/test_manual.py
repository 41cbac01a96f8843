"""The man pages and bash completion, against the sources of the commands and the settings."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BINARY, BUILD, ROOT, run

SOURCES = "".join(path.read_text() for path in (ROOT / "daemon/cli").glob("*.c"))
COMMANDS = re.findall(r'cli_command \w+ = \{\s+\.name = "(\w+)"', SOURCES)
SETTINGS = ROOT / "config/structpipe.conf"


def rendered(name):
    page = BUILD / "packaging" / name
    if not page.exists():
        pytest.skip(f"{name} has not been built beside the binary")
    command = ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", page]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert result.stderr == ""
    return " ".join(result.stdout.split())


def words(line):
    return " ".join(line.replace("`", "").split())


def test_the_commands_page_has_every_line_of_help():
    page = rendered("structpipe.1")
    assert "serve" in COMMANDS
    for command in COMMANDS:
        for line in run(command, "--help").stdout.splitlines():
            assert words(line.removeprefix("Usage:").removeprefix("Options:")) in page


def test_the_settings_page_has_every_line_of_the_annotated_file():
    page = rendered("structpipe.conf.5")
    for line in SETTINGS.read_text().splitlines():
        assert words(line.removeprefix("# ")) in page


@pytest.fixture
def complete(tmp_path):
    """What bash would offer for the last word."""
    script = tmp_path / "bash-completion/completions/structpipe"
    examples = tmp_path / "structpipe/examples"
    script.parent.mkdir(parents=True)
    examples.mkdir(parents=True)
    shutil.copy(ROOT / "packaging/completion.bash", script)
    shutil.copy(SETTINGS, examples)
    driver = """
        source "$SCRIPT"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _structpipe "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """

    def offers(*typed):
        command = ["bash", "-c", driver, "bash", BINARY, *typed]
        environment = {**os.environ, "SCRIPT": str(script)}
        return sorted(subprocess.check_output(command, env=environment, text=True).split())

    return offers


def test_every_command_is_completed(complete):
    assert complete("") == complete("help", "") == sorted(COMMANDS)


@pytest.mark.parametrize(
    ("typed", "offers"),
    [
        (["desc"], ["describe"]),
        (["--v"], ["--version"]),
        (["status", "--"], ["--config", "--help", "--json", "--set", "--watch"]),
        (["keygen", "-"], ["--help"]),
        (
            ["serve", "--set", "engine.b"],
            [f"engine.{k}=" for k in ("backend", "batch_size", "buffer")],
        ),
        (["serve", "--set", "=", "log"], ["log.level="]),
        (["serve", "--set", "params."], []),
        (["serve", "-c", ""], []),
        (["nonsense", "--"], []),
    ],
)
def test_options_and_keys_are_completed(complete, typed, offers):
    assert complete(*typed) == offers
