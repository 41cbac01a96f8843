"""The manual's shell blocks, a command at a time, in a folder that has the files they name."""

import gzip
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from c_fixtures import built
from docs_blocks import BLOCKS, PAGES, find, prose
from harness import BINARY, PATIENCE, ROOT, run

CLEAN_ROOT = "changes the machine; tests/install/clean_root.sh runs it in a container"
NOT_RUN = {
    r"(\w+=(\S+|\".*\") +)*\./dev |\.ci/run": "builds, or runs these tests",
    r"sudo apt-get ": CLEAN_ROOT,
    r"sudo journalctl ": "needs systemd; under_systemd.py reads the journal",
    r"sudo (meson install|ldconfig|systemd-sysusers|systemctl daemon-reload)": (
        "changes the machine; test_install.py installs into a staging folder"
    ),
    r"sudo tests/install/clean_root\.sh": "needs root and a Debian mirror",
    r"pip install ": "tests/install/check_pip.sh installs it",
    r"git clone |cd structpipe$": "tests/install/clean_root.sh starts from a clone",
    r"build/structpipe ": "test_docs.py runs the README's pipeline",
}
PAGES_NOT_RUN = {"performance.md": "benchmarks, which need a GPU and a quiet machine"}
BRIEFLY = {"bench": "--seconds 0.02", "tune": "--seconds 0.02 --time 1ms"}


def commands_of(block):
    lines = block.code.replace("\\\n", " ").splitlines()
    commands = (part for line in lines for part in re.sub(r"(^|\s)#.*", "", line).split(" && "))
    return [command.strip() for command in commands if command.strip()]


def runs(command):
    return not any(re.match(pattern, command) for pattern in NOT_RUN)


SHELL_BLOCKS = [b for b in BLOCKS if b.language == "sh" and b.page not in PAGES_NOT_RUN]


class Terminal:
    """Daemons get private endpoints, and /etc/structpipe is a folder of the test's."""

    def __init__(self, home, start):
        self.home, self.cwd, self.start = home, home, start
        self.daemon = None
        self.jobs = []
        path = f"{home}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.environment = {**os.environ, "PATH": path, "PKG_CONFIG_PATH": str(home)}

    def serve(self, words):
        """Takes the settings from among the words of a command."""
        pairs = list(itertools.pairwise(words))
        overrides = [value for option, value in pairs if option == "--set"]
        config = dict(pairs).get("-c")
        self.daemon = self.start(*overrides, config=config and self.cwd / config)

    def enter(self, command):
        command = re.sub(r"^sudo (?=install .* /etc/structpipe/\S*$|structpipe )", "", command)
        command = command.replace("/etc/structpipe", f"{self.home}/etc")
        assert not re.search(r". structpipe (serve|send|recv)", command), "would use public ports"
        words = shlex.split(command)
        subcommand = words[1] if words[0] == "structpipe" else None
        if words[0] == "cd":
            self.cwd /= words[1]
        elif unit := re.fullmatch(r"sudo systemctl enable --now structpipe@(\w+)", command):
            self.serve(["-c", f"{self.home}/etc/{unit[1]}.conf"])
        elif subcommand == "serve":
            assert set(words[2::2]) <= {"-c", "--set", "&"}
            self.serve(words)
        else:
            assert "sudo" not in words, f"neither run nor listed in NOT_RUN: {command}"
            extra = BRIEFLY.get(subcommand, "")
            if subcommand in ("send", "recv", "status", "reload", "set", "tap"):
                if self.daemon is None:
                    self.serve(words)
                extra = shlex.join(w for w in self.daemon.arguments if w.startswith("--set="))
            self.launch(f"{command.removesuffix('&')} {extra}")
            if not command.endswith("&"):
                self.finish(self.jobs[-1])

    def launch(self, command):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        shell = ["bash", "-o", "pipefail", "-c", command]
        self.jobs.append(subprocess.Popen(shell, cwd=self.cwd, env=self.environment, **pipes))

    @staticmethod
    def finish(job):
        assert job.wait(PATIENCE) == 0, job.args[-1]


def furnish(home):
    """What a reader would have by the time of each page."""
    assert run("init", home).returncode == 0
    for name in ("bin", "etc"):
        (home / name).mkdir()
    (home / "bin/structpipe").symlink_to(BINARY)
    shutil.copytree(ROOT / "config", home / "config", ignore=shutil.ignore_patterns("*.npy"))
    shutil.copytree(ROOT / "examples", home / "examples")
    shutil.copy(ROOT / "tests/e2e/state/version-1.state", home / "market.state")
    (home / "field.c").write_text(find("transforms.md", "struct field ").code)
    shutil.copy(home / "transform.c", home / "lidar.c")
    (home / "lidar.conf").write_text("[transform]\nfile = lidar.c\n")
    columns = [
        f"{name}[{k}]" for name in ("position", "velocity", "acceleration") for k in range(3)
    ]
    with gzip.open(home / "in.csv.gz", "wt") as file:
        header = ",".join([*columns, "id", "dt_us"])
        np.savetxt(file, np.ones((2, 11)), "%d", ",", header=header, comments="")


def furnish_for_c(home):
    if not shutil.which("pkg-config"):
        pytest.skip("needs pkg-config")
    library = built("proto/libstructpipe.so").parent
    # A sanitizer's symbols, if the library has any, are not this test's business.
    (home / "structpipe.pc").write_text(
        f"Name: structpipe\nDescription:\nVersion: 1\nCflags: -I{ROOT}/proto -I{ROOT}/examples\n"
        f"Libs: -L{library} -lstructpipe -Wl,--allow-shlib-undefined\n"
    )
    shutil.copy(ROOT / "examples/client.c", home / "program.c")


@pytest.mark.parametrize(
    "block", [b for b in SHELL_BLOCKS if any(map(runs, commands_of(b)))], ids=str
)
def test_commands_succeed(block, folder, start, monkeypatch):
    home = folder / "home"
    furnish(home)
    if "pkg-config" in block.code:
        furnish_for_c(home)
    monkeypatch.chdir(home)
    terminal = Terminal(home, start)
    try:
        for command in filter(runs, commands_of(block)):
            terminal.enter(command)
        for job in terminal.jobs:
            terminal.finish(job)
    finally:
        for job in terminal.jobs:
            job.kill()
            job.wait()


@pytest.mark.parametrize("pattern", NOT_RUN)
def test_every_exception_is_needed(pattern):
    assert any(re.match(pattern, command) for b in SHELL_BLOCKS for command in commands_of(b))


def test_commands_in_prose_exist_with_their_options():
    spans = {span for page in PAGES for span in re.findall(r"`structpipe (\w[^`]*)`", prose(page))}
    assert spans
    for span in spans:
        result = run(span.split()[0], "--help")
        assert result.returncode == 0, span
        assert set(re.findall(r"--[\w-]+", span)) <= set(re.findall(r"--[\w-]+", result.stdout))
